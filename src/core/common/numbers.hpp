#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <plait/dtype.hpp>

namespace plait::detail {

/// Converts one number. False, with nothing written, if it does not fit: an integer must be exact,
/// and a float may be rounded but may not overflow.
bool convert_number(DType from_type, const void* from, DType to_type, std::byte* to);
/// The float that stands for `value` on its way to f16 or bf16: rounding it gives what rounding
/// `value` itself would.
float rounded_to_odd(double value);
/// Likewise the double that stands for an integer on its way to any narrower float.
double integer_rounded_to_odd(std::uint64_t magnitude);
std::string number_text(DType type, const void* number);

}  // namespace plait::detail
