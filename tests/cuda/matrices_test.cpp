// CUDA's cooperative matrices take more sizes, types and places than Vulkan promises.
#include <limits>

#include "conformance/matrix_kernels.hpp"

namespace plait::test {
namespace {

class CudaMatrices : public testing::Test {
 protected:
  void SetUp() override {
    const std::vector<DeviceInfo> all = devices();
    if (std::ranges::count(all, "cuda", &DeviceInfo::backend) == 0)
      GTEST_SKIP() << "no CUDA device";
    device = Device::open("cuda");
  }

  Device device;
};

TEST_F(CudaMatrices, SidesAreAnyMultiplesOfEight) {
  for (const auto& [m, n, k] : {std::array<std::size_t, 3>{8, 8, 8}, {16, 8, 8}, {24, 16, 40}}) {
    expect_right_product(device, {"half", "half", "float", m, n, k}, 0, 8);
    expect_right_product(device, {"half", "half", "half", m, n, k}, 8, 0);
    expect_right_product(device, {"int8_t", "int8_t", "int", m, n, k}, 0, 0);
  }
}

TEST_F(CudaMatrices, ElementsAreOfAnyTypeUpToFourBytes) {
  expect_right_product(device, {"uint8_t", "int8_t", "int", 16, 16, 16}, 0, 0);
  expect_right_product(device, {"float", "float", "float", 16, 24, 16}, 0, 0);
  expect_right_product(device, {"half", "float", "half", 8, 8, 8}, 0, 0);
  expect_right_product(device, {"int16_t", "int", "int", 8, 16, 8}, 0, 0);
  expect_right_product(device, {"FloatE4M3", "FloatE5M2", "float", 16, 16, 16}, 0, 0);
  if (!device.supports(Feature::bfloat16)) return;
  expect_right_product(device, {"BFloat16", "BFloat16", "float", 16, 16, 16}, 0, 0);
  expect_right_product(device, {"BFloat16", "BFloat16", "float", 16, 8, 8}, 0, 0);
}

TEST_F(CudaMatrices, NeedNoAlignment) {
  expect_right_product(device, {"half", "half", "float", 16, 16, 16}, 1, 3);
  expect_right_product(device, {"half", "half", "half", 16, 16, 16}, 2, 2);
  expect_right_product(device, {"int8_t", "int8_t", "int", 16, 16, 32}, 3, 1);
}

TEST_F(CudaMatrices, ASaturatingSumStopsAtTheEnds) {
  const SmallKernel saturating = {
      .declarations = matrix_declarations({"int8_t", "int8_t", "int", 8, 8, 16}),
      .body = R"(
    for (int at = 0; at < 3; ++at) {
      coopMatMulAdd<int, true>(A(int8_t(x[2 * at])), B(int8_t(2)), C(x[2 * at + 1]))
          .Store<ROWS>(y, 64 * at, 8);
    })",
      .threads = 32};
  constexpr int kMost = std::numeric_limits<int>::max(), kLeast = std::numeric_limits<int>::min();
  std::vector<int> expected;
  for (const int sum : {kMost, kLeast, -91}) expected.insert(expected.end(), 64, sum);
  EXPECT_EQ(results_of<int>(device, saturating, std::vector{1, kMost - 5, -1, kLeast + 5, -3, 5},
                            expected.size()),
            expected);
}

}  // namespace
}  // namespace plait::test
