#include "backends/webgpu/queue/transfers.hpp"

#include <algorithm>

#include "backends/webgpu/queue/geometry.hpp"
#include "base/math.hpp"
#include "embedded/webgpu_transfer.hpp"

namespace plait::webgpu {
namespace {

// The uniform of transfer.wgsl.
struct Arguments {
  struct Axis {
    std::uint32_t extent, source_stride, target_stride, unused;
  };

  std::uint32_t source_start, target_start, run, period;
  std::uint32_t words_per_run, threads, threads_per_row, rank;
  std::array<Axis, kMaxRank> axes;
};

constexpr std::uint32_t kGroupThreads = 256;
constexpr std::uint32_t kGroupsPerRow = 32768;

// The low 32 bits.
template <class Int>
std::uint32_t low(Int value) {
  return static_cast<std::uint32_t>(value);
}

bool in_whole_words(const hal::Transfer& transfer) {
  return transfer.rank == 0 && (transfer.from | transfer.to | transfer.run) % 4 == 0;
}

}  // namespace

void Transfers::run_kernel(const Buffer& from, const Buffer& to, const hal::Transfer& part) {
  if (!kernel_) {
    kernel_.emplace(encoder_.context(), "transfer", embedded::webgpu_transfer(), "main",
                    Interface{2, sizeof(Arguments)});
  }
  const Span source = source_span(part);
  const Span target = target_span(part);
  const std::array windows = {encoder_.window({&from, source.start, source.bytes}),
                              encoder_.window({&to, target.start, target.bytes})};
  Arguments arguments = {};
  std::uint64_t lead = part.to % 4;  // The most bytes that precede a run in its first word.
  for (std::uint32_t axis = 0; axis < part.rank; ++axis) {
    arguments.axes[part.rank - 1 - axis] = {low(part.extent[axis]), low(part.from_stride[axis]),
                                            low(part.to_stride[axis]), 0};
    if (part.to_stride[axis] % 4 != 0) lead = 3;
  }
  arguments.source_start = low(part.from - windows[0].offset);
  arguments.target_start = low(part.to - windows[1].offset);
  arguments.run = low(part.run);
  arguments.period = part.pattern_bytes;
  arguments.words_per_run = low(divide_up(lead + part.run, 4));
  arguments.threads = low(part.runs() * arguments.words_per_run);
  arguments.rank = part.rank;

  const std::uint64_t groups = divide_up(arguments.threads, kGroupThreads);
  const std::uint32_t rows = low(divide_up(groups, kGroupsPerRow));
  const std::uint32_t columns = low(divide_up(groups, rows));
  arguments.threads_per_row = columns * kGroupThreads;
  encoder_.bind(*kernel_, windows, std::as_bytes(std::span(&arguments, 1)));
  encoder_.dispatch({columns, rows, 1});
}

void Transfers::move(const Buffer& from, const Buffer& to, const hal::Transfer& transfer) {
  if (&from != &to && transfer.pattern_bytes == 0 && in_whole_words(transfer)) {
    return encoder_.copy({&from, transfer.from, transfer.run}, to, transfer.to);
  }
  for_each_part(transfer, encoder_.context().max_binding() - kBindingAlignment,
                [&](const hal::Transfer& part) { run_kernel(from, to, part); });
}

void Transfers::upload(const Buffer& to, const hal::Transfer& transfer) {
  if (in_whole_words(transfer)) {
    return encoder_.write(pointer_at<std::byte>(transfer.from), {&to, transfer.to, transfer.run});
  }
  for_each_part(transfer, Encoder::kStagedBytes, [&](const hal::Transfer& part) {
    const Encoder::Staged staged = encoder_.stage(part.runs() * part.run);
    hal::Transfer packing = with_packed_target(part);
    packing.to = address_of(staged.host);
    copy_on_host(packing);
    hal::Transfer unpacking = with_packed_source(part);
    unpacking.from = staged.range.offset;
    move(*staged.range.buffer, to, unpacking);
  });
}

void Transfers::download(const Buffer& from, const hal::Transfer& transfer) {
  for_each_part(transfer, Encoder::kStagedBytes, [&](const hal::Transfer& part) {
    if (part.rank == 0) return timeline_.read_back({&from, part.from, part.run}, part);
    const std::uint64_t bytes = part.runs() * part.run;
    const Buffer& gathered = encoder_.scratch(Encoder::kGathered, bytes);
    move(from, gathered, with_packed_target(part));
    timeline_.read_back({&gathered, 0, bytes}, part);
  });
}

void Transfers::copy(const Range& from, const Buffer& to, std::uint64_t offset) {
  hal::Transfer transfer = {};
  transfer.from = from.offset;
  transfer.to = offset;
  transfer.run = from.bytes;
  move(*from.buffer, to, transfer);
}

TransferSide side_of(const hal::Binding& binding) {
  if (binding.memory->host != nullptr) return {nullptr, binding.memory->address + binding.offset};
  return {range_of(binding).buffer, binding.offset};
}

void Transfers::copy(const TransferSide& from, const TransferSide& to, hal::Transfer transfer) {
  transfer.from += from.start;
  transfer.to += to.start;
  if (from.buffer == nullptr) return upload(*to.buffer, transfer);
  if (to.buffer == nullptr) return download(*from.buffer, transfer);
  move(*from.buffer, *to.buffer, transfer);
}

void Transfers::copy(const hal::Batch& batch, const hal::Command& command) {
  const hal::Binding& from = batch.bindings(command)[0];
  const hal::Binding& to = batch.bindings(command)[1];
  hal::Transfer transfer = batch.transfer(command);
  transfer.pattern_bytes = 0;
  transfer.from -= from.memory->address + from.offset;
  transfer.to -= to.memory->address + to.offset;
  copy(side_of(from), side_of(to), transfer);
}

void Transfers::fill(const hal::Batch& batch, const hal::Command& command) {
  const hal::Binding& binding = batch.bindings(command)[0];
  const Buffer& to = *range_of(binding).buffer;
  const std::span<const std::byte> pattern = batch.pattern(command);
  hal::Transfer transfer = batch.transfer(command);
  transfer.from = 0;
  transfer.from_stride = {};
  transfer.to -= binding.memory->address;

  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  if (in_whole_words(transfer) && std::all_of(pattern.begin(), pattern.end(), is_zero)) {
    return encoder_.clear({&to, transfer.to, transfer.run});
  }
  // The kernel is faster with a pattern of whole words.
  if (pattern.size() <= 2) transfer.pattern_bytes = 4;
  const Encoder::Staged staged = encoder_.stage(transfer.pattern_bytes);
  for (std::size_t at = 0; at < transfer.pattern_bytes; ++at) {
    staged.host[at] = pattern[at % pattern.size()];
  }
  transfer.from = staged.range.offset;
  move(*staged.range.buffer, to, transfer);
}

}  // namespace plait::webgpu
