#include "backends/webgpu/queue/transfers.hpp"

#include <algorithm>

#include "backends/common/transfer_parts.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

constexpr std::uint64_t kMostTransferGroups = 65535;  // Threads loop over the rest.

bool in_whole_words(const hal::Transfer& transfer) {
  return transfer.rank == 0 && (transfer.from | transfer.to | transfer.run) % 4 == 0;
}

}  // namespace

void Transfers::run_kernel(const Buffer* from, const Buffer& to, hal::Transfer part,
                           std::span<const std::byte> pattern) {
  if (!kernel_) kernel_.emplace(encoder_.context(), BuiltIn::transfer);
  const Span source = source_span(part);
  const Span target = target_span(part);
  const Range read = {from, source.start, source.bytes},
              written = {&to, target.start, target.bytes};
  std::array windows = {from != nullptr ? encoder_.window(read) : encoder_.placeholder(),
                        encoder_.window(written)};
  if (kInBrowser && from == &to) {
    windows = {Encoder::narrow_window(read), Encoder::narrow_window(written)};
    if (overlap(windows[0], windows[1])) return move_through_scratch(to, part);
  }
  part.from -= windows[0].offset;
  part.to -= windows[1].offset;
  const TransferLaunch launch(part, pattern, TransferLaunch::Cells::words);
  const std::uint64_t limit = encoder_.context().limits().maxComputeWorkgroupsPerDimension;
  const auto groups =
      static_cast<std::uint32_t>(std::min({launch.groups(), limit, kMostTransferGroups}));
  const TransferBlock block = launch.block(groups);
  encoder_.bind(*kernel_, windows, std::as_bytes(std::span(&block, 1)).first(launch.block_bytes()));
  encoder_.dispatch({groups, 1, 1});
}

void Transfers::move_through_scratch(const Buffer& buffer, const hal::Transfer& transfer) {
  for_each_part(transfer, Encoder::kStagedBytes, [&](const hal::Transfer& part) {
    const Buffer& gathered = encoder_.scratch(Encoder::kGathered, part.runs() * part.run);
    move(buffer, gathered, with_packed_target(part));
    move(gathered, buffer, with_packed_source(part));
  });
}

void Transfers::run_in_parts(const Buffer* from, const Buffer& to, const hal::Transfer& transfer,
                             std::span<const std::byte> pattern) {
  for_each_part(transfer, encoder_.context().max_binding() - kBindingAlignment,
                [&](const hal::Transfer& part) { run_kernel(from, to, part, pattern); });
}

void Transfers::move(const Buffer& from, const Buffer& to, const hal::Transfer& transfer) {
  if (&from != &to && in_whole_words(transfer)) {
    return encoder_.copy({&from, transfer.from, transfer.run}, to, transfer.to);
  }
  run_in_parts(&from, to, transfer, {});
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
  run_in_parts(nullptr, to, transfer, pattern);
}

}  // namespace plait::webgpu
