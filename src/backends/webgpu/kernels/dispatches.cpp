#include "backends/webgpu/kernels/dispatches.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "backends/common/merge.hpp"
#include "backends/webgpu/kernels/merging.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

// Every part of an indirect grid is encoded, however few of them the counts will reach.
constexpr std::uint64_t kMaxIndirectParts = std::uint64_t{1} << 20;

// Equal for dispatches that may be merged.
struct MergeKey {
  const Kernel* kernel;
  GroupCounts groups;
  std::span<const Range> buffers;

  friend bool operator==(const MergeKey& a, const MergeKey& b) {
    return a.kernel == b.kernel && a.groups == b.groups && std::ranges::equal(a.buffers, b.buffers);
  }
  friend bool operator<(const MergeKey& a, const MergeKey& b) {
    if (a.kernel != b.kernel) return std::less()(a.kernel, b.kernel);
    if (a.groups != b.groups) return a.groups < b.groups;
    return std::ranges::lexicographical_compare(a.buffers, b.buffers);
  }
};

bool overlap(const hal::Binding& a, const hal::Binding& b) {
  return a.memory == b.memory &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

}  // namespace

void Dispatches::prepare_generated(const Kernel& kernel, Bindings bindings,
                                   const hal::Binding& report, const std::byte* block) {
  arguments_.assign(block, block + kernel.signature().block_bytes);
  for (const BufferSlot& slot : kernel.buffers()) {
    const hal::Binding binding = slot.find(bindings.data(), report);
    if constexpr (kInBrowser) used_.push_back(binding.bytes != 0 ? range_of(binding) : Range{});
    if (binding.bytes == 0) {
      buffers_.push_back(encoder_.placeholder(buffers_.size()));
      continue;
    }
    const Range& window = buffers_.emplace_back(encoder_.window(range_of(binding)));
    move_address(&arguments_[slot.offset], binding, binding.offset - window.offset);
  }
}

bool Dispatches::find_overlaps(const Kernel& kernel, Bindings bindings) {
  const std::vector<BufferSlot>& slots = kernel.buffers();
  sharing_.clear();
  for (std::size_t second = 1; second < slots.size(); ++second) {
    if (slots[second].binding == BufferSlot::kReport) break;
    for (std::size_t first = 0; first < second; ++first) {
      if (!(slots[first].written || slots[second].written) ||
          !overlap(bindings[slots[first].binding], bindings[slots[second].binding]) ||
          buffers_[first] != buffers_[second]) {
        continue;
      }
      if (sharing_.empty()) {
        sharing_.resize(slots.size());
        std::iota(sharing_.begin(), sharing_.end(), std::uint8_t{0});
      }
      const std::uint8_t joining = sharing_[second], joined = sharing_[first];
      std::ranges::replace(sharing_, joining, joined);
    }
  }
  return !sharing_.empty();
}

void Dispatches::narrow_windows(const Kernel& kernel, std::span<const Range> used) {
  std::array<Range, kMaxArguments + 1> windows;  // The report is one more.
  for (std::size_t index = 0; index < used.size(); ++index) {
    const Buffer* own = used[index].buffer;
    const bool alone = own == nullptr || std::ranges::count(used, own, &Range::buffer) == 1;
    Range& window = windows[index] = alone ? buffers_[index] : Encoder::narrow_window(used[index]);
    const std::span earlier(windows.data(), index);
    for (const Range& other : earlier) {
      if (!overlap(window, other)) continue;
      const std::uint64_t end = std::max(window.offset + window.bytes, other.offset + other.bytes);
      window.offset = std::min(window.offset, other.offset);
      window.bytes = end - window.offset;
    }
    for (Range& other : earlier) other = overlap(window, other) ? window : other;
    if (window.bytes <= encoder_.context().max_binding()) continue;
    fail(Errc::unsupported,
         "dispatch '{}': buffers that overlap span {} bytes together, and a browser binds only {}",
         kernel.artifact().name, window.bytes, encoder_.context().max_binding());
  }
  for (std::size_t index = 0; index < used.size(); ++index) {
    std::byte* const field = &arguments_[kernel.buffers()[index].offset];
    std::uint64_t address = 0;
    std::memcpy(&address, field, sizeof address);
    address += buffers_[index].offset - windows[index].offset;
    std::memcpy(field, &address, sizeof address);
    buffers_[index] = windows[index];
  }
}

const Kernel& Dispatches::bind_equals_once(const Kernel& kernel) {
  sharing_.resize(buffers_.size());
  bool shares = false;
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    if (!kernel.uses(index)) buffers_[index] = encoder_.placeholder(index);
    sharing_[index] = std::ranges::find(buffers_, buffers_[index]) - buffers_.begin();
    shares |= sharing_[index] != index;
  }
  const Kernel& shared = shares ? kernel.shared(encoder_.context(), sharing_) : kernel;
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    if (!shared.uses(index)) buffers_[index] = encoder_.placeholder(index);
  }
  return shared;
}

void Dispatches::copy_overlapping_inputs(const Kernel& kernel, Bindings bindings) {
  const auto is_shared = [&](const Range& range) {
    return std::ranges::count_if(buffers_, [&](const Range& one) { return overlap(one, range); }) >
           1;
  };
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const Range range = buffers_[index];
    const bool written = bindings[kernel.buffers()[index].binding].access != Access::read;
    if (written || !is_shared(range)) continue;
    buffers_[index] = {&encoder_.scratch(Encoder::kInputs + index, range.bytes), 0, range.bytes};
    transfers_.copy(range, *buffers_[index].buffer, 0);
  }
  if (std::ranges::none_of(buffers_, is_shared)) return;
  fail(Errc::unsupported,
       "dispatch '{}': in a browser, two buffers that a WGSL kernel writes cannot overlap",
       kernel.artifact().name);
}

Range Dispatches::bounce(const Kernel& kernel, Bindings bindings, std::size_t index) {
  const hal::Binding& binding = bindings[kernel.buffers()[index].binding];
  const Range home = range_of(binding);
  const bool written = binding.access != Access::read;
  for (const BufferSlot& slot : kernel.buffers()) {
    const hal::Binding& other = bindings[slot.binding];
    const bool same = other.offset == binding.offset && other.bytes == binding.bytes;
    if (same || !written || other.access == Access::read || !overlap(binding, other)) continue;
    fail(Errc::unsupported,
         "dispatch '{}': two written buffers of a WGSL kernel may partly overlap only if both "
         "start at multiples of {} bytes",
         kernel.artifact().name, encoder_.context().limits().minStorageBufferOffsetAlignment);
  }
  auto found = std::find_if(bounces_.begin(), bounces_.end(),
                            [&](const Bounce& earlier) { return earlier.home == home; });
  if (found == bounces_.end()) {
    found = bounces_.insert(found, {home, &encoder_.scratch(index, home.bytes), false});
    transfers_.copy(home, *found->copy, 0);
  }
  found->written |= written;
  return {found->copy, 0, round_up(home.bytes, 4)};
}

void Dispatches::prepare_foreign(const Kernel& kernel, Bindings bindings, const std::byte* block) {
  const Convention& convention = kernel.convention();
  arguments_.assign(convention.uniform_bytes, std::byte{0});
  for (const auto& [from, to, bytes] : convention.fields) {
    std::memcpy(&arguments_[to], block + from, bytes);
  }
  const std::uint64_t alignment = encoder_.context().limits().minStorageBufferOffsetAlignment;
  for (std::size_t index = 0; index < kernel.buffers().size(); ++index) {
    const hal::Binding& binding = bindings[kernel.buffers()[index].binding];
    const std::uint64_t least = convention.least_bytes[index];
    if (binding.bytes == 0) {
      buffers_.push_back({&encoder_.scratch(index, least), 0, least});
    } else if (binding.offset % alignment != 0 || binding.bytes % 4 != 0) {
      buffers_.push_back(bounce(kernel, bindings, index));
    } else {
      buffers_.push_back(range_of(binding));
    }
  }
  if constexpr (kInBrowser) copy_overlapping_inputs(kernel, bindings);
}

// Writes the clamped counts of each piece into a scratch buffer. That also lets the dispatch bind
// the WGPUBuffer that holds the original counts, which WebGPU would otherwise refuse.
const Buffer& Dispatches::clamp(const hal::Binding& counts, const GroupCounts& at_most) {
  ClampBlock block(at_most, grid_limit());
  const std::uint64_t total = block.pieces();
  if (total > kMaxIndirectParts) {
    fail(Errc::unsupported,
         "an indirect grid of at most {} x {} x {} groups takes {} WebGPU dispatches, and the "
         "limit is {}; lower at_most",
         at_most[0], at_most[1], at_most[2], total, kMaxIndirectParts);
  }
  if (!clamp_) clamp_.emplace(encoder_.context(), BuiltIn::clamp);
  const Buffer& clamped = encoder_.scratch(Encoder::kCounts, total * sizeof(GroupCounts));
  const std::array windows = {encoder_.window(range_of(counts)),
                              Range{&clamped, 0, clamped.bytes()}};
  block.asked.address = counts.offset - windows[0].offset;
  encoder_.bind(*clamp_, windows, std::as_bytes(std::span(&block, 1)));
  encoder_.dispatch(block.groups());
  return clamped;
}

GroupCounts Dispatches::grid_limit() const {
  const std::uint32_t most = encoder_.context().limits().maxComputeWorkgroupsPerDimension;
  return {most, most, most};
}

void Dispatches::hold(const Kernel& kernel, const GroupCounts& groups, std::uint32_t command) {
  held_.push_back({&kernel, groups, command, held_buffers_.size(), held_blocks_.size()});
  held_buffers_.insert(held_buffers_.end(), buffers_.begin(), buffers_.end());
  if constexpr (kInBrowser) held_used_.insert(held_used_.end(), used_.begin(), used_.end());
  held_blocks_.insert(held_blocks_.end(), arguments_.begin(), arguments_.end());
}

std::span<const Range> Dispatches::buffers_of(const Held& held) const {
  return std::span(held_buffers_).subspan(held.first_buffer, held.kernel->buffers().size());
}

void Dispatches::run_alone(const Held& held) {
  const std::span<const Range> buffers = buffers_of(held);
  const std::span block(&held_blocks_[held.block], held.kernel->signature().block_bytes);
  stopwatch_.start();
  if constexpr (kInBrowser) {
    buffers_.assign(buffers.begin(), buffers.end());
    arguments_.assign(block.begin(), block.end());
    narrow_windows(*held.kernel, std::span(held_used_).subspan(held.first_buffer, buffers.size()));
    encoder_.bind(bind_equals_once(*held.kernel).pipeline(), buffers_, arguments_);
  } else {
    encoder_.bind(held.kernel->pipeline(), buffers, block);
  }
  encoder_.dispatch(held.groups);
  stopwatch_.stop({&held.command, 1});
}

void Dispatches::run_merged(std::span<const Held> layers) {
  const Held& first = layers.front();
  const Kernel* kernel = first.kernel;
  const std::size_t bytes = kernel->signature().block_bytes;
  std::span<const Range> buffers = buffers_of(first);
  // Two windows on a WGPUBuffer that is too large for one may partly overlap.
  const auto is_window = [&](const Range& range) {
    return range.buffer->bytes() > encoder_.context().max_binding();
  };
  if (!kernel->worth_merging(layers.size() - 1) ||
      (kInBrowser && std::ranges::any_of(buffers, is_window))) {
    for (const Held& held : layers) run_alone(held);
    return;
  }
  if constexpr (kInBrowser) {
    buffers_.assign(buffers.begin(), buffers.end());
    kernel = &bind_equals_once(*kernel);
    buffers = buffers_;
  }
  const auto count = static_cast<std::uint32_t>(layers.size());
  arguments_.resize(count * bytes);
  merged_commands_.clear();
  for (std::uint32_t layer = 0; layer < count; ++layer) {
    std::memcpy(&arguments_[layer * bytes], &held_blocks_[layers[layer].block], bytes);
    // The kernel adds this to its group's index, so each layer sees itself at z = 0.
    set_first_group(&arguments_[layer * bytes], {0, 0, 0 - layer});
    merged_commands_.push_back(layers[layer].command);
  }
  const Pipeline& merged = kernel->merged(encoder_.context());
  stopwatch_.start();
  encoder_.bind(merged, buffers, arguments_);
  encoder_.dispatch({first.groups[0], first.groups[1], count});
  stopwatch_.stop(merged_commands_);
}

void Dispatches::end_level() {
  merge_alike(
      std::span(held_),
      [&](const Held& held) { return MergeKey{held.kernel, held.groups, buffers_of(held)}; },
      [&](const Held& held) {
        return std::min<std::size_t>(most_layers(held.groups, grid_limit()),
                                     kMergedBytes / held.kernel->signature().block_bytes);
      },
      [&](std::span<const Held> layers) { run_merged(layers); });
  drop_held();
}

void Dispatches::drop_held() {
  held_.clear();
  held_buffers_.clear();
  held_used_.clear();
  held_blocks_.clear();
}

void Dispatches::dispatch(const hal::Batch& batch, std::uint32_t index) {
  const hal::Command& command = batch.commands[index];
  const auto& given = static_cast<const Kernel&>(*command.kernel);
  const bool generated = given.artifact().generated;
  const Bindings bindings = batch.bindings(command);
  buffers_.clear();
  bounces_.clear();
  used_.clear();
  if (generated) {
    prepare_generated(given, bindings, batch.report, batch.data(command));
  } else {
    stopwatch_.start();
    prepare_foreign(given, bindings, batch.data(command));
  }
  const bool overlaps = !kInBrowser && generated && find_overlaps(given, bindings);
  const Kernel* chosen = overlaps ? &given.shared(encoder_.context(), sharing_) : &given;

  const GroupCounts limit = grid_limit();
  const bool direct = batch.header(command).indirect == 0;
  if (generated && direct && given.objects().empty() && fits_in_one_piece(command.groups, limit)) {
    return hold(*chosen, command.groups, index);
  }
  if (kInBrowser && generated) {
    narrow_windows(given, used_);
    chosen = &bind_equals_once(given);
  }
  const Kernel& kernel = *chosen;
  const Objects& objects = kernel.objects();
  if (generated) stopwatch_.start();
  const Buffer* counts = direct ? nullptr : &clamp(bindings.back(), command.groups);
  const Kernel::Variant* variant =
      objects.empty()
          ? nullptr
          : &kernel.variant(encoder_.context(), objects.variant_of(batch.data(command)));
  // wgpu 29 loses track of a texture's parts when one compute pass takes them up one after another.
  if (variant != nullptr && !kInBrowser) encoder_.end_pass();
  std::uint64_t done = 0;
  for_each_piece(command.groups, limit, [&](GroupCounts first, GroupCounts count) {
    if (generated) set_first_group(arguments_.data(), first);
    encoder_.bind(variant != nullptr ? variant->pipeline : kernel.pipeline(), buffers_, arguments_);
    if (variant != nullptr)
      encoder_.bind_objects(objects.bind(encoder_, variant->objects, batch.data(command)));
    if (counts != nullptr) return encoder_.dispatch_indirect(*counts, done++ * sizeof(GroupCounts));
    encoder_.dispatch(count);
  });

  for (const auto& [home, copy, written] : bounces_) {
    if (written) transfers_.copy({copy, 0, home.bytes}, *home.buffer, home.offset);
  }
  stopwatch_.stop({&index, 1});
}

}  // namespace plait::webgpu
