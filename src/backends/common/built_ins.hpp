// The kernels of built_ins.slang and their argument blocks. Their code is part of the library, so
// they need no compiler at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <plait/hal/batch.hpp>

#include "backends/common/grid.hpp"

namespace plait {

enum class BuiltIn : std::uint8_t { transfer, clamp, condition };

/// The entry point in built_ins.slang.
const char* name_of(BuiltIn kernel);
hal::Signature signature_of(BuiltIn kernel);

/// `target` must be one that precompile.cpp compiles the kernel for.
hal::Artifact built_in_artifact(BuiltIn kernel, const hal::Target& target);
/// Whether that made it.
bool is_built_in(const hal::Artifact& artifact);

struct BuiltInCode {
  BuiltIn kernel;
  hal::Format format;
  std::string_view arch, entry, code;
};
/// Defined by the source that precompile.cpp writes.
std::span<const BuiltInCode> built_in_code();

inline constexpr std::uint32_t kTransferThreads = 256;
inline constexpr std::size_t kLargestPattern = 64;

struct alignas(16) TransferBlock {
  struct Axis {
    std::uint64_t extent;
    std::int64_t source_stride, target_stride;
  };

  hal::GridHeader header;
  hal::BufferArgument source, target;
  std::uint64_t cells, cells_in_run, quads_in_run, run_bytes;
  std::uint32_t threads;  ///< In one row of the grid.
  std::uint32_t period;   ///< Of a fill's pattern, in bytes. Zero for a copy.
  std::uint32_t rank, unused;
  /// One period, and the first three bytes of the next.
  std::array<std::byte, kLargestPattern + 16> pattern;
  std::array<Axis, kMaxRank> axes;  ///< Innermost first.
};

/// A copy or a fill as a launch of the transfer kernel.
class TransferLaunch {
 public:
  /// The most that a thread moves at once. The kernel's WGSL has only words.
  enum class Cells : bool { words, quads };

  /// It is a fill if `pattern` is not empty. Both must outlive this.
  TransferLaunch(const hal::Transfer& transfer, std::span<const std::byte> pattern, Cells widest);

  /// The groups that give each cell a thread. Except on CUDA there may be fewer, and then they
  /// loop.
  std::uint64_t groups() const;
  /// How much of the block the kernel reads.
  std::uint32_t block_bytes() const;
  /// Only on CUDA may the grid have several rows.
  TransferBlock block(std::uint32_t groups, std::uint32_t rows = 1) const;

 private:
  const hal::Transfer& transfer_;
  std::span<const std::byte> pattern_;
  std::uint32_t period_ = 0;
  std::uint64_t quads_in_run_ = 0, cells_in_run_ = 0;
};

inline constexpr std::uint32_t kClampSide = 4;  ///< Its groups have this many threads on each axis.

/// The clamp kernel writes a GroupCounts to `clamped` for each piece, in for_each_piece's order.
struct alignas(16) ClampBlock {
  /// For an indirect grid of at most `most` groups, on a device that launches `largest` at once.
  ClampBlock(const GroupCounts& most, const GroupCounts& largest);

  std::uint64_t pieces() const;
  GroupCounts groups() const;  ///< That the clamp kernel is launched with.

  hal::GridHeader header = {};
  hal::BufferArgument asked = {}, clamped = {};
  GroupCounts at_most, limit, count, unused = {};
};

/// The condition kernel stands between the stretches of a loop's commands, and decides which of
/// them is due. Its state starts with three group counts, which it sets to zero if the stretch
/// after it is to be skipped, and the number of the stretch that is due.
struct alignas(16) ConditionBlock {
  static constexpr std::uint32_t kDueAt = 12;  ///< In the state.
  static constexpr std::uint32_t kAlways = 0xffffffff;

  struct Stretches {
    std::uint32_t entry;        ///< The one before the loop, or kAlways if the loop starts here.
    std::uint32_t first, last;  ///< Of the body.
    std::uint32_t after;        ///< The one that is due when the loop has ended.
    std::uint32_t next;         ///< The one that follows this test.
  };

  hal::GridHeader header = {.threads = {1, 1, 1}};
  hal::BufferArgument condition = {}, state = {};
  std::uint64_t mask = 0;  ///< This and the next two are as in hal::Loop.
  std::uint32_t bytes = 0, at_most = 0;
  /// On CUDA: zero, or one more than the handle of a conditional node, which is told whether the
  /// next stretch runs.
  std::uint64_t node = 0;
  std::uint32_t turns_at = 0;  ///< Where the state has the loop's count of turns.
  Stretches stretches = {};
};

}  // namespace plait
