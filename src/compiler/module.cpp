// A Slang source becomes an artifact in three cached steps: a survey of the source, Slang's SPIR-V
// of one kernel, and that kernel's code for one target. The last is keyed by the SPIR-V, which has
// no line numbers, so an edit that does not change a kernel costs it only the first two.
#include "compiler/module.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <unordered_set>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/cache.hpp"
#include "compiler/constants.hpp"
#include "compiler/dump.hpp"
#include "compiler/layers.hpp"
#include "compiler/options.hpp"
#include "compiler/strings.hpp"
#include "compiler/target.hpp"
#include "compiler/workers.hpp"
#include "embedded/plait_slang.hpp"
#include "os/deep_stack.hpp"
#include "os/files.hpp"
#include "os/paths.hpp"
#include "shader/checked.hpp"

namespace plait::compiler {
namespace {

// Never destroyed, since other threads may still compile while the process exits.
Memo<hal::Artifact>& artifacts() {
  static auto& instance = *new Memo<hal::Artifact>;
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

Survey survey_of(const SourceFile& root, const Settings& settings) {
  const Digest key = cache_key(encode(Task::survey, root, settings));
  if (const auto bytes = read_cache(key)) {
    if (auto survey = decode<Survey>(*bytes); is_current(survey)) return survey;
  }
  std::error_code ignored;
  const std::string bytes = ask_worker({.task = Task::survey,
                                        .files = {root},
                                        .settings = settings,
                                        .plait_module = std::string(embedded::plait_slang()),
                                        .folder = to_text(std::filesystem::current_path(ignored))});
  write_cache(key, bytes);
  return decode<Survey>(bytes);
}

void require_stages(const hal::Features& needed, hal::Format format) {
  if (format == hal::Format::spirv) return;
  std::string lacking;
  for (const Feature feature :
       {Feature::ray_tracing, Feature::ray_query, Feature::bindless, Feature::raster,
        Feature::cooperative_matrices, Feature::cooperative_vectors}) {
    if (!needed.has(feature) || (feature == Feature::raster && hal::has_only_words(format)) ||
        (feature == Feature::cooperative_matrices && format == hal::Format::cuda)) {
      continue;
    }
    lacking += text("{}the feature {}", lacking.empty() ? "" : " and ", to_string(feature));
  }
  if (lacking.empty()) return;
  fail(Errc::unsupported, "it needs {}, which {} lacks", lacking,
       format == hal::Format::wgsl       ? "WebGPU"
       : format == hal::Format::direct3d ? "Direct3D 12"
       : format == hal::Format::cuda     ? "CUDA"
       : format == hal::Format::hip      ? "HIP"
                                         : "the CPU");
}

// For Plait's own Slang files.
Macro macro_of(hal::Format format) {
  constexpr std::array kNames = {"PLAIT_HOST",  "PLAIT_CUDA",  "PLAIT_SPIRV",
                                 "PLAIT_WORDS", "PLAIT_WORDS", "PLAIT_HIP"};
  return {kNames.at(static_cast<std::size_t>(format)), "1"};
}

template <class Test>
bool has_parameter(const shader::Interface& interface, const Test& test) {
  return std::ranges::any_of(interface.bindings, test, &shader::Binding::parameter);
}

// Offsets into tensors and raw views have 64 bits wherever code has pointers, and need no feature.
// The form does not tell them from the kernel's own integers, so then only parameters count.
void excuse_wide_offsets(hal::Signature& signature, hal::Format format) {
  const auto has_offsets = [](const Parameter& one) { return one.rank != 0 || one.any_view; };
  const auto is_wide = [](const Parameter& one) {
    return one.dtype == DType::i64 || one.dtype == DType::u64;
  };
  if (!hal::has_only_words(format) && std::ranges::any_of(signature.parameters, has_offsets) &&
      std::ranges::none_of(signature.parameters, is_wide)) {
    signature.features.bits &= ~hal::Features{Feature::int64}.bits;
  }
}

class SlangModule final : public Module {
 public:
  SlangModule(Survey survey, Settings settings, const CompileOptions& options)
      : survey_(std::move(survey)),
        settings_(std::move(settings)),
        fast_math_(options.fast_math),
        bounds_(options.bounds),
        key_(cache_key(encode(survey_.files, settings_))) {}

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
      return artifact_for(request);
    } catch (const Error& error) {
      const bool lines = std::string_view(error.what()).find('\n') != std::string_view::npos;
      fail(error.code(), "kernel '{}' of '{}':{}{}", request.name, survey_.files[0].path,
           lines ? '\n' : ' ', error.what());
    } catch (const std::out_of_range& error) {
      fail(Errc::compile_failed, "kernel '{}' of '{}': Slang's SPIR-V is not as Plait expects ({})",
           request.name, survey_.files[0].path, error.what());
    }
  }

  std::optional<KernelSource> source_of(const Request& request) const override {
    const Specialisation kernel = specialise(request);
    const auto code = std::make_shared<Translation>(translation_for(kernel, request.target));
    code->interface.constants = specialization_values(kernel.constants, code->specializations);
    const shader::Options checked = {.fast_math = fast_math_,
                                     .precise = survey_.precise,
                                     .bounds = bounds_for(request.variant),
                                     .keeps_reports = true};
    const auto lower = [code, checked, target = request.target](const auto* known) {
      shader::Options options = checked;
      if (known != nullptr) options.known = *known;
      if (known == nullptr) options.bounds = Bounds::unchecked;
      shader::Form form = shader::lower(code->spirv, code->interface, profile_for(target), options);
      excuse_wide_offsets(form.signature, target.format);
      return form;
    };
    return KernelSource{digest_of(encode(checked.fast_math, checked.precise, checked.bounds,
                                         code->spirv, code->interface)),
                        lower};
  }

  FunctionSignature describe_function(std::string_view name) const override try {
    const std::string wanted = canonical_name(name);
    return decode<FunctionSignature>(
        through_cache(digest_of(encode(Task::describe, wanted), key_), [&] {
          return ask_worker({.task = Task::describe,
                             .files = survey_.files,
                             .settings = settings_,
                             .plait_module = std::string(embedded::plait_slang()),
                             .name = wanted});
        }));
  } catch (const Error& error) {
    fail(error.code(), "function '{}' of '{}': {}", name, survey_.files[0].path, error.what());
  }

  std::shared_ptr<const Module> with_kernel(const std::string& name,
                                            const std::string& source) const override {
    Survey extended = survey_;
    extended.files[0].text += source;
    extended.names = {name};
    extended.stages = {Stage::compute};
    return std::make_shared<SlangModule>(
        std::move(extended), settings_, CompileOptions{.fast_math = fast_math_, .bounds = bounds_});
  }

 private:
  struct Specialisation {
    std::string name;
    Constants constants;
    Digest key;
  };

  Specialisation specialise(const Request& request) const {
    Specialisation kernel = {.name = canonical_name(request.name)};
    const std::string entry = kernel.name.substr(0, kernel.name.find('<'));
    // In a source that marks no entry point, any function may be asked for.
    if (!survey_.names.empty() && std::ranges::count(survey_.names, entry) == 0) {
      fail(Errc::missing_kernel,
           "there is no such entry point; those for compute, a draw or rays are: {}",
           quoted_list(survey_.names));
    }
    kernel.constants = resolve_constants(survey_.constants, request.constants);
    kernel.key = digest_of(encode(kernel.name, kernel.constants.module), key_);
    return kernel;
  }

  Bounds bounds_for(const Variant& variant) const {
    return variant.silent ? Bounds::ignore : bounds_;
  }

  // The result is held for as long as the module lives.
  std::shared_ptr<const hal::Artifact> artifact_for(Request request) const {
    const Specialisation kernel = specialise(request);
    const hal::Target& target = request.target;
    const Generator generator = generator_for(target.format);
    request.name = kernel.name;
    request.variant.in_place = request.variant.in_place && generator.heeds_in_place;
    const std::string identity = generator.identity != nullptr ? generator.identity(target) : "";
    const std::string wanted =
        encode(request.name, target.format, target.arch, identity, bounds_for(request.variant),
               request.variant.silent, fast_math_, survey_.precise);
    const Digest key = digest_of(
        encode(wanted, request.variant.in_place, kernel.constants.specializations), kernel.key);
    auto artifact = artifacts().get(key, [&] {
      Translation code = translation_for(kernel, target);
      code.interface.constants = specialization_values(kernel.constants, code.specializations);
      // Raw accesses gain nothing from knowing that buffers are apart, so one variant does for
      // both.
      if (has_parameter(code.interface, &Parameter::any_view))
        request.variant.in_place = generator.heeds_in_place;
      const Digest by_code =
          cache_key(encode(wanted, request.variant.in_place, code.spirv, code.interface));
      return decode<hal::Artifact>(through_cache(by_code, [&] {
        std::string bytes;
        run_on_deep_stack([&] { bytes = encode(generate(code, request, generator, by_code)); });
        return bytes;
      }));
    });
    const std::lock_guard lock(mutex_);
    held_.insert(artifact);
    return artifact;
  }

  Translation translation_for(const Specialisation& kernel, const hal::Target& target) const {
    Settings settings = settings_;
    settings.macros.push_back(macro_of(target.format));
    Translation code = translate(kernel, settings);
    if (target.arch != hal::kCooperativeVectors || !has_parameter(code.interface, is_half_layer)) {
      return code;
    }
    settings.macros.push_back({"PLAIT_COOPERATIVE_VECTORS", "1"});
    return translate(kernel, settings);
  }

  Translation translate(const Specialisation& kernel, const Settings& settings) const {
    try {
      return decode<Translation>(through_cache(digest_of(encode(settings), kernel.key), [&] {
        return ask_worker({.task = Task::translate,
                           .files = survey_.files,
                           .settings = settings,
                           .plait_module = std::string(embedded::plait_slang()),
                           .name = kernel.name,
                           .constants = kernel.constants.module});
      }));
    } catch (const Error& error) {
      // Only the constants that this kernel uses need values, and only Slang knows which they are.
      const std::vector<std::string>& unset = kernel.constants.unset;
      if (unset.empty() || std::strstr(error.what(), "unresolved external") == nullptr) throw;
      fail(Errc::invalid_argument,
           "it uses a constant that was not given; these constants have no value: {}",
           quoted_list(unset));
    }
  }

  hal::Artifact generate(const Translation& code, const Request& request,
                         const Generator& generator, Digest key) const {
    const hal::Target& target = request.target;
    dump(key, "slang.spv",
         {reinterpret_cast<const char*>(code.spirv.data()), std::span(code.spirv).size_bytes()});
    shader::Form form = shader::lower(code.spirv, code.interface, profile_for(target),
                                      {.fast_math = fast_math_,
                                       .precise = survey_.precise,
                                       .bounds = bounds_for(request.variant),
                                       .allows_precondition = true});
    if (!dump_folder().empty()) dump(key, "form", shader::to_text(form));
    excuse_wide_offsets(form.signature, target.format);
    require_stages(form.signature.features, target.format);
    hal::Artifact artifact = {.target = target, .name = request.name, .signature = form.signature};
    const auto keep = [&](auto suffix, auto bytes) { dump(key, suffix, bytes); };
    generator.generate({form, target, request.variant, keep}, artifact);
    shader::hide_report(artifact.signature);
    return artifact;
  }

  Survey survey_;
  Settings settings_;
  bool fast_math_;
  Bounds bounds_;
  Digest key_;
  mutable std::mutex mutex_;
  mutable std::unordered_set<std::shared_ptr<const hal::Artifact>> held_;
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
  const SourceFile root = {std::move(path), std::move(source)};
  Settings settings;
  for (const auto& folder : options.include_dirs) settings.include_dirs.push_back(to_text(folder));
  for (const auto& [name, value] : options.defines) settings.macros.push_back({name, value});
  try {
    return std::make_shared<SlangModule>(survey_of(root, settings), settings, options);
  } catch (const Error& error) {
    fail(error.code(), "'{}' does not compile:\n{}", root.path, error.what());
  }
}

}  // namespace

std::shared_ptr<const Module> open_module(const std::filesystem::path& path,
                                          const CompileOptions& options) {
  const std::string name = to_text(path);
  std::string bytes = read_file(name, [](std::string_view start) {
    return is_bundle(start) ? kMostFileBytes : kMostSourceBytes;
  });
  if (is_bundle(bytes) || path.extension() == ".plait") {
    check_options_for_bundle(options, name);
    return open_bundle(bytes, name);
  }
  return open_source(name, std::move(bytes), options);
}

std::shared_ptr<const Module> module_from_source(std::string_view slang_source,
                                                 const CompileOptions& options) {
  return open_source("<source>", std::string(slang_source), options);
}

}  // namespace plait::compiler
