#pragma once

namespace plait {

/// A CUDA kernel that Plait generated may have a twin, whose symbol has this after the kernel's
/// own. It takes the same parameters, and serves where there is no stamp and the grid is whole
/// groups, neither split nor indirect. It lets its successor start only by ending.
inline constexpr const char* kCudaTwinSuffix = "_plain";

}  // namespace plait
