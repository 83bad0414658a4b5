// Copies and fills between host addresses, in pieces that threads can share out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/hal/batch.hpp>

namespace plait {

class HostTransfer {
 public:
  /// It is a fill if `pattern` is not empty. Both must outlive this.
  explicit HostTransfer(const hal::Transfer& transfer, std::span<const std::byte> pattern = {});

  std::uint64_t pieces() const { return pieces_; }
  void run(std::uint64_t first, std::uint64_t last) const;

 private:
  void move(std::int64_t from, std::int64_t to, std::uint64_t bytes) const;

  const hal::Transfer& transfer_;
  std::span<const std::byte> pattern_;
  std::uint64_t piece_bytes_, pieces_per_run_, runs_per_piece_, pieces_;
};

}  // namespace plait
