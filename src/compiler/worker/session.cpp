#include "compiler/worker/session.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "embedded/slang_atomics.hpp"
#include "embedded/slang_gradients.hpp"
#include "embedded/slang_group.hpp"
#include "embedded/slang_hash_grid.hpp"
#include "embedded/slang_random.hpp"
#include "embedded/slang_replacements.hpp"
#include "os/files.hpp"
#include "os/paths.hpp"

namespace plait::compiler {
namespace {

constexpr const char* kPlaitModule = "plait";
constexpr const char* kReplacements = "plait_replacements";

// Creating it is most of this process's start-up.
slang::IGlobalSession& global_session() {
  static slang::IGlobalSession* const session = [] {
    const SlangGlobalSessionDesc description;
    slang::IGlobalSession* created = nullptr;
    if (SLANG_FAILED(slang_createGlobalSession2(&description, &created))) {
      fail(Errc::compile_failed, "Slang did not start");
    }
    return created;
  }();
  return *session;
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

std::string stem_of(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return name.substr(0, name.rfind('.'));
}

// `import plait.NAME` asks for plait/NAME.slang. These are modules of their own, so that a kernel
// pays only for those that it imports.
std::optional<std::string> submodule_at(const std::string& path, const std::string& prefix) {
  for (const auto& [name, source] : {std::pair("atomics", embedded::slang_atomics()),
                                     {"gradients", embedded::slang_gradients()},
                                     {"group", embedded::slang_group()},
                                     {"hash_grid", embedded::slang_hash_grid()},
                                     {"random", embedded::slang_random()}}) {
    if (("/" + path).ends_with(text("/{}/{}.slang", kPlaitModule, name))) {
      return prefix + std::string(source);
    }
  }
  return std::nullopt;
}

// What starts each of Plait's own modules, so that a user's macro such as N does not rewrite it.
std::string without_macros(const std::vector<Macro>& macros) {
  std::string lines;
  for (const Macro& macro : macros) {
    if (!macro.name.starts_with("PLAIT_")) lines += text("#undef {}\n", macro.name);
  }
  return lines.empty() ? lines : lines + "#line 1\n";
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
        own_prefix(without_macros(order.settings.macros)),
        task_(order.task),
        folder_(order.folder),
        plait_module_(order.plait_module) {}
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
  std::string own_prefix;  ///< Of Plait's own modules.

 private:
  std::optional<std::string> find(const std::string& path) {
    // A precompiled module may be stale, or from another version of Slang.
    if (path.ends_with(".slang-module")) return std::nullopt;
    if (stem_of(path) == kPlaitModule && path.ends_with(".slang")) {
      return own_prefix + plait_module_;
    }
    for (const SourceFile& file : known) {
      if (file.path == path) return file.text;
    }
    if (task_ != Task::survey) return submodule_at(path, own_prefix);
    auto source = try_read_file(to_text(to_path(folder_) / to_path(path)));
    if (source) {
      known.push_back({path, *source});
    } else {
      absent.push_back(path);
    }
    // The user's own file comes first, since a folder of theirs may be named plait too.
    return source ? source : submodule_at(path, own_prefix);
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
  // Slang would let the group's shape decide, and blames that.
  if (errors.find("derivative group quad thread count") != std::string::npos) {
    errors +=
        "\nonly a fragment shader can let a sampler choose the mip level; use SampleLevel, "
        "SampleGrad or SampleCmpLevelZero";
  }
  // This is all that Slang says when it has no case for SPIR-V.
  if (errors.ends_with("non-void function must return") ||
      errors.find("GenericAsm(") != std::string::npos) {
    errors =
        "it reaches code that is only for another language: every back end takes the `spirv` or "
        "`default` case of a __target_switch, and none takes __intrinsic_asm. For CUDA alone, "
        "write "
        "a CUDA C++ kernel (docs/foreign-kernels.md). Slang says:\n" +
        errors;
  }
  fail(code, "{}", errors.empty() ? "Slang failed without saying why" : errors);
}

std::string path_for_slang(const std::string& path) {
  const bool has_suffix = path.find('.', path.rfind('/') + 1) != std::string::npos;
  return has_suffix && !path.ends_with(".slang") ? path + ".slang" : path;
}

Session::Session(const Order& order, const Extras& extras, const EntryPoint* only)
    : files_(std::make_unique<Files>(order)) {
  // Slang's optimiser is not shipped. One entry point that only some targets can run must not
  // spoil its file, so capabilities are left to Plait.
  const std::string heap = text("{}", shader::Slot::kHeap);
  std::vector options = {"-target",
                         "spirv",
                         "-O0",
                         "-fvk-use-c-layout",
                         "-matrix-layout-row-major",
                         "-ignore-capabilities",
                         "-bindless-space-index",
                         heap.c_str()};
  if (extras.memory_model) options.insert(options.end(), {"-capability", "vk_mem_model"});
  if (extras.as_written) options.push_back("-minimum-slang-optimization");
  slang::SessionDesc description;
  Owned<ISlangUnknown> storage;
  global_session().parseCommandLineArguments(static_cast<int>(options.size()), options.data(),
                                             &description, storage.put());
  std::vector<slang::PreprocessorMacroDesc> macros;
  macros.reserve(order.settings.macros.size());
  for (const Macro& macro : order.settings.macros) {
    macros.push_back({macro.name.c_str(), macro.text.c_str()});
  }
  std::vector<const char*> folders;
  folders.reserve(order.settings.include_dirs.size());
  for (const std::string& folder : order.settings.include_dirs) folders.push_back(folder.c_str());
  description.preprocessorMacros = macros.data();
  description.preprocessorMacroCount = static_cast<SlangInt>(macros.size());
  description.searchPaths = folders.data();
  description.searchPathCount = static_cast<SlangInt>(folders.size());
  description.fileSystem = files_.get();
  if (description.targetCount != 1 ||
      SLANG_FAILED(global_session().createSession(description, session_.put()))) {
    fail(Errc::compile_failed, "Slang refused the options that Plait gave it");
  }

  const SourceFile& root = order.files.at(0);
  // Slang misapplies `where T.Differential == T` in a module whose name sorts before "core".
  const std::string name = "user_" + stem_of(root.path);
  if (only != nullptr) {
    load_for(*only, name, root);
    return;
  }
  Owned<slang::IBlob> diagnostics;
  root_ = session_->loadModuleFromSourceString(name.c_str(), path_for_slang(root.path).c_str(),
                                               as_utf8_lines(root.text).c_str(), diagnostics.put());
  check(root_ != nullptr, diagnostics);
}

// Only this older interface can keep Slang from looking for entry points.
void Session::load_for(const EntryPoint& entry, const std::string& name, const SourceFile& root) {
  session_->createCompileRequest(request_.put());
  request_->setCompileFlags(SLANG_COMPILE_FLAG_NO_CODEGEN);
  const auto add = [&](const char* module, const std::string& path, const std::string& source) {
    const int unit = request_->addTranslationUnit(SLANG_SOURCE_LANGUAGE_SLANG, module);
    request_->addTranslationUnitSourceString(unit, path.c_str(), as_utf8_lines(source).c_str());
    return unit;
  };
  for (slang::IModule* module : entry.imports) {
    const auto file = std::ranges::find(files_->known, module->getFilePath(), &SourceFile::path);
    if (file != files_->known.end()) add(module->getName(), file->path, file->text);
  }
  const int unit = add(name.c_str(), path_for_slang(root.path), root.text);
  // Every other stage is named by its attribute.
  request_->addEntryPoint(unit, entry.name.c_str(),
                          entry.stage == Stage::compute ? SLANG_STAGE_COMPUTE : SLANG_STAGE_NONE);
  if (SLANG_FAILED(request_->compile())) {
    fail(Errc::compile_failed, "{}", errors_in(request_->getDiagnosticOutput()));
  }
  Owned<slang::IModule> module;
  request_->getModule(unit, module.put());
  root_ = module.get();
}

Session::~Session() = default;

std::vector<slang::IModule*> Session::modules() const {
  std::vector<slang::IModule*> own;
  for (SlangInt i = 0; i < session_->getLoadedModuleCount(); ++i) {
    slang::IModule* module = session_->getLoadedModule(i);
    const std::string_view name = module->getName();
    if (name != kPlaitModule) own.push_back(module);
  }
  return own;
}

std::vector<Listing> Session::listings() const {
  std::vector<Listing> all;
  for (slang::IModule* module : modules()) all.emplace_back(*module);
  return all;
}

void Session::list_files(Survey& survey) const {
  survey.files = files_->known;
  survey.absent = files_->absent;
}

Owned<slang::IComponentType> Session::link(slang::IComponentType* entry,
                                           const std::string& constants, bool with_replacements) {
  std::vector<slang::IComponentType*> parts = {root_, entry};
  if (with_replacements) {
    if (replacements_ == nullptr) {
      const std::string source = files_->own_prefix + std::string(embedded::slang_replacements());
      Owned<slang::IBlob> diagnostics;
      replacements_ = session_->loadModuleFromSourceString(kReplacements, kReplacements,
                                                           source.c_str(), diagnostics.put());
      check(replacements_ != nullptr, diagnostics);
    }
    parts.push_back(replacements_);
  }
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

std::vector<std::uint32_t> spirv_of(slang::IComponentType& program) {
  Owned<slang::IBlob> code;
  Owned<slang::IBlob> diagnostics;
  const SlangResult result = program.getEntryPointCode(0, 0, code.put(), diagnostics.put());
  check(SLANG_SUCCEEDED(result) && code.get() != nullptr, diagnostics);
  std::vector<std::uint32_t> words(code->getBufferSize() / sizeof(std::uint32_t));
  std::memcpy(words.data(), code->getBufferPointer(), words.size() * sizeof(std::uint32_t));
  return words;
}

}  // namespace plait::compiler
