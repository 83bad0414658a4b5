#include "backends/cuda/loop_graph.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include <plait/hal/loops.hpp>

#include "backends/cuda/memory.hpp"
#include "backends/cuda/segments.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/math.hpp"
#include "embedded/condition_ptx.hpp"

namespace plait::cuda {
namespace {

constexpr std::uint32_t kBodyWidth = 64;
constexpr std::size_t kLoopStateBytes = 16;  // Three group counts, and the turns so far.

/// The parameter of condition.ptx.
struct ConditionJob {
  std::uint64_t condition, mask, state, handle;
  std::uint32_t bytes, at_most, first, sets;
};
static_assert(sizeof(ConditionJob) == 48);

// The loop, and all the commands in it.
std::vector<std::uint32_t> commands_of(const hal::Batch& batch, std::uint32_t loop) {
  std::vector<std::uint32_t> commands = {loop};
  batch.graph->body_of(loop)->for_each_command(
      [&](std::uint32_t command) { commands.push_back(command); });
  return commands;
}

// A skipped kernel still starts all its groups, so only a body with few gets several turns.
std::uint32_t turns_in_body(const hal::Batch& batch, std::uint32_t loop, const hal::Graph& body) {
  constexpr std::uint32_t kMostTurns = 8;
  constexpr std::uint32_t kMostKernels = 48;
  constexpr std::uint64_t kMostGroupsInTurn = 4096;
  std::uint32_t kernels = 1;
  std::uint64_t groups = 0;
  bool skippable = true;
  body.for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch.commands[index];
    std::uint64_t own = 0;
    if (command.op == hal::Op::dispatch) {
      skippable &= command.kernel->artifact().generated && batch.header(command).indirect == 0;
      own = std::uint64_t{command.groups[0]} * command.groups[1] * command.groups[2];
    } else {
      skippable = false;
    }
    groups += std::min(own, kMostGroupsInTurn + 1);
    ++kernels;
  });
  if (!skippable || groups > kMostGroupsInTurn) return 1;
  const std::uint32_t at_most = hal::loop_of(batch, batch.commands[loop]).at_most;
  return std::clamp(std::min(kMostKernels / kernels, at_most), 1U, kMostTurns);
}

void add_key_words(const hal::Batch& batch, std::uint32_t loop, const hal::Graph& body,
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
    words.push_back(id << 8 | static_cast<std::uint64_t>(command.op));
  }
  words.insert(words.end(), body.edges.begin(), body.edges.end());
  for (const auto& [inner, graph] : body.bodies) {
    words.push_back(std::ranges::find(body.nodes, inner, &hal::Graph::Node::command) -
                    body.nodes.begin());
    add_key_words(batch, inner, *graph, words);
  }
}

}  // namespace

std::shared_ptr<const Function> load_condition_kernel(std::shared_ptr<Context> context,
                                                      EarlyLaunch early) {
  const int generation = early == EarlyLaunch::on ? 90 : 75;
  std::string ptx = text(".version 7.8\n.target sm_{}\n.address_size 64\n{}", generation,
                         embedded::condition_ptx());
  const std::string_view placeholder = "@WAIT@";
  ptx.replace(
      ptx.find(placeholder), placeholder.size(),
      early == EarlyLaunch::on ? "griddepcontrol.wait; griddepcontrol.launch_dependents;" : "");
  const auto code = std::as_bytes(std::span(ptx.c_str(), ptx.size() + 1));
  const hal::Artifact artifact = {.target = {hal::Format::cuda, text("compute_{}", generation)},
                                  .name = "built-in condition",
                                  .entry = "plait_condition",
                                  .code = {code.begin(), code.end()}};
  return std::make_shared<const Function>(std::move(context), artifact, early);
}

class LoopGraph::Builder {
 public:
  Builder(LoopGraph& out, const hal::Batch& batch, std::uint32_t loop, const Functions& functions,
          std::shared_ptr<const Function> condition)
      : out_(out), batch_(batch), functions_(functions), condition_(std::move(condition)) {
    std::size_t loops = 0;
    for (const std::uint32_t index : commands_of(batch, loop)) {
      const hal::Command& command = batch.commands[index];
      positions_.emplace(index, positions_.size());
      loops += hal::is_loop(command.op) ? 1 : 0;
      all_wait_ &= hal::is_loop(command.op) ||
                   (command.op != hal::Op::native && functions.of(command)->waits_at_entry);
    }
    out.states_ = allocate(out.context_, hal::Heap::device, round_up(loops * kLoopStateBytes, 256));
    if (!out.states_) fail(Errc::out_of_memory, "there is no memory left for the state of a loop");
    next_state_ = out.states_->address;
  }

  struct Ports {
    Edges::Port entry, exit;
  };

  Ports add_loop(CUgraph graph, std::uint32_t loop, const hal::Graph& body) {
    Node test = {condition_, positions_.at(loop), next_state_, true, true};
    next_state_ += kLoopStateBytes;
    CUcontext context = out_.context_->handle();
    check(driver().cuGraphConditionalHandleCreate(&test.loop, graph, context, 0, 0),
          "building a loop");
    const Edges::Port entry = add_kernel(graph, test, loop);

    CUgraphNodeParams params;
    std::memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    params.conditional.handle = test.loop;
    params.conditional.type = batch_.commands[loop].op == hal::Op::repeat ? CU_GRAPH_COND_TYPE_WHILE
                                                                          : CU_GRAPH_COND_TYPE_IF;
    params.conditional.size = 1;
    params.conditional.ctx = context;
    CUgraphNode conditional = nullptr;
    check(driver().cuGraphAddNode(&conditional, graph, &entry.handle, nullptr, 1, &params),
          "building a loop");
    test.first = false;
    fill_body(params.conditional.phGraph_out[0], loop, body, test);
    return {entry, {conditional, false}};
  }

 private:
  void fill_body(CUgraph graph, std::uint32_t loop, const hal::Graph& body, Node test) {
    // A conditional node does not wait at its entry, so it rules out early launches beside it.
    Edges edges(all_wait_ && body.bodies.empty());
    const Folded folded =
        fold(body, {0, static_cast<std::uint32_t>(body.nodes.size())}, kBodyWidth);
    std::optional<Edges::Port> before;
    const std::uint32_t turns = turns_in_body(batch_, loop, body);
    for (std::uint32_t turn = 0; turn < turns; ++turn) {
      const auto ends = add_turn(graph, body, folded, turn != 0 ? test.state : 0, before, edges);
      if (batch_.commands[loop].op == hal::Op::when) break;
      test.sets = turn + 1 == turns;
      before = add_kernel(graph, test, loop);
      for (const Edges::Port& end : ends) edges.link(end, *before, ends.size() == 1);
    }
    edges.add_to(graph);
  }

  // Returns the nodes that nothing in the turn follows.
  std::vector<Edges::Port> add_turn(CUgraph graph, const hal::Graph& body, const Folded& folded,
                                    CUdeviceptr counts, const std::optional<Edges::Port>& before,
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

  Ports add_command(CUgraph graph, const hal::Graph& body, std::uint32_t index,
                    CUdeviceptr counts) {
    Edges::Port port = {nullptr, false};
    if (index == hal::Graph::kJoin) {
      check(driver().cuGraphAddEmptyNode(&port.handle, graph, nullptr, 0), "building a loop");
    } else if (const hal::Graph* inner = body.body_of(index)) {
      return add_loop(graph, index, *inner);
    } else if (const hal::Command& command = batch_.commands[index]; command.native != nullptr) {
      check(driver().cuGraphAddChildGraphNode(&port.handle, graph, nullptr, 0,
                                              capture(out_.context_, *command.native).get()),
            "building a loop");
    } else {
      port = add_kernel(graph, {functions_.of(command), positions_.at(index), counts}, index);
    }
    return {port, port};
  }

  Edges::Port add_kernel(CUgraph graph, const Node& like, std::uint32_t index) {
    Node& node = out_.nodes_.emplace_back(like);
    const hal::Command& command = batch_.commands[index];
    write_data(node, batch_, command, node.data);
    check(driver().cuGraphAddKernelNode(&node.handle, graph, nullptr, 0,
                                        launch_of(node, command, node.data.data()).node()),
          "building a loop");
    return {node.handle, node.function->waits_at_entry};
  }

  LoopGraph& out_;
  const hal::Batch& batch_;
  const Functions& functions_;
  std::shared_ptr<const Function> condition_;
  std::map<std::uint32_t, std::size_t> positions_;
  bool all_wait_ = true;
  CUdeviceptr next_state_ = 0;
};

bool LoopGraph::can_hold(const hal::Batch& batch, const hal::Graph& body) {
  bool all = true;
  body.for_each_command([&](std::uint32_t index) {
    const hal::Command& command = batch.commands[index];
    if (command.op == hal::Op::dispatch) all &= fits_in_one_piece(command.groups, kMostGroups);
    if (command.op == hal::Op::native) all &= command.native->capturable;
  });
  return all;
}

hal::Digest LoopGraph::key_of(const hal::Batch& batch, std::uint32_t loop) {
  std::vector<std::uint64_t> words;
  add_key_words(batch, loop, *batch.graph->body_of(loop), words);
  return digest_of(words);
}

LoopGraph::LoopGraph(std::shared_ptr<Context> context, const hal::Batch& batch, std::uint32_t loop,
                     const Functions& functions, std::shared_ptr<const Function> condition)
    : context_(std::move(context)), replay_(batch.replay), replay_loop_(loop) {
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), "building a loop");
  graph_.reset(graph);
  Builder(*this, batch, loop, functions, std::move(condition))
      .add_loop(graph, loop, *batch.graph->body_of(loop));
  CUgraphExec exec = nullptr;
  check(driver().cuGraphInstantiate(&exec, graph, 0), "instantiating a loop");
  exec_.reset(exec);
  ended_ = context_->take_event();
}

LoopGraph::~LoopGraph() {
  const Context::Scope scope(*context_);
  driver().cuEventSynchronize(ended_);
  context_->give_back(ended_);
  exec_ = nullptr;
  graph_ = nullptr;
}

void LoopGraph::write_data(const Node& node, const hal::Batch& batch, const hal::Command& command,
                           std::vector<std::byte>& data) {
  if (hal::is_loop(command.op)) {
    const hal::Loop& loop = hal::loop_of(batch, command);
    const ConditionJob job = {
        loop.condition, loop.mask,    node.state,           node.loop,
        loop.bytes,     loop.at_most, node.first ? 1U : 0U, node.sets ? 1U : 0U};
    const auto bytes = std::as_bytes(std::span(&job, 1));
    return data.assign(bytes.begin(), bytes.end());
  }
  data.assign(batch.data(command), batch.data(command) + command.data_bytes);
  if (command.op == hal::Op::dispatch && node.state != 0) {
    std::memcpy(&data[offsetof(hal::GridHeader, indirect)], &node.state, sizeof node.state);
  }
}

Launch LoopGraph::launch_of(const Node& node, const hal::Command& command, const std::byte* data) {
  if (!hal::is_loop(command.op)) return {*node.function, command, data};
  return {*node.function, {.groups = {1, 1, 1}, .op = hal::Op::dispatch}, data};
}

bool LoopGraph::is_busy_beside(CUstream stream) const {
  return stream != stream_ && driver().cuEventQuery(ended_) == CUDA_ERROR_NOT_READY;
}

void LoopGraph::launch(const hal::Batch& batch, std::uint32_t loop, CUstream stream) {
  if (batch.replay == 0 || batch.replay != replay_ || loop != replay_loop_) {
    replay_ = 0;
    const std::vector<std::uint32_t> commands = commands_of(batch, loop);
    std::vector<std::byte> data;
    for (Node& node : nodes_) {
      const hal::Command& command = batch.commands[commands[node.position]];
      write_data(node, batch, command, data);
      if (data == node.data) continue;
      check(driver().cuGraphExecKernelNodeSetParams(exec_.get(), node.handle,
                                                    launch_of(node, command, data.data()).node()),
            "patching a loop");
      node.data.swap(data);
    }
    replay_ = batch.replay;
    replay_loop_ = loop;
  }
  check(driver().cuGraphLaunch(exec_.get(), stream), "launching a loop");
  check(driver().cuEventRecord(ended_, stream), "launching a loop");
  stream_ = stream;
}

}  // namespace plait::cuda
