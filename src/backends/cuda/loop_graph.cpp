#include "backends/cuda/loop_graph.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include <plait/hal/loops.hpp>

#include "backends/cuda_like/segments.hpp"
#include "base/hash.hpp"

namespace plait::cuda {
namespace {

using cuda_like::Edges;
using cuda_like::Folded;
using cuda_like::TransferDispatch;

// The counts, the stretch that is due and the turns so far, in a multiple of what a pool hands out.
constexpr std::size_t kLoopStateBytes = 32;
constexpr std::uint32_t kTurnsAt = 16;

// A loop has two stretches here: its body, and what comes after it.
ConditionBlock test_of(const hal::Loop& loop, Address state, bool first) {
  constexpr std::uint32_t kBody = 1, kAfter = 2;
  return {.condition = {loop.condition},
          .state = {state},
          .mask = loop.mask,
          .bytes = loop.bytes,
          .at_most = loop.at_most,
          .turns_at = kTurnsAt,
          .stretches = {first ? ConditionBlock::kAlways : 0, kBody, kBody, kAfter, kBody}};
}

std::uint64_t report_address(const hal::Batch& batch) {
  return batch.report.memory != nullptr ? batch.report.memory->address + batch.report.offset : 0;
}

// The loop, and all the commands in it.
std::vector<std::uint32_t> commands_of(const Batch& batch, std::uint32_t loop) {
  std::vector<std::uint32_t> commands = {loop};
  batch.graph->body_of(loop)->for_each_command(
      [&](std::uint32_t command) { commands.push_back(command); });
  return commands;
}

// A skipped kernel still starts all its groups, so only a body with few gets several turns.
std::uint32_t turns_in_body(const Batch& batch, std::uint32_t loop, const hal::Graph& body) {
  constexpr std::uint32_t kMostTurns = 8;
  constexpr std::uint32_t kMostKernels = 48;
  constexpr std::uint64_t kMostGroupsInTurn = 4096;
  std::uint32_t kernels = 1;
  std::uint64_t groups = 0;
  bool skippable = true;
  body.for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch.commands[index];
    LaunchShape shape = LaunchShape::of(batch, batch.layers_of(index));
    if (command.op == hal::Op::dispatch) {
      for (const std::uint32_t layer : batch.layers_of(index)) {
        skippable &= command.kernel->artifact().generated &&
                     batch.header(batch.commands[layer]).indirect == 0;
      }
    } else if (command.op == hal::Op::copy || command.op == hal::Op::fill) {
      shape.groups = TransferDispatch::of(command.op, batch.data(command)).groups;
    } else {
      skippable = false;
    }
    const auto [x, y, z] = shape.groups;
    groups += std::min(std::uint64_t{x} * y * z * shape.layers, kMostGroupsInTurn + 1);
    ++kernels;
  });
  if (!skippable || groups > kMostGroupsInTurn) return 1;
  const std::uint32_t at_most = hal::loop_of(batch, batch.commands[loop]).at_most;
  return std::clamp(std::min(kMostKernels / kernels, at_most), 1U, kMostTurns);
}

void add_key_words(const Batch& batch, std::uint32_t loop, const hal::Graph& body,
                   std::vector<std::uint64_t>& words) {
  words.insert(words.end(), {static_cast<std::uint64_t>(batch.commands[loop].op),
                             turns_in_body(batch, loop, body), body.nodes.size()});
  for (const hal::Graph::Node& node : body.nodes) {
    words.push_back(node.edge_count);
    if (node.command == hal::Graph::kJoin) {
      words.push_back(0);
      continue;
    }
    const hal::Command& command = batch.commands[node.command];
    const std::uint64_t id = command.kernel != nullptr   ? command.kernel->id()
                             : command.native != nullptr ? command.native->id
                                                         : 0;
    words.insert(words.end(), {id << 8 | static_cast<std::uint64_t>(command.op),
                               batch.layers_of(node.command).size()});
  }
  words.insert(words.end(), body.edges.begin(), body.edges.end());
  for (const auto& [inner, graph] : body.bodies) {
    words.push_back(std::ranges::find(body.nodes, inner, &hal::Graph::Node::command) -
                    body.nodes.begin());
    add_key_words(batch, inner, *graph, words);
  }
}

}  // namespace

template <class Use>
void LoopGraph::with_launch(const Node& node, const Use& use) {
  cuda_like::Launch launch(*node.function, node.shape, node.data.data());
  // What follows is the driver's own, and does not wait at its entry.
  if (node.tells) launch.release_only_by_ending(*node.function);
  use(launch.kernel());
}

class LoopGraph::Builder {
 public:
  Builder(LoopGraph& out, const Batch& batch, std::uint32_t loop, const Functions& functions,
          std::shared_ptr<const Function> condition)
      : out_(out),
        context_(*out.context_),
        batch_(batch),
        functions_(functions),
        condition_(std::move(condition)) {
    std::size_t loops = 0;
    for (const std::uint32_t index : commands_of(batch, loop)) {
      const hal::Command& command = batch.commands[index];
      positions_.emplace(index, positions_.size());
      loops += hal::is_loop(command.op) ? 1 : 0;
      all_wait_ &= hal::is_loop(command.op) ||
                   (command.op != hal::Op::native && functions.of(command)->waits_at_entry);
    }
    out.states_ = functions.relays->take(loops * kLoopStateBytes / cuda_like::kStampBytesOfNode);
    next_state_ = cuda_like::address_in(out.states_, 0);
  }

  struct Ports {
    Edges::Port entry, exit;
  };

  Ports add_loop(NativeGraph graph, std::uint32_t loop, const hal::Graph& body) {
    Node test = {condition_, positions_.at(loop), next_state_, true};
    next_state_ += kLoopStateBytes;
    CUcontext context = context_.handle();
    check(driver().cuGraphConditionalHandleCreate(&test.tells.emplace(), raw(graph), context, 0,
                                                  CU_GRAPH_COND_ASSIGN_DEFAULT),
          "building a loop");
    const Edges::Port entry = add_kernel(graph, test, loop);

    CUgraphNodeParams params;
    std::memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    params.conditional.handle = *test.tells;
    params.conditional.type = batch_.commands[loop].op == hal::Op::repeat ? CU_GRAPH_COND_TYPE_WHILE
                                                                          : CU_GRAPH_COND_TYPE_IF;
    params.conditional.size = 1;
    params.conditional.ctx = context;
    CUgraphNode before = raw(entry.handle);
    CUgraphNode conditional = nullptr;
    check(driver().cuGraphAddNode(&conditional, raw(graph), &before, nullptr, 1, &params),
          "building a loop");
    test.first = false;
    fill_body(reinterpret_cast<NativeGraph>(params.conditional.phGraph_out[0]), loop, body, test);
    return {entry, {reinterpret_cast<NativeNode>(conditional), false}};
  }

 private:
  void fill_body(NativeGraph graph, std::uint32_t loop, const hal::Graph& body, Node test) {
    // A conditional node does not wait at its entry, so it rules out early launches beside it.
    Edges edges(all_wait_ && body.bodies.empty());
    const Folded folded = cuda_like::fold(body, {0, static_cast<std::uint32_t>(body.nodes.size())},
                                          context_.platform.graph_lanes);
    std::optional<Edges::Port> before;
    const std::uint32_t turns = turns_in_body(batch_, loop, body);
    const CUgraphConditionalHandle conditional = *std::exchange(test.tells, std::nullopt);
    for (std::uint32_t turn = 0; turn < turns; ++turn) {
      const auto ends = add_turn(graph, body, folded, turn != 0 ? test.state : 0, before, edges);
      // The last test starts only once the turn has ended, so the body ends with no early launch.
      // For that a `when` has one too.
      const bool last = turn + 1 == turns;
      if (last) test.tells = conditional;
      before = add_kernel(graph, test, loop);
      for (const Edges::Port& end : ends) edges.link(end, *before, ends.size() == 1 && !last);
    }
    edges.add_to(context_, graph);
  }

  // Returns the nodes that nothing in the turn follows.
  std::vector<Edges::Port> add_turn(NativeGraph graph, const hal::Graph& body, const Folded& folded,
                                    Address counts, const std::optional<Edges::Port>& before,
                                    Edges& edges) {
    std::vector<Edges::Port> exits;
    std::vector<bool> followed(body.nodes.size());
    for (std::size_t at = 0; at < body.nodes.size(); ++at) {
      const Ports own = add_command(graph, body, body.nodes[at].command, counts);
      exits.push_back(own.exit);
      const Folded::Node& node = folded.nodes[at];
      std::vector<std::uint32_t> earlier(folded.waits_of(node).begin(),
                                         folded.waits_of(node).end());
      if (node.previous != Folded::kNone) earlier.push_back(node.previous);
      for (const std::uint32_t each : earlier) {
        edges.link(exits[each], own.entry, earlier.size() == 1);
        followed[each] = true;
      }
      if (earlier.empty() && before) edges.link(*before, own.entry, true);
    }
    std::vector<Edges::Port> ends;
    for (std::size_t at = 0; at < exits.size(); ++at) {
      if (!followed[at]) ends.push_back(exits[at]);
    }
    return ends;
  }

  Ports add_command(NativeGraph graph, const hal::Graph& body, std::uint32_t index,
                    Address counts) {
    Edges::Port port = {nullptr, false};
    if (index == hal::Graph::kJoin) {
      port.handle = context_.add_join(graph);
    } else if (const hal::Graph* inner = body.body_of(index)) {
      return add_loop(graph, index, *inner);
    } else if (const hal::Command& command = batch_.commands[index]; command.native != nullptr) {
      port.handle =
          context_.add_child(graph, cuda_like::capture(out_.context_, *command.native).get());
    } else {
      port = add_kernel(graph, {functions_.of(command), positions_.at(index), counts}, index);
    }
    return {port, port};
  }

  Edges::Port add_kernel(NativeGraph graph, const Node& like, std::uint32_t index) {
    Node& node = out_.nodes_.emplace_back(like);
    node.shape = write_data(node, batch_, index, node.data);
    with_launch(node, [&](const KernelLaunch& kernel) {
      node.handle = context_.add_kernel(graph, kernel);
    });
    return {node.handle, node.function->waits_at_entry};
  }

  LoopGraph& out_;
  const Context& context_;
  const Batch& batch_;
  const Functions& functions_;
  std::shared_ptr<const Function> condition_;
  std::map<std::uint32_t, std::size_t> positions_;
  bool all_wait_ = true;
  Address next_state_ = 0;
};

bool LoopGraph::can_hold(const hal::Batch& batch, const hal::Graph& body) {
  bool all = true;
  body.for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch.commands[index];
    if (command.op == hal::Op::dispatch)
      all &= fits_in_one_piece(command.groups, cuda_like::kMostGroups);
    if (command.op == hal::Op::native) all &= command.native->capturable;
  });
  return all;
}

hal::Digest LoopGraph::key_of(const Batch& batch, std::uint32_t loop) {
  std::vector<std::uint64_t> words;
  add_key_words(batch, loop, *batch.graph->body_of(loop), words);
  return digest_of(words);
}

LoopGraph::LoopGraph(std::shared_ptr<Context> context, const Batch& batch, std::uint32_t loop,
                     const Functions& functions, std::shared_ptr<const Function> condition)
    : context_(std::move(context)),
      replay_(batch.replay),
      replay_loop_(loop),
      report_(report_address(batch)) {
  graph_ = {context_->create_graph(), {context_.get()}};
  Builder(*this, batch, loop, functions, std::move(condition))
      .add_loop(graph_.get(), loop, *batch.graph->body_of(loop));
  exec_.reset(context_->instantiate(graph_.get()));
  ended_ = context_->take_event();
}

LoopGraph::~LoopGraph() {
  const Context::Scope scope(*context_);
  driver().cuEventSynchronize(raw(ended_));
  context_->give_back(ended_);
  exec_ = nullptr;
  graph_ = nullptr;
}

LaunchShape LoopGraph::write_data(const Node& node, const Batch& batch, std::uint32_t command,
                                  std::vector<std::byte>& data) {
  data.clear();
  const auto append = [&](std::span<const std::byte> block, Address counts) {
    const std::size_t at = data.size();
    data.resize(at + block.size());
    std::memcpy(&data[at], block.data(), block.size());
    if (counts == 0) return;
    std::memcpy(&data[at + offsetof(hal::GridHeader, indirect)], &counts, sizeof counts);
  };
  const hal::Command& first = batch.commands[command];
  if (hal::is_loop(first.op)) {
    ConditionBlock test = test_of(hal::loop_of(batch, first), node.state, node.first);
    if (node.tells) test.node = *node.tells + 1;
    append(std::as_bytes(std::span(&test, 1)), 0);
    return {hal::Op::dispatch, {1, 1, 1}};
  }
  if (first.op != hal::Op::dispatch) {
    const TransferDispatch transfer = TransferDispatch::of(first.op, batch.data(first));
    append(std::as_bytes(std::span(&transfer.block, 1)), node.state);
    return {hal::Op::dispatch, transfer.groups};
  }
  const auto layers = batch.layers_of(command);
  for (const std::uint32_t layer : layers) {
    append({batch.data(batch.commands[layer]), first.data_bytes}, node.state);
  }
  return LaunchShape::of(batch, layers);
}

void LoopGraph::patch(const Batch& batch, std::uint32_t loop) {
  const std::vector<std::uint32_t> commands = commands_of(batch, loop);
  std::vector<std::byte> data;
  for (Node& node : nodes_) {
    node.shape = write_data(node, batch, commands[node.position], data);
    if (data == node.data) continue;
    node.data.swap(data);
    try {
      with_launch(node, [&](const KernelLaunch& kernel) {
        context_->patch(exec_.get(), node.handle, kernel);
      });
    } catch (...) {
      node.data.clear();  // So that the next patch tries again.
      throw;
    }
  }
}

bool LoopGraph::is_busy_beside(NativeStream stream) const {
  return stream != stream_ && driver().cuEventQuery(raw(ended_)) == CUDA_ERROR_NOT_READY;
}

void LoopGraph::launch(const Batch& batch, std::uint32_t loop, NativeStream stream) {
  if (batch.replay == 0 || batch.replay != replay_ || loop != replay_loop_ ||
      report_address(batch) != report_) {
    replay_ = 0;
    patch(batch, loop);
    replay_ = batch.replay;
    replay_loop_ = loop;
    report_ = report_address(batch);
  }
  context_->launch(exec_.get(), stream);
  context_->record(ended_, stream);
  stream_ = stream;
}

}  // namespace plait::cuda
