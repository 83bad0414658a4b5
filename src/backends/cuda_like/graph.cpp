#include "backends/cuda_like/graph.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cuda_like/graph_parts.hpp"
#include "backends/cuda_like/settled.hpp"
#include "base/hash.hpp"
#include "base/math.hpp"
#include "shader/checked.hpp"

namespace plait::cuda_like {
namespace {

const hal::Command* command_at(const Batch& batch, std::size_t node) {
  const std::uint32_t index = batch.graph->nodes[node].command;
  return index != hal::Graph::kJoin ? &batch.commands[index] : nullptr;
}

hal::ReportArgument report_at(const std::byte* place) {
  hal::ReportArgument report;
  std::memcpy(&report, place, sizeof report);
  return report;
}

hal::ReportArgument relayed(hal::ReportArgument report, Address relay,
                            std::uint32_t first_command) {
  report.address = relay;
  report.command -= first_command;
  return report;
}

}  // namespace

hal::Digest digest_arguments(const Batch& batch, NodeRange range, hal::Digest shape) {
  // Most blocks are small, and hashing them one by one would take several times as long.
  std::array<std::byte, 8192> gathered;
  std::size_t used = 0;
  const auto append = [&](const void* from, std::size_t bytes) {
    if (bytes > gathered.size() - used) {
      shape = digest_bytes({gathered.data(), std::exchange(used, 0)}, shape);
      shape = digest_bytes({static_cast<const std::byte*>(from), bytes}, shape);
    } else {
      std::copy_n(static_cast<const std::byte*>(from), bytes, gathered.data() + used);
      used += bytes;
    }
  };
  std::optional<std::uint32_t> first_command;
  for (std::uint32_t node = range.first; node < range.last; ++node) {
    if (command_at(batch, node) == nullptr) continue;
    for (const std::uint32_t index : batch.layers_of(batch.graph->nodes[node].command)) {
      const hal::Command& command = batch.commands[index];
      if (command.op == hal::Op::native) append(&command.native->id, sizeof command.native->id);
      const std::uint32_t report =
          command.op == hal::Op::dispatch ? command.kernel->signature().report : 0;
      append(batch.data(command), report != 0 ? report : command.data_bytes);
      if (report == 0) continue;
      const hal::ReportArgument own = report_at(batch.data(command) + report);
      if (!first_command) first_command = own.command;
      const hal::ReportArgument relative = relayed(own, 0, *first_command);
      append(&relative, sizeof relative);
    }
  }
  return digest_bytes({gathered.data(), used}, shape);
}

Graph::Graph(std::shared_ptr<Context> context, const Batch& batch, NodeRange range,
             const Functions& functions)
    : context_(std::move(context)),
      nodes_(range.size()),
      folded_(fold(*batch.graph, range, context_->platform.graph_lanes)),
      replay_(batch.replay),
      replay_first_(range.first) {
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    const hal::Command* command = command_at(batch, range.first + at);
    if (command == nullptr) continue;
    Node& node = nodes_[at];
    const auto layers = batch.layers_of(batch.graph->nodes[range.first + at].command);
    node.shape = LaunchShape::of(batch, layers);
    node.native = command->native;
    has_natives_ |= command->op == hal::Op::native;
    if (command->op == hal::Op::native) continue;
    node.function = functions.of(*command);
    node.data_offset = data_.size();
    // A fill gets room for the largest pattern, as a later patch may bring a longer one.
    const std::size_t spare = command->op == hal::Op::fill ? kLargestPattern : 0;
    data_.resize(data_.size() + round_up(layers.size() * command->data_bytes + spare, 16));
    if (command->op == hal::Op::dispatch) node.report = command->kernel->signature().report;
    if (node.report != 0 && !relay_) {
      relay_ = functions.relays->take(1);
      first_reporting_ = at;
    }
    take_data(node, batch, layers, relay_ ? first_report(batch, range).command : 0);
  }
  if (functions.stamps) place_stamps(functions);
  if (all_wait()) choose_prefetches(batch, range);
}

bool Graph::all_wait() const {
  return std::ranges::all_of(nodes_, [](const Node& node) {
    return node.function ? node.function->waits_at_entry : node.shape.op != hal::Op::native;
  });
}

// Only a node with one predecessor starts early.
void Graph::choose_prefetches(const Batch& batch, NodeRange range) {
  SettledReads settled(batch, range);
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    if (folded_.nodes[at].follows_one()) nodes_[at].settled = settled.of(range.first + at);
  }
}

hal::ReportArgument Graph::first_report(const Batch& batch, NodeRange range) const {
  const hal::Command& command = *command_at(batch, range.first + first_reporting_);
  return report_at(batch.data(command) + nodes_[first_reporting_].report);
}

bool Graph::take_data(Node& node, const Batch& batch, std::span<const std::uint32_t> layers,
                      std::uint32_t first_command) {
  bool differs = false;
  const auto take = [&](std::byte* to, const void* from, std::size_t bytes) {
    if (std::memcmp(to, from, bytes) == 0) return;
    std::memcpy(to, from, bytes);
    differs = true;
  };
  std::byte* own = &data_[node.data_offset];
  for (const std::uint32_t index : layers) {
    const hal::Command& command = batch.commands[index];
    const std::byte* data = batch.data(command);
    take(own, data, node.report != 0 ? node.report : command.data_bytes);
    if (node.report != 0) {
      const hal::ReportArgument report =
          relayed(report_at(data + node.report), address_in(relay_, 0), first_command);
      take(own + node.report, &report, sizeof report);
    }
    own += command.data_bytes;
  }
  return differs;
}

// The stream does the writing, since an earlier launch may still be reading the relay. A list that
// is repeated gets the same report each time, and then nothing is written.
void Graph::aim_relay(const hal::ReportArgument& first, NativeStream stream) {
  static_assert(offsetof(shader::Report, base) == offsetof(shader::Report, forward) + 8);
  const std::array wanted = {static_cast<std::uint32_t>(first.address),
                             static_cast<std::uint32_t>(first.address >> 32), first.command};
  std::array<WordWrite, 3> writes = {};
  std::size_t count = 0;
  for (std::size_t word = 0; word < wanted.size(); ++word) {
    if (aim_ && (*aim_)[word] == wanted[word]) continue;
    writes[count++] = {address_in(relay_, 0) + offsetof(shader::Report, forward) + 4 * word,
                       wanted[word]};
  }
  if (count == 0) return;
  aim_.reset();
  context_->write({writes.data(), count}, stream);
  aim_ = wanted;
}

void Graph::place_stamps(const Functions& functions) {
  stamper_ = functions.transfer;
  stamps_ = functions.stamps->take(nodes_.size());
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    ends_.push_back(2 * at + 1);
    if (nodes_[at].shape.op == hal::Op::none) continue;
    nodes_[at].stamp = address_in(stamps_, std::size_t{2} * at);
    const Folded::Node& folded = folded_.nodes[at];
    if (folded.previous != Folded::kNone && folded.wait_count == 0 &&
        !folded_.nodes[folded.previous].awaited) {
      ends_[folded.previous] = 2 * at;
    }
  }
}

Graph::~Graph() {
  const Context::Scope scope(*context_);
  destroy();
}

void Graph::destroy() noexcept {
  if (exec_ != nullptr) context_->destroy(std::exchange(exec_, nullptr));
  if (graph_ != nullptr) context_->destroy(std::exchange(graph_, nullptr));
}

void Graph::add_node(Node& node) {
  if (node.function) {
    Launch launch(*node.function, node.shape, &data_[node.data_offset], node.stamp);
    launch.prefetch(node.settled);
    node.handle = context_->add_kernel(graph_, launch.kernel());
  } else if (node.shape.op == hal::Op::native) {
    node.handle = context_->add_child(graph_, capture(context_, *node.native).get());
    node.native_id = node.native->id;
  } else {
    node.handle = context_->add_join(graph_);
  }
}

NativeNode Graph::add_stamp(std::size_t word) {
  return context_->add_kernel(graph_, Launch(*stamper_, address_in(stamps_, word)).kernel());
}

void Graph::instantiate() {
  destroy();
  graph_ = context_->create_graph();
  using Port = Edges::Port;
  Edges edges(all_wait());
  std::vector<Port> exits;
  exits.reserve(nodes_.size());
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    Node& node = nodes_[at];
    add_node(node);
    const Port own = {node.handle, node.function && node.function->waits_at_entry};
    Port entry = own;
    exits.push_back(own);
    if (node.stamp != 0 && !(node.function && node.function->stamps(node.shape.layers))) {
      entry = {add_stamp(2 * at), stamper_->waits_at_entry};
      edges.link(entry, own, true);
    }
    if (node.stamp != 0 && ends_[at] == 2 * at + 1) {
      exits[at] = {add_stamp(ends_[at]), stamper_->waits_at_entry};
      edges.link(own, exits[at], true);
    }
    const Folded::Node& folded = folded_.nodes[at];
    const bool single = folded.follows_one();
    if (folded.previous != Folded::kNone) edges.link(exits[folded.previous], entry, single);
    for (const std::uint32_t before : folded_.waits_of(folded))
      edges.link(exits[before], entry, single);
  }
  edges.add_to(*context_, graph_);
  exec_ = context_->instantiate(graph_);
}

bool Graph::resembles(const Batch& batch, NodeRange range) const {
  const hal::Command* command = command_at(batch, range.first);
  const Node& node = nodes_[0];
  return node.function && std::memcmp(data_.data(), batch.data(*command),
                                      node.report != 0 ? node.report : command->data_bytes) == 0;
}

void Graph::patch(const Batch& batch, NodeRange range) {
  const std::uint32_t base = relay_ ? first_report(batch, range).command : 0;
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    Node& node = nodes_[at];
    const hal::Command* command = command_at(batch, range.first + at);
    if (node.function) {
      const auto layers = batch.layers_of(batch.graph->nodes[range.first + at].command);
      if (!take_data(node, batch, layers, base)) continue;
      node.shape = LaunchShape::of(batch, layers);
      if (exec_ == nullptr) continue;
      Launch launch(*node.function, node.shape, &data_[node.data_offset], node.stamp);
      launch.prefetch(node.settled);
      try {
        if (!context_->patch(exec_, node.handle, launch.kernel())) destroy();
      } catch (...) {
        destroy();  // It no longer has what data_ says.
        throw;
      }
    } else if (command != nullptr) {
      node.native = command->native;
      if (node.native_id == command->native->id || exec_ == nullptr) continue;
      // The function may now enqueue a different structure. Then the graph has to be built again.
      const OwnedGraph again = capture(context_, *command->native);
      if (!context_->patch(exec_, node.handle, again.get())) destroy();
      node.native_id = command->native->id;
    }
  }
}

void Graph::launch(const Batch& batch, NodeRange range, NativeStream stream,
                   BatchStamps* batch_stamps) {
  if (batch.replay == 0 || batch.replay != replay_ || range.first != replay_first_ ||
      exec_ == nullptr) {
    replay_ = 0;
    patch(batch, range);
    if (exec_ == nullptr) instantiate();
    replay_ = batch.replay;
    replay_first_ = range.first;
  }
  if (relay_) aim_relay(first_report(batch, range), stream);
  context_->launch(exec_, stream);
  if (batch_stamps != nullptr) batch_stamps->collect(stamps_, ends_, range, *stamper_, stream);
}

}  // namespace plait::cuda_like
