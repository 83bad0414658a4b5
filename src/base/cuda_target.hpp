// What the CUDA back end and its compiler agree on.
#pragma once

#include <cstdlib>
#include <string>

namespace plait {

/// Kernels that Plait generates for this compute capability or a later one wait at their entry.
inline constexpr int kCudaFirstWithEntryWait = 90;

/// A CUDA kernel that Plait generated may have a twin, whose symbol has this after the kernel's
/// own. It takes the same parameters, and serves where there is no stamp and the grid is whole
/// groups, neither split nor indirect. It lets its successor start only by ending.
inline constexpr const char* kCudaTwinSuffix = "_plain";

/// It may also have a layered twin, which runs several dispatches whose grids are flat. Its first
/// parameter is a table of their argument blocks, and each layer of its grid along z takes one.
/// Groups past a layer's own grid do nothing. It stores no stamp, and prefetches nothing.
inline constexpr const char* kCudaLayersSuffix = "_layers";
inline constexpr std::size_t kCudaTableBytes = 4096;  ///< At most.

/// 90 for "sm_90" and "compute_90".
inline int cuda_generation(const std::string& arch) {
  return static_cast<int>(std::strtol(arch.c_str() + (arch.find('_') + 1), nullptr, 10));
}

}  // namespace plait
