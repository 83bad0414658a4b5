#include "core/loops/rounds.hpp"

#include <algorithm>
#include <cstring>

#include <plait/hal/loops.hpp>

namespace plait::detail {
namespace {

// A round is long enough to hide the host's part, and short enough that skipping it costs little.
constexpr std::size_t kRoundCommands = 96;
constexpr std::size_t kMostTurnsInRound = 16;
constexpr std::uint64_t kMostSkippableGroups = 32768;  // Threads loop over the rest of a transfer.

// The state starts with the three counts and the stretch that is due. After that each loop has a
// place for its turns, and each indirect grid one for its own counts.
constexpr std::uint64_t kPlaceBytes = 16;
constexpr std::uint64_t kCountsBytes = 12;

bool has_indirect_grid(const hal::Batch& batch, const hal::Command& command) {
  return command.op == hal::Op::dispatch && batch.header(command).indirect != 0;
}

// The counts of an indirect grid are the binding after those of the parameters.
std::size_t counts_binding(const hal::Command& command) {
  return static_cast<std::size_t>(std::ranges::count_if(
      command.kernel->signature().parameters,
      [](const Parameter& parameter) { return parameter.access.has_value(); }));
}

std::uint32_t first_stretch(std::uint32_t loop) { return 2 * loop + 1; }

std::uint32_t last_stretch(std::uint32_t loop, const hal::Graph& body) {
  std::uint32_t stretch = first_stretch(loop);
  for (const hal::Graph::Node& node : body.nodes) {
    if (body.body_of(node.command) != nullptr) stretch = RoundWriter::stretch_after(node.command);
  }
  return stretch;
}

}  // namespace

bool RoundKernels::exist_for(const hal::Traits& traits) {
  return traits.orders_batches && std::ranges::any_of(built_in_code(), [&](const auto& code) {
           return code.format == traits.target.format && code.arch.empty();
         });
}

const hal::Kernel& RoundKernels::get(BuiltIn which) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<hal::Kernel>& kernel = kernels_[which];
  if (!kernel) {
    kernel = device_.create_kernel(
        std::make_shared<hal::Artifact>(built_in_artifact(which, {traits().target.format})));
  }
  return *kernel;
}

std::size_t RoundWriter::state_bytes(const hal::Batch& batch) {
  std::size_t places = 1;
  batch.graph->for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch.commands[index];
    places += hal::is_loop(command.op) || has_indirect_grid(batch, command) ? 1 : 0;
  });
  return places * kPlaceBytes;
}

hal::Binding RoundWriter::counts() const { return {&state_, 0, kCountsBytes, Access::read}; }

hal::Binding RoundWriter::due() const {
  return {&state_, ConditionBlock::kDueAt, sizeof(std::uint32_t), Access::read};
}

hal::Binding RoundWriter::state_of(std::uint32_t command) {
  const auto place = places_.try_emplace(command, (places_.size() + 1) * kPlaceBytes).first;
  return {&state_, place->second, kCountsBytes, Access::read};
}

bool RoundWriter::can_skip(const hal::Graph& body) const {
  const auto kernels_reach = [&](const hal::Binding& binding) {
    return binding.memory->heap != hal::Heap::staging &&
           binding.bytes <= kernels_.traits().info.max_binding_bytes;
  };
  bool all = true;
  body.for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch_.commands[index];
    if (command.op == hal::Op::dispatch) {
      all &= command.kernel->artifact().generated &&
             command.kernel->signature().stage == Stage::compute;
    } else if (command.op == hal::Op::copy || command.op == hal::Op::fill) {
      all &= std::ranges::all_of(batch_.bindings(command), kernels_reach);
    } else {
      all &= hal::is_loop(command.op);
    }
  });
  return all;
}

// A loop around another leaves most of the room to that, which turns more often.
RoundWriter::Share RoundWriter::share_of(std::uint32_t loop, const hal::Graph& body,
                                         std::size_t room, bool outermost) const {
  std::size_t commands = 1;
  bool repeats_inside = false;
  body.for_each_command([&](std::uint32_t index) {
    commands += hal::is_loop(batch_.commands[index].op) ? 2 : 1;
    repeats_inside |= batch_.commands[index].op == hal::Op::repeat;
  });
  const std::size_t turns =
      std::min<std::size_t>(std::clamp<std::size_t>(room / commands, outermost ? 2 : 1,
                                                    repeats_inside ? 2 : kMostTurnsInRound),
                            hal::loop_of(batch_, batch_.commands[loop]).at_most);
  return {static_cast<std::uint32_t>(turns),
          room / std::max<std::size_t>(turns * body.bodies.size(), 1)};
}

bool RoundWriter::is_whole(std::uint32_t loop, const hal::Graph& body, std::size_t room,
                           bool outermost) const {
  const Share share = share_of(loop, body, room, outermost);
  return share.turns == hal::loop_of(batch_, batch_.commands[loop]).at_most &&
         std::ranges::all_of(body.bodies, [&](const hal::Graph::Body& inner) {
           return is_whole(inner.command, *inner.graph, share.inner_room, false);
         });
}

bool RoundWriter::needs_one_round(std::uint32_t loop, const hal::Graph& body) const {
  return is_whole(loop, body, kRoundCommands, true);
}

void RoundWriter::write_round(std::uint32_t loop, const hal::Graph& body, LevelBuilder& levels) {
  write_turns(loop, body, needs_one_round(loop, body) ? ConditionBlock::kAlways : 0, kRoundCommands,
              levels);
}

// `entry` is the stretch before the loop. Only an outermost loop has none.
void RoundWriter::write_turns(std::uint32_t loop, const hal::Graph& body, std::uint32_t entry,
                              std::size_t room, LevelBuilder& levels) {
  const bool only_round = entry == ConditionBlock::kAlways;
  const Share share = share_of(loop, body, room, only_round || entry == 0);
  ConditionBlock::Stretches stretches = {.entry = entry,
                                         .first = first_stretch(loop),
                                         .last = last_stretch(loop, body),
                                         .after = stretch_after(loop),
                                         .next = first_stretch(loop)};
  for (std::uint32_t turn = 0; turn < share.turns; ++turn) {
    levels.add_alone(store_, add_test(loop, stretches));
    if (only_round) stretches.entry = 0;
    std::uint32_t stretch = stretches.first;
    walk_levels(
        body, [&](const std::vector<std::uint32_t>& commands) { write_level(commands, levels); },
        [&](std::uint32_t inner, const hal::Graph& inner_body) {
          write_turns(inner, inner_body, std::exchange(stretch, stretch_after(inner)),
                      share.inner_room, levels);
        });
  }
  stretches.next = stretches.after;
  if (!only_round) levels.add_alone(store_, add_test(loop, stretches));
}

void RoundWriter::write_level(std::span<const std::uint32_t> commands, LevelBuilder& levels) {
  std::array<std::vector<std::uint32_t>, 3> steps;
  for (const std::uint32_t index : commands) {
    const Skippable& own = skippable(index);
    for (std::size_t step = 0; own.indirect && step < own.count_steps.size(); ++step) {
      steps[step].push_back(own.count_steps[step]);
    }
    steps.back().push_back(own.command);
  }
  for (const auto& level : steps) levels.add_level(store_, level);
}

const RoundWriter::Skippable& RoundWriter::skippable(std::uint32_t index) {
  const auto [found, is_new] = skippables_.try_emplace(index);
  Skippable& own = found->second;
  if (!is_new) return own;
  const hal::Command& command = batch_.commands[index];
  const auto bindings = batch_.bindings(command);
  if (command.op == hal::Op::copy) {
    own.command = add_transfer(batch_.transfer(command), {}, bindings[0], bindings[1]);
  } else if (command.op == hal::Op::fill) {
    const hal::Binding nothing = {bindings[0].memory, bindings[0].offset, 0, Access::read};
    own.command =
        add_transfer(batch_.transfer(command), batch_.pattern(command), nothing, bindings[0]);
  } else if (!has_indirect_grid(batch_, command)) {
    own.command = add_dispatch(index, counts());
  } else {
    // It gets counts of its own. They are zeroed, and then copied unless the copy is skipped.
    const hal::Binding& asked = bindings[counts_binding(command)];
    const hal::Binding given = state_of(index);
    const hal::Transfer copy = {.from = address(asked), .to = address(given), .run = given.bytes};
    own = {add_dispatch(index, given),
           {store_.add_fill(given, 0), add_transfer(copy, {}, asked, given)},
           true};
  }
  return own;
}

std::uint32_t RoundWriter::add_dispatch(std::uint32_t index, const hal::Binding& counts) {
  const hal::Command& command = batch_.commands[index];
  std::vector<std::byte> block(batch_.data(command), batch_.data(command) + command.data_bytes);
  const std::uint64_t indirect = address(counts);
  std::memcpy(&block[offsetof(hal::GridHeader, indirect)], &indirect, sizeof indirect);
  std::vector<hal::Binding> bindings(batch_.bindings(command).begin(),
                                     batch_.bindings(command).end());
  const auto place = bindings.begin() + static_cast<std::ptrdiff_t>(counts_binding(command));
  if (has_indirect_grid(batch_, command)) {
    *place = counts;
  } else {
    bindings.insert(place, counts);
  }
  return store_.add(command, block, bindings);
}

std::uint32_t RoundWriter::add_transfer(const hal::Transfer& transfer,
                                        std::span<const std::byte> pattern,
                                        const hal::Binding& from, const hal::Binding& to) {
  const bool in_words = hal::has_only_words(kernels_.traits().target.format);
  const TransferLaunch launch(
      transfer, pattern, in_words ? TransferLaunch::Cells::words : TransferLaunch::Cells::quads);
  const auto groups = static_cast<std::uint32_t>(std::min(launch.groups(), kMostSkippableGroups));
  TransferBlock block = launch.block(groups);
  block.header.indirect = address(counts());
  return store_.add({.kernel = &kernels_.get(BuiltIn::transfer),
                     .groups = {groups, 1, 1},
                     .op = hal::Op::dispatch},
                    std::as_bytes(std::span(&block, 1)),
                    std::array{from, as(to, Access::write), counts()});
}

std::uint32_t RoundWriter::add_test(std::uint32_t loop,
                                    const ConditionBlock::Stretches& stretches) {
  const hal::Command& command = batch_.commands[loop];
  const hal::Loop& own = hal::loop_of(batch_, command);
  const ConditionBlock block = {.condition = {own.condition},
                                .state = {state_.address},
                                .mask = own.mask,
                                .bytes = own.bytes,
                                .at_most = own.at_most,
                                .turns_at = static_cast<std::uint32_t>(state_of(loop).offset),
                                .stretches = stretches};
  return store_.add(
      {.kernel = &kernels_.get(BuiltIn::condition), .groups = {1, 1, 1}, .op = hal::Op::dispatch},
      std::as_bytes(std::span(&block, 1)),
      std::array{batch_.bindings(command)[0],
                 hal::Binding{&state_, 0, block.turns_at + kPlaceBytes, Access::write}});
}

}  // namespace plait::detail
