// Loops for a GPU that has none. A round is a straight run of several turns, whose commands all
// take their group counts from one place. Between the turns a small kernel tests the condition and
// sets those counts, to zero if what follows is to be skipped. The host submits rounds until the
// loop has ended, so it never sees a single turn.
//
// The commands between two tests are a stretch, and the device keeps the number of the stretch that
// is due. If an inner loop needs more turns than the round has, all else is skipped until its next
// copy comes by. So loops of any depth and length run in rounds of one size.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include <plait/hal/device.hpp>

#include "backends/common/built_ins.hpp"
#include "core/checked/command_store.hpp"
#include "core/loops/levels.hpp"

namespace plait::detail {

/// The kernels that rounds take, each loaded when it is first needed. Thread-safe.
class RoundKernels {
 public:
  static bool exist_for(const hal::Traits& traits);

  explicit RoundKernels(hal::Device& device) : device_(device) {}
  const hal::Kernel& get(BuiltIn which);
  const hal::Traits& traits() const { return device_.traits(); }

 private:
  hal::Device& device_;
  std::mutex mutex_;
  std::map<BuiltIn, std::unique_ptr<hal::Kernel>> kernels_;
};

/// Writes the rounds of one batch's loops. They share their state, so they must not overlap.
class RoundWriter {
 public:
  /// How much memory the state needs.
  static std::size_t state_bytes(const hal::Batch& batch);
  /// The stretch that is due once the loop has ended.
  static std::uint32_t stretch_after(std::uint32_t loop) { return 2 * loop + 2; }

  RoundWriter(const hal::Batch& batch, RoundKernels& kernels, hal::Memory& state,
              CommandStore& store)
      : batch_(batch), kernels_(kernels), state_(state), store_(store) {}

  /// Whether the device can skip every command of the body.
  bool can_skip(const hal::Graph& body) const;
  /// Whether one round has all the turns that the loop and those in it may take.
  bool needs_one_round(std::uint32_t loop, const hal::Graph& body) const;
  /// Unless the loop needs only one round, due() must be zeroed before its first.
  void write_round(std::uint32_t loop, const hal::Graph& body, LevelBuilder& levels);
  /// The word that has the number of the stretch that is due.
  hal::Binding due() const;

 private:
  struct Share {
    std::uint32_t turns;
    std::size_t inner_room;  // The commands that each loop in the body may take in one turn.
  };
  struct Skippable {
    std::uint32_t command;
    std::array<std::uint32_t, 2> count_steps = {};  // Of an indirect grid: a fill, then a copy.
    bool indirect = false;
  };

  Share share_of(std::uint32_t loop, const hal::Graph& body, std::size_t room,
                 bool outermost) const;
  bool is_whole(std::uint32_t loop, const hal::Graph& body, std::size_t room, bool outermost) const;
  void write_turns(std::uint32_t loop, const hal::Graph& body, std::uint32_t entry,
                   std::size_t room, LevelBuilder& levels);
  void write_level(std::span<const std::uint32_t> commands, LevelBuilder& levels);
  const Skippable& skippable(std::uint32_t index);
  std::uint32_t add_dispatch(std::uint32_t index, const hal::Binding& counts);
  std::uint32_t add_transfer(const hal::Transfer& transfer, std::span<const std::byte> pattern,
                             const hal::Binding& from, const hal::Binding& to);
  std::uint32_t add_test(std::uint32_t loop, const ConditionBlock::Stretches& stretches);
  hal::Binding counts() const;
  hal::Binding state_of(std::uint32_t command);

  const hal::Batch& batch_;
  RoundKernels& kernels_;
  hal::Memory& state_;
  CommandStore& store_;
  std::map<std::uint32_t, Skippable> skippables_;
  std::map<std::uint32_t, std::uint64_t> places_;  // In the state, by command.
};

}  // namespace plait::detail
