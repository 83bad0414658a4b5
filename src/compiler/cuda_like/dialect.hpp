// This folder prints kernels for CUDA and for HIP. The text is in CUDA's words, such as blockIdx
// and
// __ballot_sync, and a platform's prelude defines those that its compiler lacks. It also defines:
//
//   PLAIT_WAVE, the lanes in a subgroup, and plait_lanes, an unsigned type with a bit for each
//   plait_lane(), plait_arguments_at(block) and plait_store_time(stamp)
//   plait_native_wait() and plait_native_wait_and_release(), which may do nothing
//   the arithmetic that c/prelude.h asks for
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "compiler/c/printer.hpp"

namespace plait::compiler {

/// The type of masks of lanes in the form.
enum class LaneMasks : bool {
  of_32,    ///< u32, for subgroups of 32.
  any_size  ///< u64, for code that is compiled for subgroups of 32 or of 64.
};

struct Dialect {
  const char* name;  ///< For messages.
  LaneMasks masks;
  std::uint64_t most_shared_bytes;
  std::uint64_t most_local_bytes = UINT64_MAX;  ///< Of the arrays of one thread.
  std::size_t table_bytes;                      ///< At most, of a layered twin.
  std::string before, after;  ///< The text that comes before c/prelude.h, and right after it.
  std::string last = {};      ///< That which comes after all of this folder's preludes.
  /// Optional: prints the instructions that only this dialect has, and gives nothing for others.
  std::string (*expression)(c::Printer& printer, const shader::Instruction& instruction) = nullptr;
  /// Optional: see cuda/rehearsal.hpp.
  shader::Nodes (*rehearse)(shader::Form& form) = nullptr;
};

}  // namespace plait::compiler
