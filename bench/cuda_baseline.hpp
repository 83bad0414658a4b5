// The chains, launched by hand through the driver API. Needs compute capability 9.0.
#pragma once

#include <cuda.h>

#include <array>
#include <functional>
#include <vector>

#include "chains.hpp"

/// Calls a driver function, which is looked up at run time, and throws if it fails.
#define CUDA_CALL(name, ...) CUDA_CALL_VERSIONED(name, __VA_ARGS__)
#define CUDA_CALL_VERSIONED(name, ...)                                         \
  do {                                                                         \
    static auto* const found =                                                 \
        reinterpret_cast<decltype(&name)>(::plait::bench::cuda_symbol(#name)); \
    ::plait::bench::check_cuda(found(__VA_ARGS__), #name);                     \
  } while (false)

namespace plait::bench {

void* cuda_symbol(const char* name);
void check_cuda(CUresult result, const char* name);
/// Makes the first device's primary context current on this thread.
void use_cuda();

/// About 10 microseconds on an H100.
inline constexpr int kSlowCycles = 20'000;

/// The Slang kernel whose knob is the cycles that it spins for.
Kernel spinning_kernel(const Device& device);
/// The one for chains that read their neighbours.
Kernel spreading_kernel(const Device& device);

class HandMade {
 public:
  enum class Wait { none, at_entry, at_exit };
  using Call = std::function<void()>;

  /// It works on the same memory as `chains`, since where a buffer lies shows in its latency, and
  /// counts its runs there.
  HandMade(Chains& chains, int spin);
  HandMade(const HandMade&) = delete;
  HandMade& operator=(const HandMade&) = delete;
  ~HandMade();

  // Each call that these return runs the list and waits for it.
  Call on_one_stream(std::size_t dispatches = kDispatches);
  /// Dispatch i depends on dispatch i - distance. With `programmatic`, the edges are.
  Call graph(std::size_t distance, bool programmatic);
  /// One line of programmatic edges, along which only the first of each level waits at its entry.
  Call graph_by_level();

 private:
  std::array<void*, 3> arguments_of(std::size_t index, Wait& wait);
  Call make_graph(std::size_t distance, const std::function<Wait(std::size_t)>& wait_of);

  Chains& chains_;
  std::vector<CUdeviceptr> addresses_;
  int spin_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  CUstream stream_ = nullptr;

  std::vector<CUgraphExec> graphs_;
};

}  // namespace plait::bench
