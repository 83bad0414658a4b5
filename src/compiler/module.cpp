// A Slang source becomes an artifact in three cached steps: a survey of the source, the reflection
// of one kernel, and its code for one target. A warm cache reads the first and the last.
#include "compiler/module.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <unordered_map>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/cache.hpp"
#include "compiler/checked.hpp"
#include "compiler/constants.hpp"
#include "compiler/describe.hpp"
#include "compiler/options.hpp"
#include "compiler/strings.hpp"
#include "compiler/subscripts.hpp"
#include "compiler/workers.hpp"
#include "embedded/bitfields.hpp"
#include "embedded/plait_slang.hpp"
#include "os/files.hpp"

namespace plait::compiler {
namespace {

// Never destroyed, since other threads may still compile while the process exits.
template <class T>
Memo<T>& memo() {
  static Memo<T>& instance = *new Memo<T>;
  return instance;
}

bool is_current(const Survey& survey) {
  const auto unchanged = [](const SourceFile& file) {
    return try_read_file(file.path) == file.text;
  };
  const auto absent = [](const std::string& path) { return !try_read_file(path); };
  return std::all_of(survey.files.begin() + 1, survey.files.end(), unchanged) &&
         std::all_of(survey.absent.begin(), survey.absent.end(), absent);
}

Survey survey_of(const SourceFile& root) {
  const Digest key = cache_key(encode(Task::survey, root));
  if (const auto bytes = read_cache(key)) {
    if (auto survey = decode<Survey>(*bytes); is_current(survey)) return survey;
  }
  std::error_code ignored;
  const std::string bytes = ask_worker({.task = Task::survey,
                                        .files = {root},
                                        .emission = reflecting_emission(),
                                        .folder = std::filesystem::current_path(ignored)});
  write_cache(key, bytes);
  return decode<Survey>(bytes);
}

void dump(Digest key, std::string_view suffix, std::string_view bytes) {
  const char* folder = std::getenv("PLAIT_DUMP_DIR");
  if (folder == nullptr || *folder == '\0') return;
  write_file_atomically(text("{}/{:016x}.{}", folder, key.high, suffix), bytes);
}

void require_stages(const hal::Features& needed, hal::Format format) {
  if (format == hal::Format::spirv) return;
  std::string lacking;
  for (const Feature feature :
       {Feature::ray_tracing, Feature::ray_query, Feature::bindless, Feature::raster}) {
    if (!needed.has(feature) || (feature == Feature::raster && format == hal::Format::wgsl))
      continue;
    lacking += text("{}the feature {}", lacking.empty() ? "" : " and ", to_string(feature));
  }
  if (lacking.empty()) return;
  fail(Errc::unsupported, "it needs {}, which {} lacks", lacking,
       format == hal::Format::wgsl   ? "WebGPU"
       : format == hal::Format::cuda ? "CUDA"
                                     : "the CPU");
}

class SlangModule final : public Module {
 public:
  explicit SlangModule(Survey survey)
      : survey_(std::move(survey)), key_(cache_key(encode(survey_.files))) {}

  std::vector<std::string> names_in(Stage stage) const override {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < survey_.names.size(); ++i) {
      if (survey_.stages[i] == stage) names.push_back(survey_.names[i]);
    }
    return names;
  }

  std::vector<std::string> sources() const override {
    std::vector<std::string> paths;
    paths.reserve(survey_.files.size());
    for (const SourceFile& file : survey_.files) paths.push_back(file.path);
    return paths;
  }

  std::shared_ptr<const hal::Artifact> compile(const Request& request) const override {
    try {
      auto artifact = artifact_for(request);
      if (!request.variant.checked || !can_check(artifact->signature)) return artifact;
      auto reporting = std::make_shared<hal::Artifact>(*artifact);
      add_report(reporting->signature);
      return reporting;
    } catch (const Error& error) {
      const bool lines = std::string_view(error.what()).find('\n') != std::string_view::npos;
      fail(error.code(), "kernel '{}' of '{}':{}{}", request.name, survey_.files[0].path,
           lines ? '\n' : ' ', error.what());
    }
  }

 private:
  struct Specialisation {
    std::string name;
    std::string constants;  ///< A Slang module.
    std::vector<std::string> unset;
    Digest key;
  };

  Specialisation specialise(const Request& request) const {
    Specialisation kernel = {.name = canonical_name(request.name)};
    const std::string entry = kernel.name.substr(0, kernel.name.find('<'));
    if (std::find(survey_.names.begin(), survey_.names.end(), entry) == survey_.names.end()) {
      fail(Errc::missing_kernel,
           "there is no such entry point; those with [shader(...)] for compute, a draw or "
           "rays are: {}",
           quoted_list(survey_.names));
    }
    kernel.constants = constants_module(survey_.constants, request.constants);
    kernel.unset = unset_constants(survey_.constants, request.constants);
    kernel.key = digest_of(encode(kernel.name, kernel.constants), key_);
    return kernel;
  }

  // Holds the result for as long as the module lives.
  template <class T>
  std::shared_ptr<const T> remember(Digest key, const std::function<std::string()>& make) const {
    auto value = memo<T>().get(key, [&] { return decode<T>(through_cache(key, make)); });
    const std::lock_guard lock(mutex_);
    held_.emplace(value.get(), value);
    return value;
  }

  // Without its report, which would be past the limits on what is read back from the cache.
  std::shared_ptr<const hal::Artifact> artifact_for(const Request& request) const {
    const Specialisation kernel = specialise(request);
    const hal::Target& target = request.target;
    const Generator generator = generator_for(target.format);
    // Raw accesses gain nothing from knowing that buffers are apart, so one variant does for both.
    const bool in_place = request.variant.in_place || mentions(survey_.files, "PlaitRaw");
    const Variant variant = {.in_place = in_place && generator.heeds_in_place,
                             .checked = request.variant.checked};
    const std::string identity = generator.identity != nullptr ? generator.identity(target) : "";
    const Digest key =
        digest_of(encode(target.format, target.arch, identity, variant.in_place, variant.checked),
                  kernel.key);
    return remember<hal::Artifact>(key, [&] {
      KernelInfo info = info_of(kernel);
      const bool checked = variant.checked && can_check(info.signature);
      if (checked) add_checks(info);
      require_stages(info.signature.features, target.format);
      hal::Artifact artifact = {.target = target, .name = kernel.name, .signature = info.signature};
      const auto run = [&](Emission emission) {
        if (checked) emission.options.emplace_back("-DPLAIT_CHECKED");
        return emit(kernel, std::move(emission), target.format, key);
      };
      const auto keep = [&](auto suffix, auto bytes) { dump(key, suffix, bytes); };
      try {
        generator.generate({info, target, variant, run, keep}, artifact);
      } catch (const std::out_of_range& error) {
        fail(Errc::compile_failed, "Slang's output lacks a part that Plait expects ({})",
             error.what());
      }
      if (checked) remove_report(artifact.signature);
      return encode(artifact);
    });
  }

  KernelInfo info_of(const Specialisation& kernel) const {
    try {
      return describe(*remember<Reflection>(kernel.key, [&] {
        return encode(reflect(survey_.files, kernel.name, kernel.constants));
      }));
    } catch (const Error& error) {
      // Only the constants that this kernel uses need values, and only Slang knows which they are.
      const std::string_view message = error.what();
      const bool unresolved = message.find("unresolved external") != std::string_view::npos;
      const bool no_group = message.find("[numthreads] must") != std::string_view::npos;
      if (kernel.unset.empty() || (!unresolved && !no_group)) throw;
      fail(Errc::invalid_argument, "{}; these constants have no value: {}",
           no_group ? message : "it uses a constant that was not given", quoted_list(kernel.unset));
    }
  }

  Emitted emit(const Specialisation& kernel, Emission emission, hal::Format format,
               Digest key) const {
    emission.plait_module = embedded::plait_slang();
    // Checking the byte buffers' many methods would slow every other compilation.
    if (mentions(survey_.files, "ByteAddressBuffer")) {
      emission.options.emplace_back("-DPLAIT_BYTE_BUFFERS");
    }
    if (format != hal::Format::spirv && mentions(survey_.files, "bitfield")) {
      emission.target_module += embedded::bitfields();
      emission.options.insert(emission.options.end(),
                              {"-DbitfieldExtract=plait_extract", "-DbitfieldInsert=plait_insert"});
    }
    dump(key, "target.slang", emission.target_module);
    dump(key, "wrapper.slang", emission.wrapper);
    const RunSlang run = [&](const std::vector<SourceFile>& files, const Emission& how) {
      return decode<Emitted>(ask_worker(
          {.task = Task::emit, .files = files, .emission = how, .constants = kernel.constants}));
    };
    Emitted emitted = format == hal::Format::spirv
                          ? run(survey_.files, emission)
                          : emit_keeping_indices(survey_.files, std::move(emission), run);
    dump(key, "emitted", emitted.code);
    return emitted;
  }

  Survey survey_;
  Digest key_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<const void*, std::shared_ptr<const void>> held_;
};

constexpr std::size_t kMostSourceBytes = std::size_t{16} << 20;

std::shared_ptr<const Module> open_source(std::string path, std::string source,
                                          const CompileOptions& options) {
  check_options(options);
  if (source.size() > kMostSourceBytes) {
    fail(Errc::compile_failed, "'{}' is larger than the limit of {} MiB", path,
         kMostSourceBytes >> 20);
  }
  if (source.find('\0') != std::string::npos) {
    fail(Errc::compile_failed, "'{}' is neither Slang source in UTF-8 nor a Plait bundle", path);
  }
  if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);
  const SourceFile root = {std::move(path), std::move(source), true};
  try {
    return std::make_shared<SlangModule>(survey_of(root));
  } catch (const Error& error) {
    fail(error.code(), "'{}' does not compile:\n{}", root.path, error.what());
  }
}

}  // namespace

std::shared_ptr<const Module> open_module(const std::filesystem::path& path,
                                          const CompileOptions& options) {
  std::string bytes = read_file(path, [](std::string_view start) {
    return is_bundle(start) ? kMostFileBytes : kMostSourceBytes;
  });
  if (is_bundle(bytes) || path.extension() == ".plait") {
    check_options_for_bundle(options, path);
    return open_bundle(bytes, path);
  }
  return open_source(path, std::move(bytes), options);
}

std::shared_ptr<const Module> module_from_source(std::string_view slang_source,
                                                 const CompileOptions& options) {
  return open_source("<source>", std::string(slang_source), options);
}

}  // namespace plait::compiler
