// A command list with all that it reads while it runs: argument blocks, descriptors and queries.
//
// The blocks lie in memory and not in the list. So a batch that differs from the recorded one only
// in its values, or in its views of the same allocations, runs the list again with new blocks.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <plait/hal/timers.hpp>

#include "backends/common/grid.hpp"
#include "backends/d3d12/driver/pipeline.hpp"

namespace plait::d3d12 {

/// What one stage gets for one dispatch or draw.
struct Arguments {
  static constexpr std::uint32_t kOwn = ~0U;

  const std::byte* block = nullptr;
  std::uint32_t command = kOwn;  ///< Whose data has the block, unless the back end has made it.
  /// One for each of ShaderStage::buffers. Their addresses in the block are in these.
  std::span<const Range> buffers = {};
  std::span<const std::uint64_t> addresses =
      {};  ///< Of each range's first byte, as the block has it.
  /// A kernel's first group, or a vertex shader's DrawHeader.
  std::array<std::uint32_t, 3> start = {};
};

class CommandList {
 public:
  explicit CommandList(const Context& context);

  /// Starts to record it afresh. It must not be running.
  void reset();
  void close();
  ID3D12GraphicsCommandList& native() const { return *native_; }

  /// Writes the stage's block, and returns its address.
  std::uint64_t add_block(const hal::Batch& batch, const ShaderStage& stage,
                          const Arguments& arguments);
  /// Writes every block again, from a batch with the same key.
  void refill(const hal::Batch& batch) const;

  struct Table {
    D3D12_CPU_DESCRIPTOR_HANDLE at(std::size_t index) const { return {host.ptr + index * stride}; }

    D3D12_CPU_DESCRIPTOR_HANDLE host;
    D3D12_GPU_DESCRIPTOR_HANDLE device;
    UINT stride;
  };
  /// Makes room for all tables of one dispatch or draw. Returns true if that took new heaps, which
  /// unbinds the earlier tables.
  bool reserve_descriptors();
  Table add_table(D3D12_DESCRIPTOR_HEAP_TYPE type, std::size_t count);

  /// Keeps scratch memory for as long as the list may run.
  void hold(std::shared_ptr<const Buffer> buffer);

  void time_commands(std::size_t most);
  /// Does nothing unless the list is timed. Each command is marked at its start and at its end.
  void mark(std::uint32_t command);
  /// Null unless the list is timed. It must be in the state of a copy's target when the list
  /// closes.
  const Buffer* ticks() const { return ticks_.get(); }
  std::vector<hal::Timing> timings() const;

  /// The memory that it keeps.
  std::uint64_t bytes() const;

  hal::Digest key;           ///< Zero if it cannot be used again.
  std::uint64_t replay = 0;  ///< That of the batch whose blocks it has.
  bool has_come_back = false;

 private:
  struct Block {
    const ShaderStage* stage;
    std::byte* host;
    std::uint32_t command, offset;  // Where the batch has it.
    std::array<std::uint32_t, 3> start;
    std::size_t first_base;  // In bases_.
  };
  struct Heaps {
    std::array<Com<ID3D12DescriptorHeap>, 2> of_type;  // Views, and samplers.
  };

  void write(const Block& block, const std::byte* source) const;
  Range allocate(std::uint64_t bytes);

  const Context& context_;
  Com<ID3D12CommandAllocator> allocator_;
  Com<ID3D12GraphicsCommandList> native_;
  std::vector<std::unique_ptr<Buffer>> chunks_;
  std::size_t chunk_ = 0;
  std::uint64_t used_ = 0;  // Of that chunk.
  std::vector<Block> blocks_;
  std::vector<std::uint64_t> bases_;  // What each buffer's address in a block is counted from.
  std::vector<Heaps> heaps_;
  std::size_t heaps_in_use_ = 0;
  std::array<std::size_t, 2> descriptors_ = {};  // Taken from each of the last heaps in use.
  std::vector<std::shared_ptr<const Buffer>> held_;
  Com<ID3D12QueryHeap> queries_;
  std::unique_ptr<Buffer> ticks_;
  std::vector<std::uint32_t> marks_;
};

}  // namespace plait::d3d12
