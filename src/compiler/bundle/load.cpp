// A bundle as a Module: it looks kernels up where a source would compile them.
#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/bundle/format.hpp"
#include "compiler/bundle/targets.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

std::string join(const std::set<std::string>& names) {
  std::string result;
  for (const std::string& name : names) result += (result.empty() ? "" : "; ") + name;
  return result;
}

class BundleModule final : public Module {
 public:
  BundleModule(std::string_view bytes, const std::string& name) : name_(name) {
    for (BundleEntry& entry : read_bundle(bytes, name)) {
      std::vector<Held>& held =
          kernels_[specialisation_key(entry.kernel.name, entry.kernel.constants)];
      if (held.empty()) order_.push_back(&held);
      held.push_back({std::move(entry), nullptr});
    }
  }

  std::vector<std::string> names_in(Stage stage) const override {
    std::vector<std::string> names;
    for (const std::vector<Held>* held : order_) {
      const std::string& name = held->front().entry.kernel.name;
      if (stage_of(*held) == stage && std::find(names.begin(), names.end(), name) == names.end()) {
        names.push_back(name);
      }
    }
    return names;
  }
  std::vector<std::string> sources() const override { return {}; }

  std::shared_ptr<const hal::Artifact> compile(const Request& request) const override {
    const Held& held = choose(request);
    if (held.entry.refused) throw Error(Errc::unsupported, held.entry.body);
    return artifact_of(held);
  }

 private:
  struct Held {
    BundleEntry entry;
    mutable std::shared_ptr<const hal::Artifact> artifact;  ///< Decoded on first use.
  };

  std::shared_ptr<const hal::Artifact> artifact_of(const Held& held) const {
    const std::lock_guard lock(mutex_);
    if (!held.artifact) {
      held.artifact = std::make_shared<hal::Artifact>(decode<hal::Artifact>(held.entry.body));
    }
    return held.artifact;
  }

  // Only SPIR-V and WGSL have other stages than compute.
  Stage stage_of(const std::vector<Held>& targets) const {
    for (const Held& held : targets) {
      const hal::Format format = held.entry.target.format;
      if (!held.entry.refused && (format == hal::Format::spirv || format == hal::Format::wgsl)) {
        return artifact_of(held)->signature.stage;
      }
    }
    return Stage::compute;
  }

  [[noreturn]] void refuse_missing(const Specialisation& wanted) const {
    std::set<std::string> have;
    for (const auto& [key, held] : kernels_) have.insert(spell(held.front().entry.kernel));
    fail(Errc::missing_kernel,
         "{} has no kernel '{}', only {}; add it with `plait compile --kernel`", name_,
         spell(wanted), join(have));
  }

  const Held& choose(const Request& request) const {
    const Specialisation wanted{request.name, request.constants};
    const auto found = kernels_.find(specialisation_key(request.name, request.constants));
    if (found == kernels_.end()) refuse_missing(wanted);

    const Held* best = nullptr;
    std::pair<bool, int> best_rank;
    std::set<std::string> targets;
    for (const Held& held : found->second) {
      if ((held.entry.variants & variant_bit(request.variant)) == 0) continue;
      if (!held.entry.refused) targets.insert(name_of(held.entry.target));
      const std::pair rank(!held.entry.refused, suitability(held.entry.target, request.target));
      if (rank.second == 0 || rank <= best_rank) continue;
      best = &held;
      best_rank = rank;
    }
    if (best != nullptr) return *best;
    fail(Errc::backend_not_compiled,
         "{} has no code for '{}' that this device runs, only {}; add it with `plait compile "
         "--target {}`",
         name_, spell(wanted), join(targets), family_of(request.target.format));
  }

  std::string name_;
  std::map<std::string, std::vector<Held>> kernels_;
  std::vector<const std::vector<Held>*> order_;  ///< As in the file.
  mutable std::mutex mutex_;
};

}  // namespace

std::shared_ptr<const Module> open_bundle(std::string_view bytes, const std::string& name) {
  return std::make_shared<BundleModule>(bytes, name);
}

}  // namespace plait::compiler
