#include "core/checked/checked_batch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/checked/graphs.hpp"
#include "core/checked/regions.hpp"

namespace plait::detail {
namespace {

using Node = GraphBuilder::Node;
using Nodes = std::vector<Node>;

constexpr std::uint64_t kInspectionBytes = 64;  // Every back end can bind at multiples of it.
// If the guarded copies of a batch need more than this, later dispatches reuse earlier ones'
// memory.
constexpr std::uint64_t kCopiesAtOnce = std::uint64_t{64} << 20;

const WatchedKernel* watched(const hal::Batch& batch, const hal::Graph::Node& node) {
  if (node.command == hal::Graph::kJoin) return nullptr;
  const hal::Command& command = batch.commands[node.command];
  return command.op == hal::Op::dispatch ? dynamic_cast<const WatchedKernel*>(command.kernel)
                                         : nullptr;
}

// By node. Only guarded dispatches have any.
using Regions = std::vector<std::vector<Region>>;

Regions regions_by_node(const hal::Batch& batch, hal::Device& device) {
  const auto& nodes = batch.graph->nodes;
  Regions regions(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const WatchedKernel* kernel = watched(batch, nodes[node]);
    if (kernel == nullptr) continue;
    regions[node] = regions_of(batch, batch.commands[nodes[node].command], device);
  }
  return regions;
}

std::uint64_t room_for(const Regions& regions) {
  std::uint64_t largest = 0;
  std::uint64_t all = 0;
  for (const std::vector<Region>& own : regions) {
    if (own.empty()) continue;
    largest = std::max(largest, own.back().end);
    all += own.back().end;
  }
  return std::max(largest, std::min(all, kCopiesAtOnce));
}

// Each guard zone has its own pattern, so that copying from one zone to another shows.
std::uint8_t pattern_of(std::size_t zone) { return static_cast<std::uint8_t>(0xa1 + zone); }

}  // namespace

class CheckedBatch::Writer {
 public:
  Writer(CheckedBatch& out, const hal::Batch& original) : out_(out), original_(original) {}

  void write() {
    const hal::Graph& graph = *original_.graph;
    const std::uint64_t report_bytes = make_room();
    const hal::Binding reports = {out_.reports_.get(), 0, report_bytes, Access::write};
    const Node zeroed = fill(reports, 0, {});
    Nodes ends(graph.nodes.size());
    Nodes after;
    for (std::size_t node = 0; node < ends.size(); ++node) {
      after.clear();
      for (const std::uint32_t before : graph.predecessors(node)) after.push_back(ends[before]);
      if (after.empty()) after.push_back(zeroed);
      command_ = graph.nodes[node].command;
      const WatchedKernel* kernel = watched(original_, graph.nodes[node]);
      ends[node] = command_ == hal::Graph::kJoin ? graph_.add(command_, 0, after)
                   : kernel == nullptr           ? unchanged(after)
                                                 : with_guards(*kernel, regions_[node], after);
    }
    command_ = kNone;
    copy(reports, {out_.host_reports_.get(), 0, report_bytes}, graph_.ends());
    out_.graph_ = graph_.finish();
  }

 private:
  // Returns the bytes of all reports, or a few more.
  std::uint64_t make_room() {
    regions_ = regions_by_node(original_, out_.device_);
    copy_room_ = room_for(regions_);
    std::uint64_t reports = kInspectionBytes;
    for (const std::vector<Region>& own : regions_) {
      for (const Region& region : own) {
        reports += (2 + region.views.size()) * kInspectionBytes;
      }
    }
    reserve(out_.reports_, hal::Heap::device, reports);
    reserve(out_.host_reports_, hal::Heap::staging, reports);
    if (copy_room_ != 0) reserve(out_.copies_, hal::Heap::device, copy_room_);
    return reports;
  }

  void reserve(std::unique_ptr<hal::Memory>& memory, hal::Heap heap, std::uint64_t bytes) const {
    if (memory && memory->bytes >= bytes) return;
    memory = nullptr;
    bytes = bytes < kCopiesAtOnce ? std::bit_ceil(std::max<std::uint64_t>(bytes, 16384))
                                  : round_up(bytes, 256);
    memory = out_.device_.allocate(heap, bytes);
    if (memory) return;
    fail(Errc::out_of_memory, "checked mode cannot allocate {} bytes for the checks of a list",
         bytes);
  }

  // Its data and bindings can be changed until the next is added.
  Node add(hal::Command command, std::span<const std::byte> data,
           std::span<const hal::Binding> bindings, std::span<const Node> after) {
    command.data_offset = out_.data_.size();
    command.data_bytes = static_cast<std::uint32_t>(round_up(data.size(), 16));
    command.first_binding = static_cast<std::uint32_t>(out_.bindings_.size());
    command.binding_count = static_cast<std::uint32_t>(bindings.size());
    out_.data_.insert(out_.data_.end(), data.begin(), data.end());
    out_.data_.resize(command.data_offset + command.data_bytes);
    out_.bindings_.insert(out_.bindings_.end(), bindings.begin(), bindings.end());
    out_.commands_.push_back(command);
    out_.origins_.push_back(command_);
    const std::uint64_t kernel = command.kernel != nullptr ? command.kernel->id() : 0;
    return graph_.add(static_cast<std::uint32_t>(out_.commands_.size() - 1),
                      kernel << 8 | static_cast<std::uint64_t>(command.op), after);
  }

  Node fill(const hal::Binding& to, std::uint8_t pattern, std::span<const Node> after) {
    struct {
      hal::Transfer transfer;
      std::array<std::uint8_t, 8> pattern;
    } const data = {{.to = address(to), .run = to.bytes, .pattern_bytes = 1}, {pattern}};
    return add({.op = hal::Op::fill}, std::as_bytes(std::span(&data, 1)),
               std::array{as(to, Access::write)}, after);
  }

  Node copy(const hal::Binding& from, const hal::Binding& to, std::span<const Node> after) {
    const hal::Transfer transfer = {.from = address(from), .to = address(to), .run = to.bytes};
    return add({.op = hal::Op::copy}, std::as_bytes(std::span(&transfer, 1)),
               std::array{as(from, Access::read), as(to, Access::write)}, after);
  }

  hal::Binding new_report(Finding finding, std::uint64_t bytes) {
    finding.command = command_;
    finding.at = std::exchange(next_report_, next_report_ + bytes);
    out_.findings_.push_back(finding);
    return {out_.reports_.get(), finding.at, bytes, Access::write};
  }

  // Makes block_ and bindings_ those of the original command, and returns that.
  hal::Command load() {
    const hal::Command& command = original_.commands[command_];
    const std::span data = original_.all_data.subspan(command.data_offset, command.data_bytes);
    block_.assign(data.begin(), data.end());
    bindings_.assign(original_.bindings(command).begin(), original_.bindings(command).end());
    return command;
  }

  template <class T>
  void store(const hal::Kernel& kernel, std::size_t parameter, const T& value) {
    std::memcpy(&block_[kernel.signature().placements[parameter].offset], &value, sizeof value);
  }

  Node unchanged(const Nodes& after) {
    const hal::Command command = load();
    return add(command, block_, bindings_, after);
  }

  // Compares `seen` with `pattern`, or with `expected` if that is zero; see inspect.slang.
  Node inspect(const hal::Kernel& inspector, const Finding& finding, const hal::Binding& seen,
               const hal::Binding& expected, std::uint8_t pattern, Node after) {
    const auto first = static_cast<std::uint32_t>(address(seen) % 4);
    const auto end = static_cast<std::uint32_t>(first + seen.bytes);
    const auto words = static_cast<std::uint32_t>(divide_up(end, 4));
    const hal::Binding report = new_report(finding, kInspectionBytes);
    const hal::GridHeader header = {.threads = {words, 1, 1}};
    block_.assign(inspector.signature().block_bytes, std::byte{});
    std::memcpy(block_.data(), &header, sizeof header);
    store(inspector, 0, hal::BufferArgument{address(seen) - first, words});
    store(inspector, 1, hal::BufferArgument{address(expected) - first, words});
    store(inspector, 2, hal::BufferArgument{address(report), 1});
    store(inspector, 3, first);
    store(inspector, 4, end);
    store(inspector, 5, pattern * 0x01010101U);
    const auto groups =
        static_cast<std::uint32_t>(divide_up(words, inspector.signature().group_size[0]));
    return add({.kernel = &inspector, .groups = {groups, 1, 1}, .op = hal::Op::dispatch}, block_,
               std::array{as(seen, Access::read), as(expected, Access::read), report}, {&after, 1});
  }

  // The bytes [begin, end) of the present dispatch's copies.
  hal::Binding among_copies(std::uint64_t begin, std::uint64_t end) const {
    return {out_.copies_.get(), next_copy_ + begin, end - begin, Access::write};
  }
  hal::Binding copy_of(const Region& region, const hal::Binding& view) const {
    const std::uint64_t begin = region.copy + view.offset - region.bytes.offset;
    return as(among_copies(begin, begin + view.bytes), view.access);
  }
  std::array<hal::Binding, 2> zones_of(const Region& region) const {
    return {among_copies(region.begin, region.copy),
            among_copies(region.copy + region.bytes.bytes, region.end)};
  }

  Node with_guards(const WatchedKernel& kernel, const std::vector<Region>& regions, Nodes after) {
    hal::Command command = load();
    command.kernel = kernel.inner.get();
    if (regions.empty()) return add(command, block_, bindings_, after);
    if (next_copy_ + regions.back().end > copy_room_) {
      copies_free_ = graph_.join(std::exchange(copy_users_, {}));
      next_copy_ = 0;
    }
    if (copies_free_ && std::ranges::count(after, *copies_free_) == 0)
      after.push_back(*copies_free_);

    const Nodes start = {graph_.join(after)};
    Nodes steps;
    for (std::size_t zone = 0; const Region& region : regions) {
      for (const auto& each : zones_of(region))
        steps.push_back(fill(each, pattern_of(zone++), start));
      if (region.bytes.bytes != 0) {
        steps.push_back(copy(region.bytes, copy_of(region, region.bytes), start));
      }
      for (const auto& [parameter, binding] : region.views) {
        bindings_[binding] = copy_of(region, bindings_[binding]);
        store(kernel, parameter, address(bindings_[binding]));
      }
    }
    const Node ran = add(command, block_, bindings_, steps);
    steps.clear();
    for (std::size_t index = 0; index < regions.size(); ++index) {
      finish_region(*kernel.inspector, regions[index], 2 * index, ran, steps);
    }
    next_copy_ += regions.back().end;
    return copy_users_.emplace_back(graph_.join(steps));
  }

  void finish_region(const hal::Kernel& inspector, const Region& region, std::size_t zone, Node ran,
                     Nodes& steps) {
    const auto views = original_.bindings(original_.commands[command_]);
    const auto [front, back] = zones_of(region);
    const Finding before = {.kind = Finding::Kind::before,
                            .parameter = region.views[0].parameter,
                            .first_byte = -static_cast<std::int64_t>(front.bytes)};
    const Finding after = {
        .kind = Finding::Kind::after,
        .parameter = region.last.parameter,
        .first_byte = static_cast<std::int64_t>(views[region.last.binding].bytes)};
    steps.push_back(inspect(inspector, before, front, front, pattern_of(zone), ran));
    steps.push_back(inspect(inspector, after, back, back, pattern_of(zone + 1), ran));

    std::uint64_t copied_to = 0;  // No byte goes back twice, as the two copies would conflict.
    for (const auto& [parameter, binding] : region.views) {
      hal::Binding view = views[binding];
      const std::uint64_t end = view.offset + view.bytes;
      const auto writes_it = [&](const Region::View& other) {
        return views[other.binding].access != Access::read && overlap(views[other.binding], view);
      };
      if (view.bytes == 0) continue;
      if (std::ranges::none_of(region.views, writes_it)) {
        const Finding written = {.kind = Finding::Kind::read_only, .parameter = parameter};
        steps.push_back(inspect(inspector, written, copy_of(region, view), view, 0, ran));
      } else if (view.access != Access::read && end > copied_to) {
        view.offset = std::max(view.offset, std::exchange(copied_to, end));
        view.bytes = end - view.offset;
        steps.push_back(copy(copy_of(region, view), view, {&ran, 1}));
      }
    }
  }

  CheckedBatch& out_;
  const hal::Batch& original_;
  Regions regions_;
  GraphBuilder graph_;
  std::uint32_t command_ = kNone;  // The original that is being written.
  std::vector<std::byte> block_;
  std::vector<hal::Binding> bindings_;
  std::uint64_t next_report_ = 0, next_copy_ = 0, copy_room_ = 0;
  Nodes copy_users_;                 // Since the copies' memory was last started over.
  std::optional<Node> copies_free_;  // Stands for the users before that.
};

bool CheckedBatch::is_needed(const hal::Batch& original) {
  return std::ranges::any_of(original.graph->nodes,
                             [&](const auto& node) { return watched(original, node) != nullptr; });
}

std::uint64_t CheckedBatch::copy_bytes(const hal::Batch& original, hal::Device& device) {
  return room_for(regions_by_node(original, device));
}

const hal::Batch& CheckedBatch::prepare(const hal::Batch& original) {
  // Batches without checks keep the core's replay numbers, so these start far above those.
  static std::atomic<std::uint64_t> serial = std::uint64_t{1} << 63;
  if (original.replay == 0 || original.replay != replay_) {
    replay_ = 0;
    commands_.clear();
    origins_.clear();
    bindings_.clear();
    data_.clear();
    findings_.clear();
    Writer(*this, original).write();
    batch_ = {&graph_, commands_, bindings_, data_, original.replay != 0 ? serial++ : 0};
    replay_ = original.replay;
  }
  batch_.stream = original.stream;
  batch_.report = original.report;
  return batch_;
}

std::optional<Error> CheckedBatch::first_mistake(const hal::Batch& original) const {
  const std::byte* reports = host_reports_->host;
  const Finding* first = nullptr;
  for (const Finding& finding : findings_) {
    std::uint32_t word = 0;
    std::memcpy(&word, &reports[finding.at], sizeof word);
    if (word != 0 && (first == nullptr || finding.command < first->command)) first = &finding;
  }
  if (first == nullptr) return std::nullopt;
  return mistake_of(*first, &reports[first->at], original);
}

std::size_t CheckedBatch::memory_bytes() const {
  std::size_t bytes = data_.capacity();
  for (const auto* memory : {reports_.get(), host_reports_.get(), copies_.get()}) {
    if (memory != nullptr) bytes += memory->bytes;
  }
  return bytes;
}

}  // namespace plait::detail
