#include "backends/webgpu/kernels/dispatches.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/webgpu/kernels/merging.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "embedded/webgpu_clamp.hpp"

namespace plait::webgpu {
namespace {

// The uniform of clamp.wgsl.
struct ClampArguments {
  std::array<std::uint32_t, 3> at_most;
  std::uint32_t first_word;
  std::array<std::uint32_t, 3> parts;
  std::uint32_t part_groups;
};

constexpr std::uint32_t kClampThreads = 64;
// Every part of an indirect grid is encoded, however few of them the counts will reach.
constexpr std::uint64_t kMaxIndirectParts = std::uint64_t{1} << 20;

void set_first_group(std::byte* block, const std::array<std::uint32_t, 3>& first) {
  std::memcpy(block + offsetof(hal::GridHeader, first_group), &first, sizeof first);
}

bool overlap(const hal::Binding& a, const hal::Binding& b) {
  return a.memory == b.memory &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

}  // namespace

void Dispatches::prepare_generated(const Kernel& kernel, Bindings bindings,
                                   const std::byte* block) {
  arguments_.assign(block, block + kernel.signature().block_bytes);
  for (const BufferSlot& slot : kernel.buffers()) {
    const hal::Binding& binding = bindings[slot.binding];
    if (binding.bytes == 0) {
      buffers_.push_back(encoder_.placeholder());
      continue;
    }
    const Range& window = buffers_.emplace_back(encoder_.window(range_of(binding)));
    move_address(&arguments_[slot.offset], binding, binding.offset - window.offset);
  }
}

Range Dispatches::bounce(const Kernel& kernel, Bindings bindings, std::size_t index) {
  const hal::Binding& binding = bindings[index];
  const Range home = range_of(binding);
  const bool written = binding.access != Access::read;
  for (const hal::Binding& other : bindings) {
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
  for (std::size_t index = 0; index < bindings.size(); ++index) {
    const hal::Binding& binding = bindings[index];
    const std::uint64_t least = convention.least_bytes[index];
    if (binding.bytes == 0) {
      buffers_.push_back({&encoder_.scratch(index, least), 0, least});
    } else if (binding.offset % alignment != 0 || binding.bytes % 4 != 0) {
      buffers_.push_back(bounce(kernel, bindings, index));
    } else {
      buffers_.push_back(range_of(binding));
    }
  }
}

// Besides clamping, this frees the dispatch to bind the WGPUBuffer that holds its counts.
const Buffer& Dispatches::clamp(const hal::Binding& counts, const Counts& at_most,
                                const Counts& parts) {
  const Context& context = encoder_.context();
  const std::uint64_t total = std::uint64_t{parts[0]} * parts[1] * parts[2];
  if (total > kMaxIndirectParts) {
    fail(Errc::unsupported,
         "an indirect grid of at most {} x {} x {} groups takes {} WebGPU dispatches, and the "
         "limit is {}; lower at_most",
         at_most[0], at_most[1], at_most[2], total, kMaxIndirectParts);
  }
  if (!clamp_) {
    clamp_.emplace(context, "clamp", embedded::webgpu_clamp(), "main",
                   Interface{2, sizeof(ClampArguments)});
  }
  const Buffer& clamped = encoder_.scratch(Encoder::kCounts, total * sizeof(Counts));
  const std::array windows = {encoder_.window(range_of(counts)),
                              Range{&clamped, 0, clamped.bytes()}};
  const ClampArguments arguments = {
      at_most, static_cast<std::uint32_t>((counts.offset - windows[0].offset) / 4), parts,
      context.limits().maxComputeWorkgroupsPerDimension};
  encoder_.bind(*clamp_, windows, std::as_bytes(std::span(&arguments, 1)));
  encoder_.dispatch({static_cast<std::uint32_t>(divide_up(total, kClampThreads)), 1, 1});
  return clamped;
}

void Dispatches::hold(const Kernel& kernel, const Counts& groups, std::uint32_t command) {
  Merge* merge = std::find_if(merges_.data(), merges_.data() + open_, [&](const Merge& open) {
    return open.kernel == &kernel && open.groups == groups && open.buffers == buffers_;
  });
  if (merge == merges_.data() + open_) {
    if (open_ == merges_.size()) end_level();
    merge = &merges_[open_++];
    merge->kernel = &kernel;
    merge->groups = groups;
    merge->buffers = buffers_;
    merge->blocks.clear();
    merge->commands.clear();
  }
  if (merge->blocks.size() + arguments_.size() > kMergedBytes ||
      merge->blocks.size() / arguments_.size() ==
          encoder_.context().limits().maxComputeWorkgroupsPerDimension) {
    run(*merge);
  }
  merge->blocks.insert(merge->blocks.end(), arguments_.begin(), arguments_.end());
  merge->commands.push_back(command);
}

void Dispatches::run(Merge& merge) {
  const Kernel& kernel = *merge.kernel;
  const std::size_t bytes = kernel.signature().block_bytes;
  const auto layers = static_cast<std::uint32_t>(merge.blocks.size() / bytes);
  if (kernel.worth_merging(layers - 1)) {
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      // It wraps, so that each layer sees itself at z = 0.
      set_first_group(&merge.blocks[layer * bytes], {0, 0, 0 - layer});
    }
    const Pipeline& merged = kernel.merged(encoder_.context());
    stopwatch_.start();
    encoder_.bind(merged, merge.buffers, merge.blocks);
    encoder_.dispatch({merge.groups[0], merge.groups[1], layers});
    stopwatch_.stop(merge.commands);
  } else {
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      stopwatch_.start();
      encoder_.bind(kernel.pipeline(), merge.buffers, {&merge.blocks[layer * bytes], bytes});
      encoder_.dispatch(merge.groups);
      stopwatch_.stop({&merge.commands[layer], 1});
    }
  }
  merge.blocks.clear();
  merge.commands.clear();
}

void Dispatches::end_level() {
  for (Merge& merge : std::span(merges_).first(std::exchange(open_, 0))) run(merge);
}

void Dispatches::dispatch(const hal::Batch& batch, std::uint32_t index) {
  const hal::Command& command = batch.commands[index];
  const auto& kernel = static_cast<const Kernel&>(*command.kernel);
  const bool generated = kernel.artifact().generated;
  const Bindings bindings = batch.bindings(command);
  buffers_.clear();
  bounces_.clear();
  if (generated) {
    prepare_generated(kernel, bindings, batch.data(command));
  } else {
    stopwatch_.start();
    prepare_foreign(kernel, bindings.first(kernel.buffers().size()), batch.data(command));
  }

  const std::uint32_t step = encoder_.context().limits().maxComputeWorkgroupsPerDimension;
  Counts parts;
  for (std::size_t axis = 0; axis < 3; ++axis) parts[axis] = (command.groups[axis] - 1) / step + 1;
  const bool direct = batch.header(command).indirect == 0;
  const Objects& objects = kernel.objects();
  if (generated && direct && objects.empty() && parts == Counts{1, 1, 1} &&
      command.groups[2] == 1) {
    return hold(kernel, command.groups, index);
  }
  if (generated) stopwatch_.start();
  const Buffer* counts = direct ? nullptr : &clamp(bindings.back(), command.groups, parts);
  const Kernel::Variant* variant =
      objects.empty() ? nullptr
                      : &kernel.variant(encoder_.context(), objects.variant_of(arguments_.data()));
  // wgpu 29 loses track of a texture's parts when one compute pass takes them up one after another.
  if (variant != nullptr) encoder_.end_pass();
  std::uint64_t done = 0;
  const auto run_part = [&](const Counts& first) {
    if (generated) set_first_group(arguments_.data(), first);
    encoder_.bind(variant != nullptr ? variant->pipeline : kernel.pipeline(), buffers_, arguments_);
    if (variant != nullptr)
      encoder_.bind_objects(objects.bind(encoder_, variant->objects, arguments_.data()));
    if (counts != nullptr) return encoder_.dispatch_indirect(*counts, done++ * sizeof(Counts));
    encoder_.dispatch({std::min(step, command.groups[0] - first[0]),
                       std::min(step, command.groups[1] - first[1]),
                       std::min(step, command.groups[2] - first[2])});
  };
  for (std::uint32_t z = 0; z < parts[2]; ++z) {
    for (std::uint32_t y = 0; y < parts[1]; ++y) {
      for (std::uint32_t x = 0; x < parts[0]; ++x) run_part({x * step, y * step, z * step});
    }
  }

  for (const auto& [home, copy, written] : bounces_) {
    if (written) transfers_.copy({copy, 0, home.bytes}, *home.buffer, home.offset);
  }
  stopwatch_.stop({&index, 1});
}

}  // namespace plait::webgpu
