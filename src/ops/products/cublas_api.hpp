// NVIDIA's cuBLASLt, loaded at run time. The few declarations that Plait needs are its own, so that
// a build without the CUDA toolkit still uses the library where it is installed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <plait/dtype.hpp>

#include "backends/cuda/context.hpp"

namespace plait::ops::cublas {

/// Empty if the library is there, else why it is not. The first call loads it.
const std::string& missing();

/// One device's handle. Any thread may use it.
class Handle {
 public:
  explicit Handle(int ordinal);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const cuda::Context& context() const { return context_; }
  void* get() const { return handle_; }

 private:
  cuda::Context context_;
  void* handle_ = nullptr;
};

/// d = op(a) op(b), by columns, as BLAS has it: d is m by n. Strides are in elements.
struct Gemm {
  struct Matrix {
    DType dtype = DType::f32;
    std::int32_t transposed = 0;
    std::int64_t leading = 0, batch_stride = 0;
  };
  DType accumulator = DType::f32;
  std::int32_t batches = 1;
  std::int64_t m = 0, n = 0, k = 0;
  Matrix a, b, d;
};

/// A Gemm and the algorithm for it. That never rounds f32 to TF32, and adds partial sums in a fixed
/// order, in the accumulator's type.
class Plan {
 public:
  /// `alignment` is in bytes, and holds for all three matrices.
  Plan(std::shared_ptr<const Handle> handle, const Gemm& gemm, std::uint32_t alignment,
       std::size_t most_workspace);

  bool found() const { return found_; }
  std::size_t workspace_bytes() const { return choice_.workspace_bytes; }
  /// The device's context must be current. `workspace` starts at a multiple of 256 bytes.
  void run(const void* a, const void* b, void* d, void* workspace, void* stream) const;

  struct Choice {
    std::array<std::uint64_t, 8> algorithm;
    std::size_t workspace_bytes;
    int status;
    float waves;
    std::array<int, 4> reserved;
  };

 private:
  using Object = std::unique_ptr<void, int (*)(void*)>;
  static Object describe(const Gemm& gemm);
  static Object describe(const Gemm::Matrix& matrix, std::int64_t rows, std::int64_t columns,
                         std::int32_t batches);

  std::shared_ptr<const Handle> handle_;
  DType accumulator_;
  Object operation_, a_, b_, d_;
  Choice choice_ = {};
  bool found_ = false;
};

}  // namespace plait::ops::cublas
