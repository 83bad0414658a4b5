#include "backends/d3d12/queue/compute.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/common/transfer_parts.hpp"
#include "base/error.hpp"

namespace plait::d3d12 {
namespace {

constexpr std::uint32_t kMostGroups = D3D12_CS_DISPATCH_MAX_THREAD_GROUPS_PER_DIMENSION;
constexpr GroupCounts kGridLimit = {kMostGroups, kMostGroups, kMostGroups};
// Every piece of an indirect grid is recorded, however few of them the counts will reach.
constexpr std::uint64_t kMostIndirectPieces = std::uint64_t{1} << 20;
constexpr auto kUnordered = D3D12_RESOURCE_STATE_UNORDERED_ACCESS;

// The block's two addresses are offsets in the buffers.
template <class Block>
void launch_built_in(Encoder& encoder, BuiltIn which, const Block& block,
                     const std::array<Range, 2>& buffers, const GroupCounts& groups) {
  const Kernel& kernel = encoder.kernel(which);
  const std::array addresses = {buffers[0].offset, buffers[1].offset};
  encoder.set_pipeline(kernel, kernel.state(nullptr));
  encoder.bind(kernel.stages()[0], {.block = reinterpret_cast<const std::byte*>(&block),
                                    .buffers = buffers,
                                    .addresses = addresses});
  encoder.native.Dispatch(groups[0], groups[1], groups[2]);
}

// A fill has a pattern, and its target as its source.
void launch_transfer(Encoder& encoder, const Buffer& from, const Buffer& to,
                     const hal::Transfer& transfer, std::span<const std::byte> pattern) {
  for_each_part(transfer, kLargestWindow - kBindingAlignment, [&](const hal::Transfer& part) {
    const Span source = source_span(part), target = target_span(part);
    const TransferLaunch launch(part, pattern, TransferLaunch::Cells::words);
    const auto groups =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(launch.groups(), kMostGroups));
    launch_built_in(encoder, BuiltIn::transfer, launch.block(groups),
                    {Range{&from, source.start}, Range{&to, target.start}}, {groups, 1, 1});
  });
}

class ComputeLevel {
 public:
  ComputeLevel(Encoder& encoder, std::span<const std::uint32_t> commands)
      : encoder_(encoder), batch_(encoder.batch), commands_(commands) {}

  void run() {
    clamp_indirect_grids();
    copies_natively_ = true;
    if (!gather_states()) {
      copies_natively_ = false;
      gather_states();
    }
    for (const auto& [buffer, state] : states_) encoder_.barriers.need(*buffer, state);
    encoder_.flush_barriers();
    for (const std::uint32_t index : commands_) {
      encoder_.list.mark(index);
      batch_.commands[index].op == hal::Op::dispatch ? dispatch(index) : transfer(index);
      encoder_.list.mark(index);
    }
  }

 private:
  static const Kernel& kernel_of(const hal::Command& command) {
    return static_cast<const Kernel&>(*command.kernel);
  }
  bool is_indirect(const hal::Command& command) const {
    return command.op == hal::Op::dispatch && batch_.header(command).indirect != 0;
  }
  bool is_native_copy(const hal::Command& command) const {
    const auto bindings = batch_.bindings(command);
    return copies_natively_ && command.op == hal::Op::copy && batch_.transfer(command).rank == 0 &&
           bindings[0].memory != bindings[1].memory;
  }

  void find_buffers(const hal::Command& command) {
    buffers_.ranges.clear();
    buffers_.addresses.clear();
    for (const ShaderStage::Use& use : kernel_of(command).stages()[0].buffers) {
      encoder_.find_buffer(use, batch_.bindings(command), buffers_);
    }
  }

  // Returns false if a buffer would need two.
  bool gather_states() {
    bool agree = true;
    const auto need = [&](const Buffer* buffer, D3D12_RESOURCE_STATES state) {
      agree &= states_.try_emplace(buffer, state).first->second == state;
    };
    states_.clear();
    if (counts_ != nullptr) need(counts_, D3D12_RESOURCE_STATE_INDIRECT_ARGUMENT);
    for (const std::uint32_t index : commands_) {
      const hal::Command& command = batch_.commands[index];
      const auto bindings = batch_.bindings(command);
      if (command.op == hal::Op::dispatch) {
        find_buffers(command);
        for (const Range& range : buffers_.ranges) need(range.buffer, kUnordered);
        encoder_.need_textures(kernel_of(command).stages()[0], batch_.data(command));
      } else if (is_native_copy(command)) {
        need(range_of(bindings[0]).buffer, D3D12_RESOURCE_STATE_COPY_SOURCE);
        need(range_of(bindings[1]).buffer, D3D12_RESOURCE_STATE_COPY_DEST);
      } else {
        for (const hal::Binding& binding : bindings) need(range_of(binding).buffer, kUnordered);
      }
    }
    return agree;
  }

  // Writes the counts of each piece of each indirect grid to `counts_`, one after another.
  void clamp_indirect_grids() {
    std::uint64_t pieces = 0;
    std::vector<const hal::Command*> grids;
    for (const std::uint32_t index : commands_) {
      const hal::Command& command = batch_.commands[index];
      if (!is_indirect(command)) continue;
      const std::uint64_t own = ClampBlock(command.groups, kGridLimit).pieces();
      if (own > kMostIndirectPieces) {
        fail(
            Errc::unsupported,
            "an indirect grid of at most {} x {} x {} groups takes {} Direct3D dispatches, and the "
            "limit is {}; lower at_most",
            command.groups[0], command.groups[1], command.groups[2], own, kMostIndirectPieces);
      }
      pieces += own;
      grids.push_back(&command);
      encoder_.barriers.need(*range_of(batch_.bindings(command).back()).buffer, kUnordered);
    }
    if (grids.empty()) return;
    counts_ = &encoder_.scratch(Shared::Scratch::counts, pieces * sizeof(GroupCounts));
    encoder_.barriers.need(*counts_, kUnordered);
    encoder_.flush_barriers();
    std::uint64_t at = 0;
    for (const hal::Command* command : grids) {
      const Range asked = range_of(batch_.bindings(*command).back());
      ClampBlock block(command->groups, kGridLimit);
      block.asked.address = asked.offset;
      block.clamped.address = at;
      launch_built_in(encoder_, BuiltIn::clamp, block, {asked, Range{counts_, at}}, block.groups());
      at += block.pieces() * sizeof(GroupCounts);
    }
  }

  void dispatch(std::uint32_t index) {
    const hal::Command& command = batch_.commands[index];
    const Kernel& kernel = kernel_of(command);
    const std::byte* block = batch_.data(command);
    ID3D12PipelineState* state = kernel.state(block);
    find_buffers(command);
    for_each_piece(command.groups, kGridLimit, [&](GroupCounts first, GroupCounts count) {
      encoder_.set_pipeline(kernel, state);
      encoder_.bind(kernel.stages()[0], {block, index, buffers_.ranges, buffers_.addresses, first});
      if (!is_indirect(command)) return encoder_.native.Dispatch(count[0], count[1], count[2]);
      encoder_.native.ExecuteIndirect(
          encoder_.context().indirect(D3D12_INDIRECT_ARGUMENT_TYPE_DISPATCH, sizeof(GroupCounts)),
          1, counts_->native.get(), next_piece_++ * sizeof(GroupCounts), nullptr, 0);
    });
  }

  void transfer(std::uint32_t index) {
    const hal::Command& command = batch_.commands[index];
    const Buffer& from = *range_of(batch_.bindings(command).front()).buffer;
    const Buffer& to = *range_of(batch_.bindings(command).back()).buffer;
    hal::Transfer transfer = batch_.transfer(command);
    transfer.to -= to.address;
    if (command.op == hal::Op::fill) {
      transfer.from = 0;
      transfer.from_stride = {};
      return launch_transfer(encoder_, to, to, transfer, batch_.pattern(command));
    }
    transfer.from -= from.address;
    transfer.pattern_bytes = 0;
    if (!is_native_copy(command)) return launch_transfer(encoder_, from, to, transfer, {});
    encoder_.native.CopyBufferRegion(to.native.get(), transfer.to, from.native.get(), transfer.from,
                                     transfer.run);
  }

  Encoder& encoder_;
  const hal::Batch& batch_;
  std::span<const std::uint32_t> commands_;
  bool copies_natively_ = false;
  std::unordered_map<const Buffer*, D3D12_RESOURCE_STATES> states_;
  BoundBuffers buffers_;
  const Buffer* counts_ = nullptr;
  std::uint64_t next_piece_ = 0;
};

}  // namespace

void encode_compute(Encoder& encoder, std::span<const std::uint32_t> commands) {
  if (!commands.empty()) ComputeLevel(encoder, commands).run();
}

void copy_by_kernel(Encoder& encoder, const Buffer& from, const Buffer& to,
                    const hal::Transfer& transfer) {
  encoder.barriers.order_accesses();  // The last kernel may have used the same scratch memory.
  encoder.barriers.need(from, kUnordered);
  encoder.barriers.need(to, kUnordered);
  encoder.flush_barriers();
  launch_transfer(encoder, from, to, transfer, {});
}

}  // namespace plait::d3d12
