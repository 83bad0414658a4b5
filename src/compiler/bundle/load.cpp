// A bundle as a Module: it looks kernels up where a source would compile them.
#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/bundle/format.hpp"
#include "compiler/bundle/targets.hpp"
#include "compiler/function_signature.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

std::string join(const std::set<std::string>& names) {
  std::string result;
  for (const std::string& name : names) result += (result.empty() ? "" : "; ") + name;
  return result;
}

// Whether one of the two is a float, and the other is a 64-bit number that rounds to it.
bool rounds_alike(const Constant& a, const Constant& b) {
  const auto rounds_to = [](auto wide, auto narrow) {
    if constexpr (sizeof wide == 8 && std::is_same_v<decltype(narrow), float>) {
      return std::isfinite(narrow) && std::bit_cast<std::uint32_t>(static_cast<float>(wide)) ==
                                          std::bit_cast<std::uint32_t>(narrow);
    }
    return false;
  };
  return std::visit(rounds_to, a.value, b.value) || std::visit(rounds_to, b.value, a.value);
}

// A bundle does not say what type a constant was declared with, so 0.1 and 0.1f must both find it.
bool is_same_but_for_rounding(const Specialisation& held, Specialisation wanted) {
  for (Constant& constant : wanted.constants) {
    const auto own = std::ranges::find(held.constants, constant.name, &Constant::name);
    if (own != held.constants.end() && rounds_alike(*own, constant)) constant = *own;
  }
  return specialisation_key(held.name, held.constants) ==
         specialisation_key(wanted.name, wanted.constants);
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

  // Only the formats of graphics APIs have other stages than compute.
  Stage stage_of(const std::vector<Held>& targets) const {
    for (const Held& held : targets) {
      const hal::Format format = held.entry.target.format;
      if (!held.entry.refused && (format == hal::Format::spirv || hal::has_only_words(format))) {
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

  const std::vector<Held>& find(const Specialisation& wanted) const {
    const auto exact = kernels_.find(specialisation_key(wanted.name, wanted.constants));
    if (exact != kernels_.end()) return exact->second;
    const auto matches = [&](const std::vector<Held>* held) {
      return is_same_but_for_rounding(held->front().entry.kernel, wanted);
    };
    if (std::ranges::count_if(order_, matches) != 1) refuse_missing(wanted);
    return **std::ranges::find_if(order_, matches);
  }

  const Held& choose(const Request& request) const {
    const Specialisation wanted{request.name, request.constants};
    const Held* best = nullptr;
    std::pair<bool, int> best_rank;
    std::set<std::string> targets;
    for (const Held& held : find(wanted)) {
      if ((held.entry.variants & variant_bit(request.variant)) == 0) continue;
      if (!held.entry.refused) targets.insert(name_of(held.entry.target));
      const std::pair rank(!held.entry.refused, suitability(held.entry.target, request.target));
      if (rank.second == 0 || rank <= best_rank) continue;
      best = &held;
      best_rank = rank;
    }
    if (best != nullptr) return *best;
    if (request.variant.silent) {
      fail(Errc::unsupported,
           "'{}' of {} reports wrong indices, which this device cannot; make the bundle with "
           "`plait compile --bounds ignore`",
           spell(wanted), name_);
    }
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

FunctionSignature Module::describe_function(std::string_view name) const {
  fail(Errc::unsupported, "function '{}': a bundle holds only kernels; load the source", name);
}

std::shared_ptr<const Module> Module::with_kernel(const std::string& name,
                                                  const std::string& /*source*/) const {
  fail(Errc::unsupported, "kernel '{}' cannot be added to a bundle", name);
}

std::shared_ptr<const Module> open_bundle(std::string_view bytes, const std::string& name) {
  return std::make_shared<BundleModule>(bytes, name);
}

}  // namespace plait::compiler
