// printf on Vulkan and WebGPU, whose kernels cannot print. A batch that has such a kernel gets a
// report with a log behind it. Threads add their values to the log, and the host formats them when
// the batch has ended.
//
// The log is a count of the words that threads have asked for, and then their entries. An entry is
// its format's key, the command, the draw, and one word for each value, or two if it has 64 bits.
// The formats follow the arrays' names in Signature::arrays. Bundles hold code that relies on this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

class Form;

/// Of a report together with its log.
inline constexpr std::size_t kLongReportBytes = std::size_t{1} << 20;

/// Replaces each Intrinsic::print by stores to the log, or by nothing if the kernel is `silent`.
/// The report becomes the last parameter, if it is not that yet.
void write_prints(Form& form, bool silent);

/// Whether its batch needs a long report.
bool has_log(const hal::Signature& signature);

/// Null if there is no such command or draw.
using SignatureAt = std::function<const hal::Signature*(std::uint32_t command, std::uint32_t draw)>;

struct Log {
  bool used = false;
  bool overflowed = false;
  std::string text = {};
};
Log read_log(const std::byte* long_report, const SignatureAt& signature_at);

}  // namespace plait::shader
