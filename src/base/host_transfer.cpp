#include "base/host_transfer.hpp"

#include <algorithm>
#include <cstring>

#include "base/math.hpp"

namespace plait {
namespace {

constexpr std::uint64_t kPieceBytes = 64 << 10;
constexpr std::uint64_t kCostOfRun = 32;  // In bytes moved.

void repeat(std::byte* to, std::uint64_t bytes, std::span<const std::byte> pattern) {
  if (pattern.size() == 1) {
    std::memset(to, static_cast<int>(pattern[0]), bytes);
    return;
  }
  // Each copy doubles the filled part, up to a size that stays in the nearest cache.
  std::memcpy(to, pattern.data(), pattern.size());
  for (std::uint64_t done = pattern.size(), step = done; done < bytes;) {
    std::memcpy(to + done, to, std::min(step, bytes - done));
    done += step;
    if (step < 4096) step = done;
  }
}

}  // namespace

HostTransfer::HostTransfer(const hal::Transfer& transfer, std::span<const std::byte> pattern)
    : transfer_(transfer),
      pattern_(pattern),
      piece_bytes_(pattern.empty() ? kPieceBytes : round_up(kPieceBytes, pattern.size())),
      pieces_per_run_(divide_up(transfer.run, piece_bytes_)),
      runs_per_piece_(divide_up(kPieceBytes, transfer.run + kCostOfRun)),
      pieces_(divide_up(transfer.runs(), runs_per_piece_) * pieces_per_run_) {}

void HostTransfer::run(std::uint64_t first, std::uint64_t last) const {
  if (pieces_per_run_ == 1) {
    const std::uint64_t end = std::min(last * runs_per_piece_, transfer_.runs());
    return transfer_.for_each_run(first * runs_per_piece_, end,
                                  [&](auto from, auto to) { move(from, to, transfer_.run); });
  }
  while (first < last) {
    const std::uint64_t index = first / pieces_per_run_;
    const std::uint64_t count = std::min(last, (index + 1) * pieces_per_run_) - first;
    const std::uint64_t skip = first % pieces_per_run_ * piece_bytes_;
    transfer_.for_each_run(index, index + 1, [&](std::int64_t from, std::int64_t to) {
      move(from + static_cast<std::int64_t>(skip), to + static_cast<std::int64_t>(skip),
           std::min(count * piece_bytes_, transfer_.run - skip));
    });
    first += count;
  }
}

void HostTransfer::move(std::int64_t from, std::int64_t to, std::uint64_t bytes) const {
  auto* target = pointer_at<std::byte>(transfer_.to + to);
  if (!pattern_.empty()) return repeat(target, bytes, pattern_);
  const auto* source = pointer_at<const std::byte>(transfer_.from + from);
  if (bytes == 4) {
    std::memcpy(target, source,
                4);  // A constant size is inlined. Transposed matrices have this one.
  } else {
    std::memcpy(target, source, bytes);
  }
}

}  // namespace plait
