#include "compiler/worker/session.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <map>
#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "os/files.hpp"

namespace plait::compiler {
namespace {

constexpr const char* kTargetModule = "plait_target";
constexpr const char* kPlaitModule = "plait";

// Creating Slang's global session is most of this process's start-up.
struct Slang {
  Slang() {
    const SlangGlobalSessionDesc description;
    if (SLANG_FAILED(slang_createGlobalSession2(&description, &session))) {
      fail(Errc::compile_failed, "Slang did not start");
    }
    take_prelude(SLANG_SOURCE_LANGUAGE_CPP, SLANG_CPP_SOURCE);
    take_prelude(SLANG_SOURCE_LANGUAGE_CUDA, SLANG_CUDA_SOURCE);
  }

  void take_prelude(SlangSourceLanguage language, SlangCompileTarget format) {
    Owned<slang::IBlob> prelude;
    session->getLanguagePrelude(language, prelude.put());
    preludes[format] = text_of(prelude);
    session->setLanguagePrelude(language, "");
  }

  slang::IGlobalSession* session = nullptr;
  std::map<SlangCompileTarget, std::string> preludes;
};

Slang& global() {
  static Slang& slang = *new Slang;
  return slang;
}

// Renames each use of the attribute `name` to one that Slang does not know and so ignores. Every
// line and column stays where it was.
void disable_attribute(std::string& source, std::string_view name, std::string_view opening) {
  constexpr const char* kSpace = " \t\r\n\\";
  for (std::size_t at = source.find(name, 1); at != std::string::npos;
       at = source.find(name, at + 1)) {
    const std::size_t before = source.find_last_not_of(kSpace, at - 1);
    if (before != std::string::npos && (source[before] == '.' || is_word(source[at - 1]))) {
      continue;
    }
    std::size_t next = at + name.size() - 1;
    const bool opens = std::all_of(opening.begin(), opening.end(), [&](char expected) {
      next = source.find_first_not_of(kSpace, next + 1);
      return next != std::string::npos && source[next] == expected;
    });
    if (opens) source[at + name.size() - 1] = '_';
  }
}

// An entry point that is called from another makes invalid code, so all become plain functions.
std::string as_library(const SourceFile& file) {
  std::string source = file.text;
  for (const char* name : {"shader", "Shader"}) disable_attribute(source, name, "(\"");
  for (const char* name : {"numthreads", "NumThreads"}) disable_attribute(source, name, "(");
  disable_attribute(source, "earlydepthstencil", "");
  // Imports count wherever they stand, and at the end they move no line.
  if (file.is_module) source += text("\n\nimport {};\n", kTargetModule);
  return source;
}

// Diagnostics quote the lines that as_library changed.
void restore_attributes(std::string& errors) {
  for (const std::string_view name :
       {"shader", "Shader", "numthreads", "NumThreads", "earlydepthstencil"}) {
    const std::string disabled = text("{}_", name.substr(0, name.size() - 1));
    for (std::size_t at = errors.find(disabled, 1); at != std::string::npos;
         at = errors.find(disabled, at + 1)) {
      if (is_word(errors[at - 1]) || is_word(errors[at + name.size()])) continue;
      errors[at + name.size() - 1] = name.back();
    }
  }
}

// The wrapper follows the user's text, where a macro named T or size would change it.
std::string undefine_macros(const std::vector<SourceFile>& files) {
  constexpr std::string_view kDirective = "define";
  std::string lines;
  for (const SourceFile& file : files) {
    const std::string& source = file.text;
    const auto skip_space = [&](std::size_t at) {
      return std::min(source.find_first_not_of(" \t", at), source.size());
    };
    for (auto at = source.find('#'); at != std::string::npos; at = source.find('#', at)) {
      at = skip_space(at + 1);
      if (source.compare(at, kDirective.size(), kDirective) != 0) continue;
      const std::size_t name = at = skip_space(at + kDirective.size());
      while (is_word(source[at])) ++at;
      if (at != name && std::isdigit(source[name]) == 0) {
        lines += text("#undef {}\n", source.substr(name, at - name));
      }
    }
  }
  return lines;
}

// Slang takes the bytes after a stray one for the rest of its character, so a comment that ends in
// a Latin-1 letter would swallow the next line. It also makes no empty blob.
std::string as_utf8_lines(std::string source) {
  source += '\n';
  const auto ones = [&](std::size_t at) {
    return std::countl_one(static_cast<unsigned char>(source[at]));
  };
  for (std::size_t at = 0; at < source.size(); ++at) {
    const int length = ones(at);
    int found = 1;
    while (found < length && ones(at + found) == 1) ++found;
    if (length >= 2 && length <= 4 && found == length) {
      at += length - 1;
    } else if (length != 0) {
      source[at] = '?';
    }
  }
  return source;
}

// Slang writes paths into #line directives without escaping them.
bool has_quotable_path(const SourceFile& file) {
  return std::none_of(file.path.begin(), file.path.end(), [](unsigned char letter) {
    return letter == '"' || letter == '\\' || std::iscntrl(letter) != 0;
  });
}

std::string stem_of(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return name.substr(0, name.rfind('.'));
}

// Slang's errors without its warnings, which would bury them.
std::string errors_in(const std::string& diagnostics) {
  std::string errors;
  bool keep = true;
  for (std::string_view rest = diagnostics; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (line.starts_with("warning")) keep = false;
    if (line.starts_with("error") || line.starts_with("internal")) keep = true;
    if (line.starts_with("fatal") || line.find("import failed due") != std::string_view::npos) {
      keep = errors.empty();
    }
    if (keep) errors += line;
  }
  errors.erase(errors.find_last_not_of('\n') + 1);
  return errors.empty() ? diagnostics : errors;
}

}  // namespace

// What Slang sees in place of the disk.
class Files final : public ISlangFileSystem {
 public:
  explicit Files(const Order& order)
      : known(order.files),
        task_(order.task),
        folder_(order.folder),
        plait_module_(order.emission.plait_module) {}
  virtual ~Files() = default;

  SlangResult queryInterface(const SlangUUID& id, void** object) noexcept override {
    *object = castAs(id);
    return *object != nullptr ? SLANG_OK : SLANG_E_NO_INTERFACE;
  }
  void* castAs(const SlangUUID& id) noexcept override {
    for (const SlangUUID& own :
         {ISlangUnknown::getTypeGuid(), ISlangCastable::getTypeGuid(), getTypeGuid()}) {
      if (std::memcmp(&own, &id, sizeof id) == 0) return this;
    }
    return nullptr;
  }
  std::uint32_t addRef() noexcept override { return 1; }
  std::uint32_t release() noexcept override { return 1; }

  SlangResult loadFile(const char* path, ISlangBlob** blob) noexcept override {
    const std::optional<std::string> source = find(path);
    if (!source) return SLANG_E_NOT_FOUND;
    const std::string ended = as_utf8_lines(*source);
    *blob = slang_createBlob(ended.data(), ended.size());
    return SLANG_OK;
  }

  std::vector<SourceFile> known;
  std::vector<std::string> absent;

 private:
  std::optional<std::string> find(const std::string& path) {
    // A precompiled module has Slang's own buffer types built in, so only sources will do.
    if (path.ends_with(".slang-module")) return std::nullopt;
    if (stem_of(path) == kPlaitModule && path.ends_with(".slang")) return plait_module_;
    for (const SourceFile& file : known) {
      if (file.path == path) return task_ == Task::emit ? as_library(file) : file.text;
    }
    if (task_ != Task::survey) return std::nullopt;
    auto source = try_read_file(path.starts_with('/') ? path : folder_ + "/" + path);
    if (source) {
      known.push_back({path, *source});
    } else {
      absent.push_back(path);
    }
    return source;
  }

  Task task_;
  std::string folder_;
  std::string plait_module_;
};

std::string text_of(const Owned<slang::IBlob>& blob) {
  if (blob.get() == nullptr) return {};
  return {static_cast<const char*>(blob->getBufferPointer()), blob->getBufferSize()};
}

void check(bool succeeded, const Owned<slang::IBlob>& diagnostics, Errc code) {
  if (succeeded) return;
  std::string errors = errors_in(text_of(diagnostics));
  restore_attributes(errors);
  // Slang would let the group's shape decide, and blames that.
  if (errors.find("derivative group quad thread count") != std::string::npos) {
    errors +=
        "\nonly a fragment shader can let a sampler choose the mip level; use SampleLevel, "
        "SampleGrad or SampleCmpLevelZero";
  }
  fail(code, "{}", errors.empty() ? "Slang failed without saying why" : errors);
}

Session::Session(const Order& order) : files_(std::make_unique<Files>(order)) {
  std::vector<const char*> options = {"-matrix-layout-row-major"};
  for (const std::string& option : order.emission.options) options.push_back(option.c_str());
  if (!std::all_of(order.files.begin(), order.files.end(), has_quotable_path)) {
    options.insert(options.end(), {"-line-directive-mode", "none"});
  }
  slang::SessionDesc description;
  Owned<ISlangUnknown> storage;
  global().session->parseCommandLineArguments(static_cast<int>(options.size()), options.data(),
                                              &description, storage.put());
  description.fileSystem = files_.get();
  if (description.targetCount != 1 ||
      SLANG_FAILED(global().session->createSession(description, session_.put()))) {
    fail(Errc::compile_failed, "Slang refused the options that Plait gave it");
  }
  format_ = description.targets[0].format;

  const auto load = [&](const std::string& name, const std::string& path, const std::string& code) {
    Owned<slang::IBlob> diagnostics;
    slang::IModule* module = session_->loadModuleFromSourceString(
        name.c_str(), path.c_str(), as_utf8_lines(code).c_str(), diagnostics.put());
    check(module != nullptr, diagnostics);
    return module;
  };
  load(kTargetModule, kTargetModule, order.emission.target_module);
  const SourceFile& root = order.files.at(0);
  const std::string name = stem_of(root.path);
  root_ = load(name.empty() || name.starts_with(kPlaitModule) ? "user_" + name : name, root.path,
               order.task == Task::emit
                   ? text("{}{}#line 1 \"{}\"\n{}", as_library(root), undefine_macros(order.files),
                          kWrapperName, order.emission.wrapper)
                   : root.text);
}

Session::~Session() = default;

std::vector<slang::IModule*> Session::modules() const {
  std::vector<slang::IModule*> own;
  for (SlangInt i = 0; i < session_->getLoadedModuleCount(); ++i) {
    slang::IModule* module = session_->getLoadedModule(i);
    const std::string_view name = module->getName();
    if (name != kTargetModule && name != kPlaitModule) own.push_back(module);
  }
  return own;
}

void Session::list_files(Survey& survey) const {
  survey.files = files_->known;
  survey.absent = files_->absent;
  for (slang::IModule* module : modules()) {
    for (SourceFile& file : survey.files) {
      if (module->getFilePath() != nullptr && file.path == module->getFilePath()) {
        file.is_module = true;
      }
    }
  }
}

Owned<slang::IComponentType> Session::link(slang::IComponentType* entry,
                                           const std::string& constants) {
  std::vector<slang::IComponentType*> parts = {root_, entry};
  if (!constants.empty()) {
    // Slang knows a module by its name and by its text, so both are new each time.
    const std::string name = text("plait_constants_{}", linked_++);
    Owned<slang::IBlob> diagnostics;
    parts.push_back(session_->loadModuleFromSourceString(
        name.c_str(), name.c_str(), text("module {};\n{}", name, constants).c_str(),
        diagnostics.put()));
    check(parts.back() != nullptr, diagnostics, Errc::invalid_argument);
  }
  Owned<slang::IComponentType> whole;
  Owned<slang::IBlob> composing;
  check(SLANG_SUCCEEDED(session_->createCompositeComponentType(
            parts.data(), static_cast<SlangInt>(parts.size()), whole.put(), composing.put())),
        composing);
  Owned<slang::IComponentType> program;
  Owned<slang::IBlob> linking;
  check(SLANG_SUCCEEDED(whole->link(program.put(), linking.put())), linking);
  return program;
}

Emitted Session::compile(slang::IComponentType& program) const {
  Owned<slang::IBlob> code;
  Owned<slang::IBlob> diagnostics;
  const SlangResult result = program.getEntryPointCode(0, 0, code.put(), diagnostics.put());
  check(SLANG_SUCCEEDED(result) && code.get() != nullptr, diagnostics);
  return {text_of(code), global().preludes[format_]};
}

}  // namespace plait::compiler
