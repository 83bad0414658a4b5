// Compiles every listed specialisation for every target, in every variant that a dispatch may need.
#include <algorithm>
#include <atomic>
#include <future>
#include <iterator>
#include <set>
#include <thread>

#include <plait/bundle.hpp>

#include "base/error.hpp"
#include "compiler/bundle/format.hpp"
#include "compiler/bundle/targets.hpp"
#include "compiler/layers.hpp"
#include "compiler/serial.hpp"
#include "os/paths.hpp"
#include "shader/checked.hpp"

namespace plait::compiler {
namespace {

std::vector<hal::Target> choose_targets(std::vector<std::string> names) {
  if (names.empty()) {
    names = {"cpu", "ptx", "spirv", "wgsl"};
#ifdef _WIN32
    names.emplace_back("d3d12");
#endif
  }
  std::vector<hal::Target> targets;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    for (hal::Target& target : targets_named(name)) {
      if (seen.insert(name_of(target)).second) targets.push_back(std::move(target));
    }
  }
  return targets;
}

std::vector<std::pair<std::string, Stage>> entry_points_of(const Module& module) {
  std::vector<std::pair<std::string, Stage>> all;
  for (int index = 0; index <= static_cast<int>(Stage::callable); ++index) {
    const auto stage = static_cast<Stage>(index);
    for (std::string& name : module.names_in(stage)) all.emplace_back(std::move(name), stage);
  }
  return all;
}

Stage stage_of(const Module& module, const Specialisation& kernel) {
  const std::string wanted = canonical_name(kernel.name.substr(0, kernel.name.find('<')));
  for (const auto& [name, stage] : entry_points_of(module)) {
    if (name == wanted) return stage;
  }
  return Stage::compute;
}

std::vector<Specialisation> choose_kernels(const Module& module, const BundleOptions& options) {
  std::vector<Specialisation> kernels;
  std::set<std::string> seen;
  for (const Specialisation& kernel : options.kernels) {
    if (seen.insert(specialisation_key(kernel.name, kernel.constants)).second)
      kernels.push_back(kernel);
  }
  if (!kernels.empty()) return kernels;
  for (auto& [name, stage] : entry_points_of(module)) kernels.push_back({std::move(name)});
  return kernels;
}

/// Only a buffer that is read can be overlapped by one that is written.
bool may_run_in_place(const hal::Signature& signature) {
  const auto has = [&](Access access) {
    return std::any_of(signature.parameters.begin(), signature.parameters.end(),
                       [&](const Parameter& parameter) {
                         return parameter.access == access && parameter.object == ObjectKind::none;
                       });
  };
  return signature.stage == Stage::compute && has(Access::read) && has(Access::write);
}

/// Whether some device may be unable to take its report. WebGPU promises a stage 8 buffers, which a
/// pipeline's shaders share, and Vulkan's shaders of draws need not be able to store.
bool may_have_to_be_silent(const hal::Artifact& artifact) {
  const hal::Signature& signature = artifact.signature;
  if (signature.report == 0) return false;
  return signature.stage == Stage::vertex || signature.stage == Stage::fragment ||
         (artifact.target.format == hal::Format::wgsl &&
          shader::buffers_with_report(signature) > 8);
}

std::vector<BundleEntry> compile_variants(const Module& module, const Specialisation& kernel,
                                          const hal::Target& target, bool silent) {
  const Variant apart = {.silent = silent}, overlapping = {.in_place = true, .silent = silent};
  const auto plain = module.compile({kernel.name, kernel.constants, apart, target});
  const auto in_place = may_run_in_place(plain->signature)
                            ? module.compile({kernel.name, kernel.constants, overlapping, target})
                            : plain;
  if (in_place->code == plain->code) {
    const std::uint32_t both = variant_bit(apart) | variant_bit(overlapping);
    std::vector<BundleEntry> entries = {{kernel, target, both, false, encode(*plain)}};
    if (target.format == hal::Format::spirv && has_half_layer(plain->signature)) {
      const hal::Target vectors = {target.format, hal::kCooperativeVectors};
      const auto code = module.compile({kernel.name, kernel.constants, apart, vectors});
      entries.push_back({kernel, vectors, both, false, encode(*code)});
    }
    return entries;
  }
  return {{kernel, target, variant_bit(apart), false, encode(*plain)},
          {kernel, target, variant_bit(overlapping), false, encode(*in_place)}};
}

std::vector<BundleEntry> compile_entries(const Module& module, const Specialisation& kernel,
                                         const hal::Target& target) {
  std::vector<BundleEntry> entries = compile_variants(module, kernel, target, false);
  if (may_have_to_be_silent(*module.compile({kernel.name, kernel.constants, {}, target}))) {
    std::ranges::move(compile_variants(module, kernel, target, true), std::back_inserter(entries));
  }
  return entries;
}

/// One specialisation for one target. After an error the others still run.
struct Task {
  const Specialisation* kernel;
  const hal::Target* target;
  std::vector<BundleEntry> entries = {};
  std::optional<Error> error = {};
};

void run_in_parallel(const Module& module, std::vector<Task>& tasks) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < tasks.size(); i = next++) {
      try {
        tasks[i].entries = compile_entries(module, *tasks[i].kernel, *tasks[i].target);
      } catch (...) {
        tasks[i].error = current_error("the compiler");
      }
    }
  };
  constexpr unsigned kMaxWorkers = 8;  // Each has a compiler process of its own.
  std::vector<std::future<void>> helpers;
  for (unsigned i = 1; i < std::min(std::thread::hardware_concurrency(), kMaxWorkers); ++i) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
}

/// Gathers one specialisation's tasks. What the user asked for by name has to succeed.
class Collector {
 public:
  explicit Collector(const BundleOptions& options) : options_(options) {}

  void add(std::span<const Task> tasks, Stage stage) {
    // Few targets have the other stages, and a file's kernels should compile for the rest.
    const bool optional = stage != Stage::compute && options_.kernels.empty();
    const auto failed = [](const Task& task) { return task.error.has_value(); };
    if (std::all_of(tasks.begin(), tasks.end(), failed)) {
      const auto telling = std::find_if(tasks.begin(), tasks.end(), [](const Task& task) {
        return task.error->code() != Errc::unsupported;
      });
      return omit_kernel(telling != tasks.end() ? *telling : tasks.front(), optional);
    }
    entry_points.push_back({*tasks.front().kernel, stage, {}});
    for (const Task& task : tasks) {
      if (task.error) {
        omit_target(task, optional);
      } else {
        entry_points.back().targets.push_back(name_of(*task.target));
      }
      entries.insert(entries.end(), task.entries.begin(), task.entries.end());
    }
  }

  std::vector<BundleEntry> entries;
  std::vector<std::string> omissions;
  std::vector<BundledEntryPoint> entry_points;

 private:
  void omit_kernel(const Task& task, bool optional) {
    const Errc code = task.error->code();
    const bool excused = code == Errc::invalid_argument || (optional && code == Errc::unsupported);
    if (!options_.kernels.empty() || !excused) throw Error(*task.error);
    omissions.push_back(text("left out '{}': {}", task.kernel->name, task.error->what()));
  }

  void omit_target(const Task& task, bool optional) {
    const Errc code = task.error->code();
    const bool no_compiler =
        code == Errc::backend_not_compiled || code == Errc::backend_unavailable;
    if ((!options_.targets.empty() && !optional) || (code != Errc::unsupported && !no_compiler)) {
      fail(code, "target {}: {}", name_of(*task.target), task.error->what());
    }
    if (code == Errc::unsupported) {
      entries.push_back({*task.kernel, *task.target, ~std::uint32_t{0}, true, task.error->what()});
    }
    const hal::Format format = task.target->format;
    if (optional &&
        (format == hal::Format::host || format == hal::Format::cuda || format == hal::Format::hip))
      return;
    std::string omission = text("left out {}: {}", family_of(format), task.error->what());
    if (std::find(omissions.begin(), omissions.end(), omission) == omissions.end()) {
      omissions.push_back(std::move(omission));
    }
  }

  const BundleOptions& options_;
};

}  // namespace
}  // namespace plait::compiler

namespace plait {

Bundle compile_bundle(const std::filesystem::path& source, const BundleOptions& options) {
  const std::vector<hal::Target> targets = compiler::choose_targets(options.targets);
  const auto module = compiler::open_module(source, options.compile);
  const std::vector<std::string> sources = module->sources();
  if (sources.empty()) {
    fail(Errc::invalid_argument, "{} is a bundle already; give its .slang source", to_text(source));
  }
  const std::vector<Specialisation> kernels = compiler::choose_kernels(*module, options);

  std::vector<compiler::Task> tasks;
  for (const Specialisation& kernel : kernels) {
    for (const hal::Target& target : targets) tasks.push_back({&kernel, &target});
  }
  compiler::run_in_parallel(*module, tasks);
  compiler::Collector collector(options);
  for (std::size_t first = 0; first < tasks.size(); first += targets.size()) {
    collector.add(std::span(tasks).subspan(first, targets.size()),
                  compiler::stage_of(*module, *tasks[first].kernel));
  }
  if (collector.entries.empty()) {
    fail(Errc::missing_kernel, "{} has no entry point that compiles as it stands{}",
         to_text(source), collector.omissions.empty() ? "" : "; " + collector.omissions.front());
  }
  std::vector<std::filesystem::path> paths;
  paths.reserve(sources.size());
  for (const std::string& one : sources) paths.push_back(to_path(one));
  return {compiler::to_bytes(compiler::write_bundle(collector.entries)), std::move(paths),
          std::move(collector.omissions), std::move(collector.entry_points)};
}

}  // namespace plait
