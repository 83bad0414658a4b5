// A Program is a recording that its submissions share. The first change after one copies it.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/error.hpp"
#include "core/commands_state.hpp"
#include "core/dispatch.hpp"
#include "core/internal.hpp"
#include "core/operands.hpp"
#include "core/queue.hpp"
#include "core/transfers.hpp"

namespace plait {
namespace detail {
namespace {

using Replacement = std::pair<AnyBuffer, AnyBuffer>;

void check_replacement(const Replacement& replacement) {
  const Side from = replacement.first;
  const Side to = replacement.second;
  const auto describe = [](const Side& side) {
    return text("{} of {} with strides {}", to_string(side.layout.shape),
                element_name(side.layout.dtype, side.layout.element_bytes),
                to_string(side.layout.strides));
  };
  schedule::Strided old = strided(from.layout);
  old.first = to.layout.first_byte;
  if (from.layout.dtype != to.layout.dtype ||
      from.layout.element_bytes != to.layout.element_bytes ||
      !(from.layout.shape == to.layout.shape) || !(old == strided(to.layout))) {
    fail(Errc::invalid_argument, "rebind: {} is {}, but its replacement, {}, is {}",
         from.allocation.name(), describe(from), to.allocation.name(), describe(to));
  }
}

bool is_view_of(const Draft& draft, std::size_t operand, const Side& whole) {
  const Operand& own = draft.operands[operand];
  if (own.allocation != &whole.allocation) return false;
  if (own.bytes.empty() || whole.layout.count == 0) {
    const schedule::Footprint outer = cover(whole.layout).footprint;
    return own.bytes.begin >= outer.begin && own.bytes.end() <= outer.end();
  }
  schedule::Strided outer = strided(whole.layout);
  outer.first += static_cast<std::int64_t>(whole.allocation.origin);
  const schedule::Strided inner = draft.exact_bytes(operand);
  return outer == inner || contains(outer, inner);
}

}  // namespace

class ProgramState {
 public:
  ProgramState(const CommandsState& list, std::shared_ptr<Recording> recording)
      : device_(list.device),
        timeline_(list.timeline),
        recording_(std::move(recording)),
        plan_(device_->plans.plan_for(*recording_)) {
    become_user();
  }

  // In a forked child the mutex may be held by a thread that is gone.
  std::unique_lock<std::mutex> lock() {
    device_->check();
    return std::unique_lock(mutex_);
  }

  Order order() {
    static std::atomic<std::uint64_t> serial = 1;
    if (!plan_) {
      // Lets go of replaced buffers, and numbers the rest as a fresh recording would.
      if (std::exchange(has_leftovers_, false)) {
        recording_ = rewritten([](Draft&) {});
        become_user();
      }
      plan_ = device_->plans.plan_for(*recording_);
    }
    if (replay_ == 0) replay_ = serial.fetch_add(plan_->size() + 1);
    shared_ = true;
    return {recording_, plan_, timeline_, replay_};
  }

  const Recording& recording() const { return *recording_; }

  void rebind(std::span<const Replacement> replacements) {
    std::for_each(replacements.begin(), replacements.end(), check_replacement);
    std::vector<char> used(replacements.size());
    auto changed = rewritten([&](Draft& draft) {
      bool moved = false;
      for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
        const auto index = replacement_for(draft, operand, replacements);
        if (!index) continue;
        const Side to = replacements[*index].second;
        const std::int64_t shift =
            to.layout.first_byte - Side(replacements[*index].first).layout.first_byte;
        draft.relocate(operand, to.allocation, shift);
        check_operand(*recording_, draft, operand);
        used[*index] = 1;
        moved = true;
      }
      if (moved)
        draft.kernel != nullptr ? recheck_dispatch(*recording_, draft) : check_overlaps(draft);
    });
    for (std::size_t index = 0; index < used.size(); ++index) {
      if (used[index] != 0) continue;
      fail(Errc::invalid_argument,
           "rebind: the program uses no view of {}; was it replaced before?",
           Side(replacements[index].first).allocation.name());
    }
    recording_ = std::move(changed);
    become_user();
    plan_ = nullptr;
    replay_ = 0;
    shared_ = has_leftovers_ = false;
  }

  // `change` returns whether it may have changed what the command touches.
  template <class Change>
  void set(std::size_t command, const Change& change) {
    if (command >= recording_->size() || recording_->command(command).kernel == nullptr) {
      fail(Errc::invalid_argument, "set: command {} of the program's {} is no dispatch", command,
           recording_->size());
    }
    if (shared_) {
      auto copy = RecordingPool::take(*device_);
      copy->copy_from(*recording_);
      recording_ = std::move(copy);
      shared_ = false;
    }
    recording_->load(command, draft_);
    const bool touches_differ = change(*recording_, draft_);
    recording_->replace(command, draft_);
    replay_ = 0;
    if (!touches_differ) return;
    for (const Operand& operand : draft_.operands) used_.push_back(operand.allocation->share());
    plan_ = nullptr;
    has_leftovers_ = true;
  }

 private:
  // A buffer that a Program will read again is not unique().
  void become_user() {
    used_.clear();
    for (std::uint32_t slot = 0; slot < recording_->listing().spaces; ++slot) {
      used_.push_back(recording_->slot(slot).allocation->share());
    }
  }

  static std::optional<std::size_t> replacement_for(const Draft& draft, std::size_t operand,
                                                    std::span<const Replacement> replacements) {
    std::optional<std::size_t> found;
    for (std::size_t index = 0; index < replacements.size(); ++index) {
      if (!is_view_of(draft, operand, replacements[index].first)) continue;
      if (found && !draft.operands[operand].bytes.empty()) {
        fail(Errc::invalid_argument, "rebind: {} is a view of both replacement {} and {}",
             draft.name(operand), *found, index);
      }
      found = index;
    }
    return found;
  }

  template <class Change>
  std::shared_ptr<Recording> rewritten(const Change& change) const {
    auto result = RecordingPool::take(*device_);
    for (std::size_t command = 0; command < recording_->size(); ++command) {
      recording_->load(command, result->draft());
      change(result->draft());
      result->append(result->draft());
    }
    return result;
  }

  std::shared_ptr<DeviceState> device_;
  std::shared_ptr<Timeline> timeline_;
  std::mutex mutex_;
  std::shared_ptr<Recording> recording_;
  std::shared_ptr<const Plan> plan_;
  std::vector<AllocationHandle> used_;
  Draft draft_;
  std::uint64_t replay_ = 0;
  bool shared_ = false, has_leftovers_ = false;
};

Program make_program(const CommandsState& list, std::shared_ptr<Recording> recording) {
  return Internal::make<Program>(std::make_shared<ProgramState>(list, std::move(recording)));
}

}  // namespace detail

using namespace detail;

Submission Program::submit() {
  ProgramState& state = *Internal::state(*this, "program");
  auto lock = state.lock();
  Order order = state.order();
  lock.unlock();
  return Internal::make<Submission>(detail::submit(std::move(order)).work);
}

void Program::rebind(std::span<const std::pair<AnyBuffer, AnyBuffer>> replacements) {
  const auto lock = Internal::state(*this, "program")->lock();
  state_->rebind(replacements);
}

void Program::set(std::size_t command, std::string_view parameter, const Arg& argument) {
  const auto lock = Internal::state(*this, "program")->lock();
  state_->set(command, [&](const Recording& list, Draft& draft) {
    const auto& parameters = draft.variant->signature().parameters;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (parameters[index].name != parameter) continue;
      const bool is_buffer = parameters[index].access.has_value();
      redraft_argument(list, draft, index, view_of(argument));
      return is_buffer;
    }
    fail(Errc::invalid_argument, "set: {} has no parameter '{}'", draft.name(), parameter);
  });
}

void Program::set(std::size_t command, const Grid& grid) {
  const auto lock = Internal::state(*this, "program")->lock();
  state_->set(command, [&](const Recording& list, Draft& draft) {
    const auto was = std::pair(draft.op, draft.operands.size());
    redraft_grid(list, draft, grid);
    return Internal::counts(grid) || was != std::pair(draft.op, draft.operands.size());
  });
}

Schedule Program::schedule() const {
  const auto lock = Internal::state(*this, "program")->lock();
  return make_schedule(state_->recording());
}

}  // namespace plait
