// Kernels that check their indices. Such a kernel is an ordinary one with one more buffer, its
// report, so a back end runs it without knowing. The checks themselves are in passes/checks.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

/// The start of a report, which is zeroed before the dispatch. The first thread to fail sets it.
struct Violation {
  std::uint32_t happened;
  std::uint32_t site;  ///< The parameter's index plus one, and from bit 8 on the detail.
  std::int64_t index;

  std::size_t parameter() const { return (site & 0xff) - 1; }
  /// A tensor's axis, or how many bytes of a byte buffer were asked for.
  std::uint32_t detail() const { return site >> 8; }
};

/// Of a report. It is a multiple of every alignment that a back end asks of a buffer.
inline constexpr std::size_t kReportBytes = 64;

/// Whether it is a compute kernel with buffers, all of which know their size.
bool can_check(const hal::Signature& signature);
/// The report is the last parameter, and has the last 16 bytes of the block.
void add_report(hal::Signature& signature);
void remove_report(hal::Signature& signature);
bool has_report(const hal::Signature& signature);

}  // namespace plait::shader
