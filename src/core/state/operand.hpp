#pragma once

#include <cstdint>

#include <plait/buffer.hpp>

#include "schedule/footprint.hpp"

namespace plait::detail {

/// One use of a buffer or a resource by a command.
struct Operand {
  // `flags` has the argument's ArgFlags, and these.
  /// `bytes` is a superset of what the command touches.
  static constexpr std::uint8_t kInexact = 0x80;
  /// The command sets all of `bytes`, and reads none.
  static constexpr std::uint8_t kOverwrites = 0x40;
  /// This is the first use of a temporary, or is in the loop that has the first.
  static constexpr std::uint8_t kFresh = 0x20;
  /// Of a built-in kernel's input: its strides differ from the output's, so the two are not the
  /// same view even where they cover the same bytes.
  static constexpr std::uint16_t kUnlikeOutput = 0x100;

  /// Values of `address_at` for operands whose address is not in the command's data. The first
  /// three are the buffers of a draw that are not parameters.
  static constexpr std::uint16_t kVertices = 0xfffc, kIndices = 0xfffd, kCounts = 0xfffe,
                                 kNoAddress = 0xffff;

  bool has_address() const { return address_at < kVertices; }

  Allocation* allocation;
  schedule::Footprint bytes;  ///< Within the allocation.
  Access access;
  std::uint16_t address_at;  ///< Where the command's data holds its address.
  std::uint16_t flags;
};

}  // namespace plait::detail
