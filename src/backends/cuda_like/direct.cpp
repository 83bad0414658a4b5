#include "backends/cuda_like/direct.hpp"

#include <algorithm>

#include "backends/cuda_like/segments.hpp"
#include "backends/cuda_like/settled.hpp"
#include "base/error.hpp"

namespace plait::cuda_like {
namespace {

void launch_in_pieces(const Function& function, const hal::Batch& batch,
                      const hal::Command& command, NativeStream stream) {
  std::vector<std::byte> block(batch.data(command), batch.data(command) + command.data_bytes);
  for_each_piece(
      command.groups, most_groups(*command.kernel), [&](GroupCounts first, GroupCounts count) {
        set_first_group(block.data(), first);
        Launch(function, {hal::Op::dispatch, count}, block.data()).enqueue(stream, false);
      });
}

// Launches one node. `after_kernel` says that the last thing on the stream is a kernel that waits
// at its entry. Returns whether that is true afterwards.
bool launch_node(const Batch& batch, std::uint32_t node, const Functions& functions,
                 SettledReads& settled, NativeStream stream, bool after_kernel, Address stamp = 0) {
  const std::uint32_t index = batch.graph->nodes[node].command;
  if (index == hal::Graph::kJoin) return false;
  const hal::Command& command = batch.commands[index];
  const Route route = route_of(batch, command);
  if (route == Route::kernel) {
    const Function& function = *functions.of(command);
    const bool early = after_kernel && function.waits_at_entry;
    Launch launch(function, batch, batch.layers_of(index), stamp);
    if (early) launch.prefetch(settled.of(node));
    launch.enqueue(stream, early);
    return function.waits_at_entry;
  }
  if (command.op == hal::Op::native) {
    enqueue_native(*command.native, stream);
  } else if (hal::is_loop(command.op)) {
    functions.loops->launch(batch, index, functions, stream);
  } else if (command.op == hal::Op::dispatch) {
    launch_in_pieces(*functions.of(command), batch, command, stream);
  } else {
    const hal::Transfer& copy = batch.transfer(command);
    functions.transfer->context().copy(copy.to, copy.from, copy.run, stream);
  }
  return false;
}

// As launch_node, with timestamps. The end gets a stamp of its own, because the host may pause
// before it launches the next command.
bool launch_timed(const Batch& batch, std::uint32_t node, const Functions& functions,
                  SettledReads& settled, NativeStream stream, bool after_kernel,
                  const BatchStamps& batch_stamps) {
  const std::uint32_t index = batch.graph->nodes[node].command;
  if (index == hal::Graph::kJoin) return false;
  const hal::Command& command = batch.commands[index];
  const Function& stamper = *functions.transfer;
  const auto stamp = [&](Address address) {
    Launch(stamper, address).enqueue(stream, after_kernel && stamper.waits_at_entry);
    return stamper.waits_at_entry;
  };
  if (route_of(batch, command) != Route::kernel ||
      !functions.of(command)->stamps(batch.layers_of(index).size())) {
    after_kernel = stamp(batch_stamps.start_of(node));
  }
  after_kernel = launch_node(batch, node, functions, settled, stream, after_kernel,
                             batch_stamps.start_of(node));
  return stamp(batch_stamps.end_of(node));
}

// Each direction of the bus gets a lane, so that neither waits behind kernels.
Folded choose_lanes(const Batch& batch, NodeRange range, std::uint32_t width) {
  std::vector<std::uint8_t> pinned(range.size());
  std::size_t launches_saved = 0;
  for (std::uint32_t node = range.first; node < range.last; ++node) {
    const std::uint32_t index = batch.graph->nodes[node].command;
    if (index == hal::Graph::kJoin) continue;
    launches_saved += batch.layers_of(index).size() - 1;
    if (batch.commands[index].op != hal::Op::copy) continue;
    const Route route = route_of(batch, batch.commands[index]);
    pinned[node - range.first] = route == Route::upload ? 1 : route == Route::download ? 2 : 0;
  }
  // Crossing between streams costs the host about as much as a launch.
  Folded folded = fold(*batch.graph, range, width, pinned);
  return folded.waits.size() <= 16 + range.size() / 16 + launches_saved
             ? folded
             : fold(*batch.graph, range, 1, pinned);
}

}  // namespace

void enqueue_native(const hal::NativeCall& call, NativeStream stream) {
  try {
    call.enqueue(stream);
  } catch (...) {
    throw current_error("a native command");
  }
}

void launch_in_order(const Batch& batch, const Functions& functions, NativeStream stream) {
  const auto count = static_cast<std::uint32_t>(batch.graph->nodes.size());
  SettledReads settled(batch, {0, count});
  for (std::uint32_t node = 0; node < count; ++node) {
    launch_node(batch, node, functions, settled, stream, false);
  }
}

void launch_directly(const Batch& batch, NodeRange range, const Functions& functions,
                     StreamSet& streams, const BatchStamps* batch_stamps) {
  SettledReads settled(batch, range);
  const auto launch = [&](std::uint32_t node, NativeStream stream, bool early) {
    return batch_stamps != nullptr
               ? launch_timed(batch, node, functions, settled, stream, early, *batch_stamps)
               : launch_node(batch, node, functions, settled, stream, early);
  };
  if (range.size() == 1) {
    launch(range.first, streams.stream(), false);
    return;
  }
  const Context& context = functions.transfer->context();
  const auto record = [&](NativeEvent event, NativeStream stream) {
    context.record(event, stream);
    return event;
  };
  const Folded folded = choose_lanes(batch, range, context.platform.direct_lanes);
  const auto forks = [](const Folded::Node& node) {
    return node.lane != 0 && node.previous == Folded::kNone && node.wait_count == 0;
  };
  if (std::any_of(folded.nodes.begin(), folded.nodes.end(), forks))
    record(streams.event(0), streams.stream());

  struct Lane {
    bool open = false;  // No other lane waits for this lane's last node, so the main stream must.
    bool after_kernel = false;
  };
  std::vector<Lane> lanes(context.platform.direct_lanes + 2);
  std::vector<NativeEvent> events(folded.waits.empty() ? 0 : range.size());
  std::size_t events_used = 1;
  for (std::uint32_t at = 0; at < range.size(); ++at) {
    const Folded::Node& node = folded.nodes[at];
    NativeStream stream = streams.lane(node.lane);
    Lane& lane = lanes[node.lane];
    if (forks(node)) context.follow(stream, streams.event(0));
    for (const std::uint32_t before : folded.waits_of(node)) context.follow(stream, events[before]);
    const bool early = lane.after_kernel && node.wait_count == 0;
    lane.after_kernel = launch(range.first + at, stream, early) && !node.awaited;
    lane.open = !node.awaited;
    if (node.awaited) events[at] = record(streams.event(events_used++), stream);
  }
  for (std::size_t lane = 1; lane < lanes.size(); ++lane) {
    if (lanes[lane].open)
      context.follow(streams.stream(), record(streams.event(0), streams.lane(lane)));
  }
}

}  // namespace plait::cuda_like
