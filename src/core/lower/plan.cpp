#include "core/lower/plan.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "core/checked/graphs.hpp"
#include "core/fuse/sketch.hpp"
#include "core/list/loops.hpp"
#include "core/lower/shared_reads.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

using schedule::Item;

// The commands of [first, last) that do something and are in no loop that begins there.
std::vector<Item> outermost_items(const Recording& recording, std::size_t first, std::size_t last) {
  const std::span<const Item> all = recording.listing().items;
  std::vector<Item> items;
  if (!recording.has().loops) items.reserve(last - first);
  for (std::size_t command = first; command < last; ++command) {
    const hal::Op op = recording.command(command).op;
    if (hal::is_loop(op)) {
      if (!body_items(recording, command).empty()) items.push_back(all[command]);
      command = next_outside(recording, command) - 1;
    } else if (op != hal::Op::none || recording.kind(command) != Kind::batch) {
      items.push_back(all[command]);
    }
  }
  return items;
}

bool is_event(Kind kind) { return kind == Kind::gate || kind == Kind::signal; }

class Planner {
 public:
  Planner(const Recording& recording, std::optional<ForcedOrder> forced)
      : recording_(recording), forced_(forced) {}

  Plan plan() && {
    std::vector<Item> items = outermost_items(recording_, 0, recording_.size());
    auto section = items.begin();
    for (auto item = section; item != items.end(); ++item) {
      if (!is_event(kind(*item))) continue;
      add_section({std::exchange(section, item + 1), item});
      add_part({*item});
    }
    items.erase(items.begin(), section);
    add_section(std::move(items));
    if (recording_.shared_reads().empty()) return std::move(plan_);
    return with_shared_reads(std::move(plan_), recording_);
  }

 private:
  Kind kind(const Item& item) const { return recording_.kind(item.command); }
  schedule::Listing listing(std::span<const Item> items) const {
    schedule::Listing result = recording_.listing();
    result.items = items;
    return result;
  }

  void add_part(std::vector<Item> items) {
    if (items.empty()) return;
    Part part = {kind(items[0]), std::move(items), {}, {}};
    part.summary = schedule::Summary(listing(part.items));
    if (part.kind == Kind::batch) add_graph(part);
    plan_.push_back(std::move(part));
  }

  void add_graph(Part& part) const {
    part.graph = forced_ ? chain_of(part.items) : schedule::build_graph(listing(part.items));
    if (!recording_.has().loops) return;
    for (const Item& item : part.items) {
      if (!hal::is_loop(recording_.command(item.command).op)) continue;
      part.graph.bodies.push_back({static_cast<std::uint32_t>(item.command), nullptr});
    }
    std::ranges::sort(part.graph.bodies, {}, &hal::Graph::Body::command);
    part.bodies.reserve(part.graph.bodies.size());  // The graph points into it.
    for (auto& [loop, graph] : part.graph.bodies) {
      Part& body =
          part.bodies.emplace_back(Part{Kind::batch, body_items(recording_, loop), {}, {}});
      if (forced_ && forced_->seed) body.items = shuffled(listing(body.items), *forced_->seed);
      add_graph(body);
      graph = &body.graph;
    }
  }

  void add_in_sequence(const std::vector<Item>& items) {
    std::vector<Item> part;
    for (const Item& item : items) {
      if (kind(item) != Kind::batch) add_part(std::exchange(part, {}));
      part.push_back(item);
      if (kind(item) != Kind::batch) add_part(std::exchange(part, {}));
    }
    add_part(std::move(part));
  }

  // Host steps cut the commands into phases, each of which has three groups: the commands that its
  // steps wait for, the other commands, and the steps. The second group can then run beside the
  // steps.
  void add_section(std::vector<Item> items) {
    if (forced_)
      return add_in_sequence(forced_->seed ? shuffled(listing(items), *forced_->seed) : items);
    const auto on_device = [&](const Item& item) { return kind(item) == Kind::batch; };
    if (items.size() == 1 || std::all_of(items.begin(), items.end(), on_device)) {
      return add_part(std::move(items));
    }
    const hal::Graph graph = schedule::build_graph(listing(items));
    const auto is_step = [&](std::size_t node) {
      const std::uint32_t command = graph.nodes[node].command;
      return command != hal::Graph::kJoin && recording_.kind(command) != Kind::batch;
    };
    std::vector<std::uint32_t> phase(graph.nodes.size());
    for (std::size_t node = 0; node < phase.size(); ++node) {
      for (const std::uint32_t before : graph.predecessors(node)) {
        phase[node] = std::max(phase[node], phase[before] + (is_step(before) ? 1 : 0));
      }
    }
    std::vector<char> feeds(phase.size());
    std::vector<std::pair<std::uint32_t, std::uint32_t>> order;  // The group, and the command.
    for (std::size_t node = phase.size(); node-- > 0;) {
      const std::uint32_t group = is_step(node) ? 2 : feeds[node] != 0 ? 0 : 1;
      for (const std::uint32_t before : graph.predecessors(node)) {
        if (group != 1 && phase[before] == phase[node]) feeds[before] = 1;
      }
      const std::uint32_t command = graph.nodes[node].command;
      if (command != hal::Graph::kJoin) order.emplace_back(3 * phase[node] + group, command);
    }
    std::sort(order.begin(), order.end());
    std::vector<Item> part;
    for (std::size_t at = 0; at < order.size(); ++at) {
      part.push_back(recording_.listing().items[order[at].second]);
      if (at + 1 == order.size() || order[at + 1].first != order[at].first || !on_device(part[0])) {
        add_part(std::exchange(part, {}));
      }
    }
  }

  const Recording& recording_;
  std::optional<ForcedOrder> forced_;
  Plan plan_;
};

}  // namespace

std::vector<Item> effective_items(const Recording& recording) {
  std::vector<Item> items = outermost_items(recording, 0, recording.size());
  std::erase_if(items, [&](const Item& item) { return is_event(recording.kind(item.command)); });
  return items;
}

std::vector<Item> body_items(const Recording& recording, std::size_t loop) {
  return outermost_items(recording, loop + 1, next_outside(recording, loop) - 1);
}

hal::Digest shape_of(const Recording& recording) {
  const schedule::Listing listing = recording.listing();
  const hal::Digest shape = digest_of(listing.items, digest_of(listing.all_accesses));
  return recording.shared_reads().empty() ? shape : digest_of(recording.shared_reads(), shape);
}

std::size_t size_of_shape(const Recording& recording) {
  return recording.size() + recording.listing().all_accesses.size();
}

std::shared_ptr<const Plan> plan_for(const Recording& recording) {
  DeviceState& device = recording.device();
  return device.plans.get(shape_of(recording), size_of_shape(recording), [&] {
    Plan plan = Planner(recording, device.forced_order).plan();
    if (device.fuses && has_fusible_commands(recording)) plan.fusions = std::make_shared<Fusions>();
    return plan;
  });
}

}  // namespace plait::detail
