#include "core/profile/profiler.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/profiling.hpp"
#include "core/loops/driver.hpp"
#include "core/queue/work.hpp"

namespace plait::profiling {
namespace {

using detail::Allocation;
using detail::Kind;
using detail::Recording;
using detail::Work;

// Limits on memory. Further names are counted under the first of kNames, further labels are left
// out, and further grids get no rows of their own.
constexpr std::size_t kMostNames = 4096, kMostLabels = 4096, kMostGrids = 16384;
constexpr std::size_t kMostNameBytes = 256;
constexpr std::array kNames = {"(others)", "(lists, timed by the host)"};
constexpr std::uint32_t kOthers = 0, kUntimed = 1;

std::uint64_t next_epoch() {
  static std::atomic<std::uint64_t> epochs = 0;
  return ++epochs;
}

std::span<const schedule::RangeAccess> accesses_of(const Recording& recording,
                                                   std::uint32_t command) {
  const schedule::Listing listing = recording.listing();
  return listing.accesses(listing.items[command]);
}

// The footprint of a texture is not in bytes, and staging memory has none.
std::uint64_t declared_bytes(const Work& work, std::uint32_t index) {
  const Recording& recording = *work.resources.recording;
  const hal::Command& command = recording.command(index);
  if (work.kind == Kind::batch && (command.op == hal::Op::copy || command.op == hal::Op::fill)) {
    const hal::Transfer& transfer = work.batch.transfer(command);
    return transfer.run * transfer.runs() * (command.op == hal::Op::copy ? 2 : 1);
  }
  std::uint64_t bytes = 0;
  for (const schedule::RangeAccess& accessed : accesses_of(recording, index)) {
    if (accessed.bytes.empty() || recording.slot(accessed.space).allocation->is_resource) continue;
    bytes += accessed.bytes.run * accessed.bytes.rows;
  }
  return bytes;
}

}  // namespace

std::string_view written_label(const Work& work, std::uint32_t command) {
  const Recording& recording = *work.resources.recording;
  for (const schedule::RangeAccess& accessed : accesses_of(recording, command)) {
    if (accessed.access == Access::read || accessed.bytes.empty()) continue;
    const Allocation& allocation = *recording.slot(accessed.space).allocation;
    if (!allocation.label.empty()) return allocation.label;
  }
  return {};
}

void Predecessors::join(const Predecessors& other) {
  if (other.end > end) {
    end = other.end;
    slice = other.slice;
  }
  if (other.path > path) {
    path = other.path;
    link = other.link;
  }
}

std::size_t Profiler::HeadingHash::operator()(const Heading& heading) const {
  std::size_t hash = heading.name;
  for (const std::uint32_t count : heading.groups) hash = hash * 0x9e3779b97f4a7c15 + count;
  return hash;
}

Profiler::Profiler(detail::DeviceState& device)
    : timers_(static_cast<hal::Timers*>(device.backend->family(hal::Timers::kName))),
      epoch_(next_epoch()) {
  totals_.device = text("{} ({})", device.traits.info.id, device.traits.info.adapter);
  for (const char* name : kNames) name_index(name);
  if (timers_ != nullptr) calibrate(*device.backend);
}

// Finds the offset between the device's clock and the host's. It runs batches of its own and waits
// for them, since the end of other work may be noticed milliseconds late.
void Profiler::calibrate(hal::Device& backend) {
  const auto memory = backend.allocate(hal::Heap::device, 256);
  if (!memory) return;
  struct alignas(16) Fill {
    hal::Transfer transfer;
    std::array<std::byte, 16> pattern;
  } fill = {};
  fill.transfer.to = memory->address;
  fill.transfer.run = fill.transfer.pattern_bytes = 4;
  const hal::Binding binding = {memory.get(), 0, 4, Access::write};
  const hal::Command command = {nullptr, nullptr, 0, sizeof fill, 0, 1, {}, hal::Op::fill};
  const hal::Graph graph = {{{0, 0, 0}}, {}, {1}, {1, 1}};
  const hal::Batch batch = {&graph, {&command, 1}, {&binding, 1}, as_bytes(std::span(&fill, 1))};
  for (int round = 0; round < 4; ++round) {
    const std::int64_t submitted = nanoseconds_now();
    const auto fence = backend.submit(batch, {});
    if (!fence) return;
    fence->wait();
    const std::int64_t seen = nanoseconds_now();
    const std::vector<hal::Timing> timings = timers_->timings(*fence);
    // If the device's clock is behind the host's, start from the largest offset that is possible.
    if (round == 0 && !timings.empty() && timings[0].start < submitted) {
      offset_ = seen - timings[0].end;
    }
    align(timings, submitted, seen);
  }
}

// The two clocks drift apart. The offset moves only as far as the known order of events forces it.
void Profiler::align(std::span<const hal::Timing> timings, std::int64_t earliest,
                     std::int64_t latest) {
  for (const hal::Timing& timing : timings) offset_ = std::min(offset_, latest - timing.end);
  for (const hal::Timing& timing : timings) offset_ = std::max(offset_, earliest - timing.start);
}

std::uint32_t Profiler::name_index(std::string_view name) {
  name = name.substr(0, kMostNameBytes);
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (names_.size() - labels_ >= kMostNames) return kOthers;
  totals_.names.emplace_back(name);
  return names_.emplace(name, totals_.names.size() - 1).first->second;
}

std::uint32_t Profiler::row_index(Heading heading) {
  if (rows_.size() >= kMostGrids && !rows_.contains(heading)) heading.groups = {};
  if (const auto found = rows_.find(heading); found != rows_.end()) return found->second;
  totals_.rows.push_back({heading});
  return rows_.emplace(heading, totals_.rows.size() - 1).first->second;
}

WorkProfile::Entry Profiler::entry_for(const Work& work, std::uint32_t index) {
  if (index == hal::Graph::kJoin || hal::is_loop(work.batch.commands[index].op)) return {};
  const Recording& recording = *work.resources.recording;
  const hal::Command& command = recording.command(index);
  Heading heading = {kOthers, {}, work.kind == Kind::step};
  heading.name = heading.on_host || command.op == hal::Op::build ? name_index(recording.name(index))
                                                                 : name_index(label_of(command));
  heading.is_kernel = !heading.on_host && command.op == hal::Op::dispatch;
  if (heading.is_kernel) heading.groups = command.groups;
  WorkProfile::Entry entry = {row_index(heading), kNone, declared_bytes(work, index)};
  if (trace_.left_out != 0) return entry;
  const std::string_view label = written_label(work, index).substr(0, kMostNameBytes);
  if (const auto found = names_.find(label); !label.empty() && found != names_.end()) {
    entry.writes = found->second;
  } else if (!label.empty() && labels_ < kMostLabels) {
    totals_.names.emplace_back(label);
    entry.writes = names_.emplace(label, totals_.names.size() - 1).first->second;
    ++labels_;
  }
  return entry;
}

void Profiler::sample_memory(const detail::DeviceState& device) {
  if (trace_.left_out != 0 || trace_.memory.size() == Trace::kMostSamples) return;
  const MemoryStats stats = device.allocator.stats();
  const Trace::Sample sample = {nanoseconds_now(), stats.active + stats.mapped, stats.cached};
  if (trace_.memory.empty() || trace_.memory.back().active != sample.active ||
      trace_.memory.back().cached != sample.cached) {
    trace_.memory.push_back(sample);
  }
}

void Profiler::prepare(std::span<const std::shared_ptr<Work>> works) {
  const auto chains = std::make_shared<Chains>();
  const auto lock = lock_briskly(mutex_);
  chains->epoch = epoch_;
  sample_memory(*works[0]->device);
  for (const auto& work : works) {
    WorkProfile& profile = WorkProfile::of(*work);
    profile.chains = chains;
    if (work->kind == Kind::step) {
      profile.entries = {entry_for(*work, work->part->items[0].command)};
    } else if (work->kind == Kind::batch) {
      profile.entries.reserve(work->batch.graph->nodes.size());
      for (const hal::Graph::Node& node : work->batch.graph->nodes) {
        profile.entries.push_back(entry_for(*work, node.command));
      }
      if (work->batch.graph->bodies.empty()) continue;
      work->batch.graph->for_each_command(
          [&](std::uint32_t command) { profile.by_command[command] = entry_for(*work, command); });
    }
  }
  WorkProfile::of(*works.back()).ends_list = true;
}

Predecessors Profiler::add(const Work& work, const WorkProfile::Entry& entry, std::int64_t start,
                           std::int64_t end, Predecessors before) {
  start = std::max(start, before.end);
  end = std::max(start, end);
  Row& row = totals_.rows[entry.row];
  ++row.calls;
  row.bytes += entry.bytes;
  row.time += end - start;
  totals_.busy.add(start, end);
  std::uint32_t slice = kNone;
  if (trace_.slices.size() < Trace::kMostSlices) {
    slice = trace_.slices.size();
    trace_.slices.push_back(
        {start, end, entry.bytes, work.submission, entry.row, entry.writes, false});
  } else {
    ++trace_.left_out;
  }
  std::vector<Chains::Link>& links = WorkProfile::of(work).chains->links;
  links.push_back({before.link, entry.row, slice, end - start});
  return {end, slice, before.path + end - start, static_cast<std::uint32_t>(links.size() - 1)};
}

void Profiler::add_arrow(std::uint32_t from, std::uint32_t to) {
  if (from == kNone || to == kNone || trace_.arrows.size() == Trace::kMostArrows) return;
  trace_.arrows.push_back({from, to});
}

Predecessors Profiler::add_graph(const Work& work, std::span<const hal::Timing> timings,
                                 Predecessors before) {
  const hal::Graph& graph = *work.batch.graph;
  by_command_.resize(std::max(by_command_.size(), work.batch.commands.size()));
  for (const hal::Graph::Node& node : graph.nodes) {
    if (node.command != hal::Graph::kJoin) by_command_[node.command] = {0, INT64_MAX, INT64_MIN};
  }
  for (const hal::Timing& piece : timings) {
    hal::Timing& whole = by_command_.at(piece.command);
    whole.start = std::min(whole.start, piece.start + offset_);
    whole.end = std::max(whole.end, piece.end + offset_);
  }
  Predecessors last = before;
  by_node_.clear();
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    Predecessors latest = before;
    for (const std::uint32_t earlier : graph.predecessors(node)) latest.join(by_node_[earlier]);
    if (const std::uint32_t command = graph.nodes[node].command; command != hal::Graph::kJoin) {
      hal::Timing own = by_command_[command];
      if (own.start == INT64_MAX) own.start = own.end = WorkProfile::of(work).launched;
      latest = add(work, WorkProfile::of(work).entries[node], own.start, own.end, latest);
      for (const std::uint32_t earlier : graph.predecessors(node)) {
        add_arrow(by_node_[earlier].slice, latest.slice);
      }
    }
    last.join(by_node_.emplace_back(latest));
  }
  return last;
}

// A command of a loop has a timing for each turn. It counts as following the latest that had ended.
Predecessors Profiler::add_turns(const Work& work, std::span<const hal::Timing> timings,
                                 Predecessors before) {
  Predecessors last = before;
  for (const auto& [command, start, end] : timings) {
    if (last.end <= start + offset_) before = last;
    last.join(add(work, WorkProfile::of(work).by_command.at(command), start + offset_,
                  end + offset_, before));
  }
  return last;
}

Predecessors Profiler::add_batch(const Work& work, Predecessors before) {
  const WorkProfile& profile = WorkProfile::of(work);
  const std::int64_t now = nanoseconds_now();
  std::vector<hal::Timing> timings;
  const bool has_loops = !profile.by_command.empty();
  if (hal::Fence& fence = *work.resources.fence; timers_ != nullptr) {
    timings = has_loops ? detail::take_loop_timings(fence) : timers_->timings(fence);
  }
  if (!timings.empty()) {
    align(timings, std::max(profile.launched, before.end), now);
    return has_loops ? add_turns(work, timings, before) : add_graph(work, timings, before);
  }
  for (const WorkProfile::Entry& entry : profile.entries) {
    if (entry.row == kNone) continue;
    ++totals_.rows[entry.row].calls;
    totals_.rows[entry.row].bytes += entry.bytes;
  }
  return add(work, {row_index({kUntimed, {}, false})}, profile.launched, now, before);
}

void Profiler::end_list(const WorkProfile& last) {
  const std::vector<Chains::Link> links = std::move(last.chains->links);
  if (!links.empty()) ++totals_.submissions;
  for (std::uint32_t at = last.so_far.link; at != kNone; at = links[at].previous) {
    totals_.rows[links[at].row].critical += links[at].time;
    if (links[at].slice != kNone) trace_.slices[links[at].slice].critical = true;
  }
}

void Profiler::retire(Work& work) {
  WorkProfile& profile = WorkProfile::of(work);
  const auto lock = lock_briskly(mutex_);
  if (profile.chains->epoch != epoch_) return;
  const auto predecessors_of = [&](const Work& earlier) {
    const auto* other = static_cast<const WorkProfile*>(earlier.observer.get());
    if (other == nullptr || !other->chains || other->chains->epoch != epoch_) return Predecessors();
    return other->chains == profile.chains ? other->so_far
                                           : Predecessors{other->so_far.end, other->so_far.slice};
  };
  for (const auto& earlier : work.before) profile.so_far.join(predecessors_of(*earlier));

  if (!work.failure && !profile.entries.empty()) {
    const auto first = static_cast<std::uint32_t>(trace_.slices.size());
    profile.so_far = work.kind == Kind::step ? add(work, profile.entries[0], profile.launched,
                                                   profile.returned, profile.so_far)
                                             : add_batch(work, profile.so_far);
    for (const auto& earlier : work.before) {
      if (first != trace_.slices.size()) add_arrow(predecessors_of(*earlier).slice, first);
    }
  }
  profile.entries = {};
  profile.by_command.clear();
  if (!profile.ends_list) return;
  end_list(profile);
  sample_memory(*work.device);
}

// The rows keep their places, since work in flight has them.
void Profiler::reset() {
  const std::lock_guard lock(mutex_);
  epoch_ = next_epoch();
  for (Row& row : totals_.rows) row = {row.heading};
  totals_.submissions = 0;
  totals_.busy = {};
  trace_ = {};
}

// These two work on a copy. A thread that waits for the profiler's lock holds the queue's, so it
// must not wait long.
Profile Profiler::summary(bool by_grid) const {
  std::unique_lock lock(mutex_);
  const Totals totals = totals_;
  lock.unlock();
  return summarize(totals, by_grid);
}

std::string Profiler::events(std::uint32_t process, std::int64_t origin) const {
  std::unique_lock lock(mutex_);
  const Totals totals = totals_;
  const Trace trace = trace_;
  lock.unlock();
  return trace_events(totals, trace, process, origin);
}

}  // namespace plait::profiling
