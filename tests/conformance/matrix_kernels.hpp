// Kernels of cooperative matrices that check themselves against the host. Their numbers are small
// integers, so every type holds them and every order of summing gives the same result.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "conformance/small_kernel.hpp"

namespace plait::test {

struct MatrixProduct {
  std::string left, right, sum;  ///< The types of the elements.
  std::size_t m, n, k;
  bool saturates = false;
};

inline std::string matrix_declarations(const MatrixProduct& product) {
  using std::to_string;
  return "using namespace linalg;\nstatic const int M = " + to_string(product.m) +
         ", N = " + to_string(product.n) + ", K = " + to_string(product.k) +
         ";\nstatic const bool kSaturates = " + (product.saturates ? "true" : "false") +
         ";\ntypealias TA = " + product.left + "; typealias TB = " + product.right +
         "; typealias TC = " + product.sum + R"(;
    typealias A = CoopMat<TA, MemoryScope.Subgroup, M, K, CoopMatMatrixUse.MatrixA>;
    typealias B = CoopMat<TB, MemoryScope.Subgroup, K, N, CoopMatMatrixUse.MatrixB>;
    typealias C = CoopMat<TC, MemoryScope.Subgroup, M, N, CoopMatMatrixUse.MatrixAccumulator>;
    #define ROWS CoopMatMatrixLayout.RowMajor
    #define COLUMNS CoopMatMatrixLayout.ColumnMajor
)";
}

/// Multiplies with all matrices in groupshared memory by rows, and again with all by columns. Each
/// starts at the element `start`, and has `gap` elements between its lines.
inline void expect_right_product(const Device& device, const MatrixProduct& product,
                                 std::size_t start, std::size_t gap) {
  const auto [m, n, k] = std::array{product.m, product.n, product.k};
  const std::string threads = std::to_string(device.info().subgroup_size);
  const SmallKernel multiplying = {
      .declarations = matrix_declarations(product) + "static const int kThreads = " + threads +
                      ", kStart = " + std::to_string(start) + ", kGap = " + std::to_string(gap) +
                      R"(;
    groupshared TA a[(M + kGap) * (K + kGap) + 16];
    groupshared TB b[(K + kGap) * (N + kGap) + 16];
    groupshared TC c[(M + kGap) * (N + kGap) + 16];
    #define EACH(rows, columns) for (uint at = id; at < rows * columns; at += kThreads)
    #define PLACE(rows, columns, by_rows) kStart + (by_rows ? \
        at / columns * (columns + kGap) + at % columns : at % columns * (rows + kGap) + at / columns)
    #define MULTIPLY(layout, by_rows, first) { \
      EACH(M, K) a[PLACE(M, K, by_rows)] = TA(x[at]); \
      EACH(K, N) b[PLACE(K, N, by_rows)] = TB(x[M * K + at]); \
      EACH(M, N) c[PLACE(M, N, by_rows)] = TC(x[M * K + K * N + at]); \
      GroupMemoryBarrierWithGroupSync(); \
      let sums = coopMatMulAdd<TC, kSaturates>( \
          A.Load<layout>(a, kStart, (by_rows ? K : M) + kGap), \
          B.Load<layout>(b, kStart, (by_rows ? N : K) + kGap), \
          C.Load<layout>(c, kStart, (by_rows ? N : M) + kGap)); \
      GroupMemoryBarrierWithGroupSync(); \
      sums.Store<layout>(c, kStart, (by_rows ? N : M) + kGap); \
      GroupMemoryBarrierWithGroupSync(); \
      EACH(M, N) y[first + at] = float(c[PLACE(M, N, by_rows)]); \
      GroupMemoryBarrierWithGroupSync(); })",
      .body = "MULTIPLY(ROWS, true, 0) MULTIPLY(COLUMNS, false, M * N)",
      .threads = device.info().subgroup_size};

  std::mt19937 random(1);
  std::vector<float> given;
  const auto add = [&](const std::string& type, std::size_t count) {
    // Unsigned bytes go past 127, where a signed product would differ.
    const int least = type == "uint8_t" ? 124 : type.starts_with('u') ? 0 : -3;
    while (count-- != 0)
      given.push_back(static_cast<float>(least + static_cast<int>(random() % 7)));
  };
  add(product.left, m * k);
  add(product.right, k * n);
  add(product.sum, m * n);
  std::vector<float> expected;
  for (std::size_t at = 0; at < 2 * m * n; ++at) {
    const std::size_t row = at / n % m, column = at % n;
    float sum = given[m * k + k * n + row * n + column];
    for (std::size_t i = 0; i < k; ++i) sum += given[row * k + i] * given[m * k + i * n + column];
    expected.push_back(sum);
  }
  EXPECT_EQ(results_of<float>(device, multiplying, given, expected.size()), expected)
      << m << 'x' << n << 'x' << k << " of " << product.left << " and " << product.right << " to "
      << product.sum << ", from " << start << " with gaps of " << gap;
}

}  // namespace plait::test
