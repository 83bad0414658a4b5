#include "core/buffer/step_mappings.hpp"

#include <algorithm>
#include <exception>
#include <unordered_map>
#include <utility>

#include "core/buffer/mapped_copy.hpp"
#include "core/common/internal.hpp"
#include "core/state/allocation.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {
namespace {

class RunningStep {
 public:
  explicit RunningStep(std::span<const Use> uses) : uses_(uses) {}

  bool has_declared(const BufferView& view, Access access) {
    if (is_next_use(view, access)) return true;
    const Root* root = find_root(view.allocation);
    if (root == nullptr) return false;
    if (view.layout.count == 0) return access == Access::read || root->written;
    const schedule::Footprint bytes = bytes_in_root(view);
    if (!std::exchange(indexed_, true)) index_uses();
    std::vector<std::uint64_t> candidates;
    root->uses.collect({bytes.begin, 1}, candidates);
    return std::ranges::any_of(
        candidates, [&](std::uint64_t index) { return allows(uses_[index], bytes, access); });
  }

  // One copy serves all that the step has declared of an allocation.
  const std::shared_ptr<MappedCopy>& copy_of(const Allocation& allocation) {
    Root& root = *find_root(allocation);
    if (!root.copy) root.copy = std::make_shared<MappedCopy>(root.begin, root.end);
    return root.copy;
  }

  // `error` gets the first exception, unless it has one.
  void write_back(std::exception_ptr& error) {
    for (const auto& [allocation, root] : roots_) {
      try {
        if (root.copy) root.copy->write_back();
      } catch (...) {
        if (!error) error = std::current_exception();
      }
    }
  }

 private:
  // What the step has declared of one root.
  struct Root {
    std::uint64_t begin = UINT64_MAX, end = 0;
    bool written = false;
    schedule::OverlapIndex uses;
    std::shared_ptr<MappedCopy> copy;
  };

  static bool allows(const Use& use, const schedule::Footprint& bytes, Access access) {
    return (access == Access::read || use.access != Access::read) &&
           contains(bytes_in_root(use.buffer), bytes);
  }

  // Most steps map their uses in the order of declaration, and then need no index.
  bool is_next_use(const BufferView& view, Access access) {
    if (next_use_ == uses_.size()) return false;
    const Use& use = uses_[next_use_];
    if (Internal::allocation(use.buffer).root != view.allocation.root ||
        !allows(use, bytes_in_root(view), access)) {
      return false;
    }
    ++next_use_;
    return true;
  }

  Root* find_root(const Allocation& allocation) {
    if (roots_.empty()) find_roots();
    const auto found = roots_.find(allocation.root);
    return found != roots_.end() ? &found->second : nullptr;
  }

  void find_roots() {
    for (const Use& use : uses_) {
      const BufferView view = use.buffer;
      const schedule::Footprint bytes = bytes_in_root(view);
      Root& root = roots_[view.allocation.root];
      root.begin = std::min(root.begin, bytes.begin);
      root.end = std::max(root.end, bytes.end());
      root.written |= use.access != Access::read;
    }
  }

  void index_uses() {
    for (std::size_t index = 0; index < uses_.size(); ++index) {
      const BufferView view = uses_[index].buffer;
      roots_[view.allocation.root].uses.insert(bytes_in_root(view), index);
    }
  }

  std::span<const Use> uses_;
  std::unordered_map<const Allocation*, Root> roots_;  // Filled when it is first needed.
  std::size_t next_use_ = 0;
  bool indexed_ = false;
};

thread_local RunningStep* running_step = nullptr;

}  // namespace

void with_step_mappings(std::span<const Use> uses, const std::function<void()>& body) {
  RunningStep step(uses);
  running_step = &step;
  std::exception_ptr error;
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  running_step = nullptr;
  step.write_back(error);
  if (error) std::rethrow_exception(error);
}

bool step_has_declared(const BufferView& view, Access access) {
  return running_step != nullptr && running_step->has_declared(view, access);
}

std::shared_ptr<void> map_step_copy(const AnyBuffer& view, Access access) {
  const std::shared_ptr<MappedCopy>& copy = running_step->copy_of(Internal::allocation(view));
  return {copy, copy->map(view, access)};
}

}  // namespace plait::detail
