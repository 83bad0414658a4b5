// How a device counts its memory.
//
// Memory is released when the last handle and the last unsubmitted list let go of it, even while
// work on it is running. It is then cached. Textures count with their packed size, and acceleration
// structures count too. What checked mode needs is not counted, nor is Plait's own staging memory,
// of which up to 256 MiB is cached.
//
// The limit starts as the device's memory, or the host's where that is not known, and the cache's
// limit as a quarter of it. At the limit, Plait drops the cache and waits for the work on released
// memory before it throws out_of_memory.
#pragma once

#include <cstddef>

#include <plait/api.hpp>

namespace plait {

/// Bytes, except for the last. Plait's own staging memory is not counted.
struct MemoryStats {
  std::size_t active = 0;  ///< Charged to buffers that a handle or an unsubmitted list holds.
  std::size_t peak = 0;    ///< The most that `active` has been since the last reset.
  std::size_t cached = 0;  ///< Released, and kept for reuse.
  std::size_t mapped = 0;  ///< Charged to mapped files.
  std::size_t limit = 0;   ///< On active + mapped.
  std::size_t cache_limit = 0;
  std::size_t system_allocations = 0;  ///< How often memory was asked of the driver or the OS.
};

/// What a buffer of `bytes` is charged: a multiple of 256 up to a page, whole pages beyond.
/// Saturates instead of wrapping.
PLAIT_API std::size_t allocation_size(std::size_t bytes);
/// What mapping `bytes` of a file from `byte_offset` is charged: the pages that they touch.
PLAIT_API std::size_t mapping_size(std::size_t bytes, std::size_t byte_offset = 0);
PLAIT_API std::size_t page_size();
/// The host's memory.
PLAIT_API std::size_t physical_memory();

}  // namespace plait
