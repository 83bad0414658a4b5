// What the ROCm back end and its compiler agree on, beside base/cuda_target.hpp.
//
// The arch of Format::hip is a chip such as "gfx942", or "compute_90" on HIP's NVIDIA platform. If
// it is empty the code is HIP source, which suits any chip and is compiled when it is loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait {

/// After a chip's name, it asks for code that uses nothing of the capability cdna3.
inline constexpr std::string_view kHipPortableSuffix = "-portable";

/// The table of a layered twin has as many whole blocks as fit in this. AMD's runtime copies all of
/// it across the bus for each launch, and adds parameters of its own.
inline constexpr std::size_t kHipTableBytes = 2048;

/// HIP cannot say what parameters a kernel takes. So the code of a user's kernel has this variable:
/// a u32 for each with its size, and then a zero.
inline constexpr const char* kHipSizesSymbol = "plait_parameter_sizes";

constexpr bool is_amd_chip(std::string_view arch) { return arch.starts_with("gfx"); }

/// HIP has waves of 64 on GCN and CDNA 1 to 4, which are gfx9 and before, and else of 32.
constexpr std::uint32_t hip_wave_size(std::string_view arch) {
  return is_amd_chip(arch) && !arch.starts_with("gfx1") ? 64 : 32;
}

}  // namespace plait
