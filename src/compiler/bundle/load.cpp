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
      if (std::find(names_.begin(), names_.end(), entry.kernel.name) == names_.end()) {
        names_.push_back(entry.kernel.name);
      }
      std::vector<Held>& held =
          kernels_[specialisation_key(entry.kernel.name, entry.kernel.constants)];
      held.push_back({std::move(entry), nullptr});
    }
  }

  std::vector<std::string> names() const override { return names_; }
  std::vector<std::string> sources() const override { return {}; }

  std::shared_ptr<const hal::Artifact> compile(const Request& request) const override {
    const Held& held = choose(request);
    if (held.entry.refused) throw Error(Errc::unsupported, held.entry.body);
    const std::lock_guard lock(mutex_);
    if (!held.artifact) {
      held.artifact = std::make_shared<hal::Artifact>(decode<hal::Artifact>(held.entry.body));
    }
    return held.artifact;
  }

 private:
  struct Held {
    BundleEntry entry;
    mutable std::shared_ptr<const hal::Artifact> artifact;  ///< Decoded on first use.
  };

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
  std::vector<std::string> names_;
  std::map<std::string, std::vector<Held>> kernels_;
  mutable std::mutex mutex_;
};

}  // namespace

std::shared_ptr<const Module> open_bundle(std::string_view bytes, const std::string& name) {
  return std::make_shared<BundleModule>(bytes, name);
}

}  // namespace plait::compiler
