// The order of a list, explained.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <plait/hal/loops.hpp>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "core/common/internal.hpp"
#include "core/list/loops.hpp"
#include "core/lower/pipeline.hpp"
#include "core/record/commands_state.hpp"
#include "core/state/texture_state.hpp"
#include "schedule/conflicts.hpp"

namespace plait {
namespace detail {

struct ScheduleState {
  struct Body {
    hal::Graph graph;
    std::string description;
  };

  std::vector<schedule::Item> items;  // By command.
  std::vector<schedule::RangeAccess> accesses;
  std::vector<std::string> commands, buffers;  // Names.
  std::vector<std::uint32_t> layers;           // Of each that is a texture; else 0.
  hal::Graph graph;
  std::map<std::size_t, Body> bodies;  // By loop.
};

}  // namespace detail

using namespace detail;

namespace {

constexpr std::size_t kMostShown = 10'000;

// With joins resolved.
std::vector<std::size_t> commands_before(const hal::Graph& graph, std::size_t node) {
  std::vector<std::size_t> found;
  std::set<std::uint32_t> seen;
  for (std::vector<std::size_t> open = {node}; !open.empty();) {
    const auto predecessors = graph.predecessors(open.back());
    open.pop_back();
    for (const std::uint32_t before : predecessors) {
      if (!seen.insert(before).second) continue;
      const std::uint32_t command = graph.nodes[before].command;
      command == hal::Graph::kJoin ? open.push_back(before) : found.push_back(command);
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

// One for each buffer and hazard. Returns whether there is any.
bool add_dependencies(const ScheduleState& state, std::size_t before, std::size_t after,
                      schedule::ConflictFinder& finder, std::vector<Dependency>& found) {
  std::set<std::pair<std::uint32_t, Hazard>> seen;
  for (const auto& [earlier, later] : finder.between(state.items[before], state.items[after])) {
    const schedule::RangeAccess& a = state.accesses[earlier];
    const schedule::RangeAccess& b = state.accesses[later];
    const Hazard hazard = a.access == Access::read   ? Hazard::write_after_read
                          : b.access == Access::read ? Hazard::read_after_write
                                                     : Hazard::write_after_write;
    if (!seen.emplace(a.space, hazard).second) continue;
    found.push_back({before, after, hazard, state.buffers[a.space],
                     to_size(std::max(a.bytes.begin, b.bytes.begin)),
                     to_size(std::min(a.bytes.end(), b.bytes.end()))});
    if (const std::uint32_t layers = state.layers[a.space]; layers != 0) {
      found.back().first_byte = found.back().last_byte = 0;
      found.back().subresources = describe_shared_parts(a.bytes, b.bytes, layers);
    }
  }
  return !seen.empty();
}

std::string describe(const Dependency& dependency) {
  static constexpr std::array kHazards = {"read after write", "write after write",
                                          "write after read"};
  return text("{} on {}, {}", kHazards[static_cast<std::size_t>(dependency.hazard)],
              dependency.buffer,
              dependency.subresources.empty()
                  ? text("bytes {} to {}", dependency.first_byte, dependency.last_byte)
                  : dependency.subresources);
}

std::string describe(const Schedule::Launch& launch, const ScheduleState& state) {
  constexpr std::size_t kMostNumbers = 16;
  const std::vector<std::size_t>& held = launch.commands;
  std::string line = launch.name.empty() ? text("launch of {}:", state.commands[held[0]])
                                         : text("fused launch '{}':", launch.name);
  for (const std::size_t command : std::span(held).first(std::min(held.size(), kMostNumbers))) {
    line += text(" #{}", command);
  }
  if (held.size() > kMostNumbers) line += text(" ... #{}", held.back());
  return launch.reason.empty() ? line + "\n" : text("{} ({})\n", line, launch.reason);
}

std::string dot_string(std::string_view label) {
  std::string result = "\"";
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return result + '"';
}

std::string counted(std::size_t count, const char* noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Adds to the counts of `whole`, and to `state` the bodies of the loops among `items`.
hal::Graph graph_of(const Recording& list, const std::vector<schedule::Item>& items,
                    ScheduleState& state, Schedule& whole) {
  schedule::Listing listing = list.listing();
  listing.items = items;
  hal::Graph graph = schedule::build_graph(listing);
  whole.commands += items.size();
  whole.barriers += std::max<std::size_t>(graph.level_ends.size(), 1) - 1;
  for (const schedule::Item& item : items) {
    const hal::Command& command = list.command(item.command);
    if (!hal::is_loop(command.op)) continue;
    const std::size_t turns = hal::loop_of(list.batch(graph), command).at_most;
    state.bodies[item.command] = {
        graph_of(list, body_items(list, item.command), state, whole),
        text("runs #{} to #{} at most {}, {} {} is not zero", item.command + 1,
             next_outside(list, item.command) - 2, turns == 1 ? "once" : counted(turns, "time"),
             command.op == hal::Op::when ? "if" : "while",
             state.buffers[listing.accesses(item)[0].space])};
  }
  return graph;
}

std::string dot_nodes(const ScheduleState& state, const hal::Graph& graph) {
  std::string result;
  std::string bodies;
  for (std::size_t node = 0; const std::size_t end : graph.level_ends) {
    result += "  {\n    rank=same;\n";
    for (; node < end; ++node) {
      const std::uint32_t command = graph.nodes[node].command;
      if (command == hal::Graph::kJoin) continue;
      result += text("    c{} [label={}];\n", command,
                     dot_string(text("#{} {}", command, state.commands[command])));
      const auto body = state.bodies.find(command);
      if (body == state.bodies.end()) continue;
      bodies += text("  subgraph cluster_{} {{\n  label={};\n{}  }}\n", command,
                     dot_string(text("#{} {}", command, body->second.description)),
                     dot_nodes(state, body->second.graph));
    }
    result += "  }\n";
  }
  return result + bodies;
}

}  // namespace

Schedule detail::make_schedule(const std::shared_ptr<Recording>& recording) {
  const std::shared_ptr<Recording> whole = run_passes(Phase::submission, recording);
  const Recording& list = *whole;
  auto state = std::make_shared<ScheduleState>();
  const schedule::Listing listing = list.listing();
  state->items.assign(listing.items.begin(), listing.items.end());
  state->accesses.assign(listing.all_accesses.begin(), listing.all_accesses.end());
  for (std::size_t command = 0; command < list.size(); ++command)
    state->commands.push_back(list.name(command));
  for (std::uint32_t space = 0; space < listing.spaces; ++space) {
    const Allocation& allocation = *list.slot(space).allocation;
    const char* kind = allocation.kind == Allocation::Kind::temporary ? "temporary" : "buffer";
    if (allocation.is_resource) kind = allocation.noun;
    const bool is_texture = allocation.object_kind == ObjectKind::texture;
    state->layers.push_back(is_texture ? static_cast<const TextureState&>(allocation).info.layers
                                       : 0);
    state->buffers.push_back(allocation.label.empty() ? text("{} {}", kind, space)
                                                      : allocation.label);
  }
  auto result = Internal::make<Schedule>(state);
  state->graph = graph_of(list, effective_items(list), *state, result);
  return result;
}

std::vector<Dependency> Schedule::dependencies(std::size_t limit) const {
  std::vector<Dependency> found;
  if (!state_) return found;
  std::vector<std::tuple<std::uint32_t, std::size_t, const hal::Graph*>> nodes;
  const auto add_nodes = [&](const hal::Graph& graph) {
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
      nodes.emplace_back(graph.nodes[node].command, node, &graph);
    }
  };
  add_nodes(state_->graph);
  for (const auto& [loop, body] : state_->bodies) add_nodes(body.graph);
  std::sort(nodes.begin(), nodes.end());
  using Finder = schedule::ConflictFinder;
  const schedule::Listing listing = {state_->items, state_->accesses};
  Finder exact(listing, Finder::Compare::footprints), rough(listing, Finder::Compare::bounds);
  for (const auto& [command, node, graph] : nodes) {
    if (command == hal::Graph::kJoin || found.size() >= limit) break;
    for (const std::size_t before : commands_before(*graph, node)) {
      if (add_dependencies(*state_, before, command, exact, found)) continue;
      add_dependencies(*state_, before, command, rough, found);
    }
  }
  if (found.size() > limit) found.resize(limit);
  return found;
}

std::string Schedule::explain() const {
  std::string result = text("{}, {}\n", counted(commands, "command"), counted(barriers, "barrier"));
  if (!state_) return result;
  for (const auto& [loop, body] : state_->bodies) {
    result += text("#{} {} {}\n", loop, state_->commands[loop], body.description);
  }
  const auto all = dependencies(kMostShown + 1);
  for (const Dependency& each : std::span(all).first(std::min(all.size(), kMostShown))) {
    result += text("#{} {} after #{} {}: {}\n", each.after, state_->commands[each.after],
                   each.before, state_->commands[each.before], describe(each));
  }
  if (all.size() > kMostShown) result += "and more; see dependencies()\n";
  for (const Launch& launch : std::span(launches).first(std::min(launches.size(), kMostShown))) {
    result += describe(launch, *state_);
  }
  return result;
}

std::string Schedule::dot() const {
  std::string result = "digraph plait {\n  node [shape=box];\n";
  if (state_) result += dot_nodes(*state_, state_->graph);
  const auto all = dependencies(kMostShown + 1);
  for (const Dependency& each : std::span(all).first(std::min(all.size(), kMostShown))) {
    result +=
        text("  c{} -> c{} [label={}];\n", each.before, each.after, dot_string(describe(each)));
  }
  if (all.size() > kMostShown)
    result += text("  label=\"only the first {} dependencies\";\n", kMostShown);
  return result + "}\n";
}

}  // namespace plait
