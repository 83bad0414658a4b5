// Kernels that check their indices. Such a kernel is an ordinary one with one more buffer, its
// report, so a back end runs it without knowing. The checks themselves are in slang/watch.slang for
// the targets with pointers, in wgsl/rewrite.cpp for WGSL, and in slang/plait.slang for tensors.
#pragma once

#include <cstddef>
#include <cstdint>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

struct KernelInfo;

/// The start of a report, which is zeroed before the dispatch. The first thread to fail sets it.
struct Violation {
  std::uint32_t happened;
  std::uint32_t site;  ///< The parameter's index plus one, and from bit 8 on the detail.
  std::int64_t index;

  std::size_t parameter() const { return (site & 0xff) - 1; }
  /// A tensor's axis, or how many bytes of a byte buffer were asked for.
  std::uint32_t detail() const { return site >> 8; }
};

/// Behind these bytes come two sinks, which stand in for an element that is out of bounds: one that
/// stays zero for read-only buffers, and one for writable ones.
inline constexpr std::size_t kViolationBytes = 64;
std::size_t sink_bytes(const hal::Signature& signature);
inline std::size_t report_bytes(const hal::Signature& signature) {
  return kViolationBytes + 2 * sink_bytes(signature);
}

/// Whether it is a compute kernel with buffers, all of which know their size.
bool can_check(const hal::Signature& signature);
/// The report is the last parameter, and has the last 16 bytes of the block.
void add_report(hal::Signature& signature);
void remove_report(hal::Signature& signature);
bool has_report(const hal::Signature& signature);

/// Makes the generators emit the checks.
void add_checks(KernelInfo& kernel);

}  // namespace plait::compiler
