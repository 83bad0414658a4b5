#include "backends/d3d12/queue/command_list.hpp"

#include <algorithm>
#include <cstring>

#include "base/math.hpp"

namespace plait::d3d12 {
namespace {

constexpr std::uint64_t kFirstChunk = 64 << 10, kLargestChunk = 4 << 20;
// By D3D12_DESCRIPTOR_HEAP_TYPE.
constexpr std::array<UINT, 2> kHeapLengths = {2048, 512};
constexpr std::size_t kMostDescriptorsAtOnce =
    4 * kMaxArguments;  // Each stage may have a sampler twice.

}  // namespace

CommandList::CommandList(const Context& context)
    : context_(context),
      allocator_(context.create<ID3D12CommandAllocator>("make a command allocator",
                                                        &ID3D12Device::CreateCommandAllocator,
                                                        D3D12_COMMAND_LIST_TYPE_DIRECT)),
      native_(context.create<ID3D12GraphicsCommandList>(
          "make a command list", &ID3D12Device::CreateCommandList, 0U,
          D3D12_COMMAND_LIST_TYPE_DIRECT, allocator_.get(), nullptr)) {}

void CommandList::reset() {
  context_.check(allocator_->Reset(), "reset a command allocator");
  context_.check(native_->Reset(allocator_.get(), nullptr), "reset a command list");
  chunk_ = used_ = heaps_in_use_ = 0;
  has_come_back = false;
  blocks_.clear();
  bases_.clear();
  held_.clear();
  marks_.clear();
}

void CommandList::close() {
  if (!marks_.empty()) {
    native_->ResolveQueryData(queries_.get(), D3D12_QUERY_TYPE_TIMESTAMP, 0,
                              static_cast<UINT>(marks_.size()), ticks_->native.get(), 0);
  }
  context_.check(native_->Close(), "record a command list");
}

// Every chunk can hold the largest block.
Range CommandList::allocate(std::uint64_t bytes) {
  if (!chunks_.empty() && used_ + bytes > chunks_[chunk_]->bytes) {
    ++chunk_;
    used_ = 0;
  }
  if (chunk_ == chunks_.size()) {
    const std::uint64_t next = chunks_.empty() ? kFirstChunk : 4 * chunks_.back()->bytes;
    chunks_.push_back(context_.create_buffer(Pool::upload, std::min(next, kLargestChunk)));
  }
  const std::uint64_t start = std::exchange(used_, used_ + round_up(bytes, kBindingAlignment));
  return {chunks_[chunk_].get(), start, bytes};
}

// The memory is write-combined, so nothing here reads it.
void CommandList::write(const Block& block, const std::byte* source) const {
  const ShaderStage& stage = *block.stage;
  const bool computes = stage.program.stage == Stage::compute;
  if (!computes) std::memset(block.host, 0, sizeof(hal::GridHeader));
  for (const auto& [from, to, bytes] : stage.program.moves) {
    std::memcpy(block.host + to, source + from, bytes);
  }
  std::memcpy(block.host + (computes ? offsetof(hal::GridHeader, first_group) : 0),
              block.start.data(), sizeof block.start);
  for (std::size_t base = block.first_base; const ShaderStage::Use& use : stage.buffers) {
    std::uint64_t address = 0;
    std::memcpy(&address, source + use.from, sizeof address);
    address -= bases_[base++];
    if (use.slot.kind == Slot::Kind::draw_counts) continue;
    std::memcpy(block.host + use.slot.at, &address, sizeof address);
  }
}

std::uint64_t CommandList::add_block(const hal::Batch& batch, const ShaderStage& stage,
                                     const Arguments& arguments) {
  const Range place = allocate(stage.program.block_bytes);
  Block block = {
      &stage,       place.buffer->host + place.offset, arguments.command, 0, arguments.start,
      bases_.size()};
  for (std::size_t at = 0; at < arguments.buffers.size(); ++at) {
    const Range& range = arguments.buffers[at];
    bases_.push_back(arguments.addresses[at] - (range.offset - range.window()));
  }
  write(block, arguments.block);
  if (arguments.command != Arguments::kOwn) {
    block.offset =
        static_cast<std::uint32_t>(arguments.block - batch.data(batch.commands[block.command]));
    blocks_.push_back(block);
  }
  return place.buffer->address + place.offset;
}

void CommandList::refill(const hal::Batch& batch) const {
  for (const Block& block : blocks_) {
    write(block, batch.data(batch.commands[block.command]) + block.offset);
  }
}

bool CommandList::reserve_descriptors() {
  const auto has_room = [&](std::size_t type) {
    return descriptors_[type] + kMostDescriptorsAtOnce <= kHeapLengths[type];
  };
  if (heaps_in_use_ != 0 && has_room(0) && has_room(1)) return false;
  if (heaps_in_use_ == heaps_.size()) {
    Heaps made;
    for (std::size_t type = 0; type < kHeapLengths.size(); ++type) {
      const D3D12_DESCRIPTOR_HEAP_DESC desc = {static_cast<D3D12_DESCRIPTOR_HEAP_TYPE>(type),
                                               kHeapLengths[type],
                                               D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
      made.of_type[type] = context_.create<ID3D12DescriptorHeap>(
          "make a descriptor heap", &ID3D12Device::CreateDescriptorHeap, &desc);
    }
    heaps_.push_back(std::move(made));
  }
  const auto& [views, samplers] = heaps_[heaps_in_use_++].of_type;
  std::array both = {views.get(), samplers.get()};
  native_->SetDescriptorHeaps(both.size(), both.data());
  descriptors_ = {};
  return true;
}

CommandList::Table CommandList::add_table(D3D12_DESCRIPTOR_HEAP_TYPE type, std::size_t count) {
  ID3D12DescriptorHeap& heap = *heaps_[heaps_in_use_ - 1].of_type[type];
  const UINT stride = context_.device().GetDescriptorHandleIncrementSize(type);
  const std::size_t start = std::exchange(descriptors_[type], descriptors_[type] + count) * stride;
  return {{heap.GetCPUDescriptorHandleForHeapStart().ptr + start},
          {heap.GetGPUDescriptorHandleForHeapStart().ptr + start},
          stride};
}

void CommandList::hold(std::shared_ptr<const Buffer> buffer) {
  if (std::ranges::count(held_, buffer) == 0) held_.push_back(std::move(buffer));
}

void CommandList::time_commands(std::size_t most) {
  const std::uint64_t bytes = round_up(2 * most * sizeof(std::uint64_t), kBindingAlignment);
  if (ticks_ && ticks_->bytes >= bytes) return;
  const D3D12_QUERY_HEAP_DESC desc = {D3D12_QUERY_HEAP_TYPE_TIMESTAMP,
                                      static_cast<UINT>(bytes / sizeof(std::uint64_t))};
  queries_ =
      context_.create<ID3D12QueryHeap>("make a query heap", &ID3D12Device::CreateQueryHeap, &desc);
  ticks_ = context_.create_buffer(Pool::host, bytes);
}

void CommandList::mark(std::uint32_t command) {
  if (!ticks_) return;
  native_->EndQuery(queries_.get(), D3D12_QUERY_TYPE_TIMESTAMP, static_cast<UINT>(marks_.size()));
  marks_.push_back(command);
}

std::vector<hal::Timing> CommandList::timings() const {
  UINT64 frequency = 0;
  if (FAILED(context_.queue().GetTimestampFrequency(&frequency)) || frequency == 0) return {};
  const auto nanoseconds = [&](std::size_t mark) {
    constexpr std::uint64_t kInSecond = 1'000'000'000;
    std::uint64_t ticks = 0;
    std::memcpy(&ticks, ticks_->host + mark * sizeof ticks, sizeof ticks);
    return static_cast<std::int64_t>(ticks / frequency * kInSecond +
                                     ticks % frequency * kInSecond / frequency);
  };
  std::vector<hal::Timing> all;
  for (std::size_t mark = 0; mark + 1 < marks_.size(); mark += 2) {
    all.push_back({marks_[mark], nanoseconds(mark), nanoseconds(mark + 1)});
  }
  return all;
}

std::uint64_t CommandList::bytes() const {
  constexpr std::uint64_t kBytesOfHeaps = 128 << 10;
  std::uint64_t sum = heaps_.size() * kBytesOfHeaps;
  for (const auto& chunk : chunks_) sum += chunk->bytes;
  for (const auto& buffer : held_) sum += buffer->bytes;
  return sum;
}

}  // namespace plait::d3d12
