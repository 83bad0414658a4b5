// Cooperative matrices, in the sizes that every device with the feature has.
#include "conformance/matrix_kernels.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Matrices);

// Lavapipe has tiles of 8 x 8, and GPUs have those of 16 x 16.
std::size_t side_on(const Device& device) { return device.info().software ? 8 : 16; }

SmallKernel with_squares(const Device& device, const char* sum, std::string body,
                         const std::string& declarations = {}) {
  const std::size_t side = side_on(device);
  return {
      .declarations = matrix_declarations({"half", "half", sum, side, side, side}) + declarations,
      .body = std::move(body),
      .threads = std::max<std::size_t>(device.info().subgroup_size, 1)};
}

std::vector<float> counting(std::size_t count) {
  const std::vector<uint32_t> numbers = iota(count);
  return {numbers.begin(), numbers.end()};
}

TEST_P(Matrices, LoadFromBuffersAndStoreToThem) {
  REQUIRE_FEATURE(Feature::cooperative_matrices);
  const std::size_t side = side_on(device);
  const SmallKernel doubling = with_squares(device, "float", R"(
    let tile = C.Load<ROWS>(x, 0, N);
    (tile + tile).Store<COLUMNS>(y, 0, M);)");
  const std::vector<float> given = counting(side * side);
  std::vector<float> expected(side * side);
  for (std::size_t at = 0; at < given.size(); ++at) {
    expected[at % side * side + at / side] = 2 * given[at];
  }
  EXPECT_EQ(results_of<float>(device, doubling, given, given.size()), expected);
}

TEST_P(Matrices, MultiplyHalves) {
  REQUIRE_FEATURE(Feature::cooperative_matrices);
  const std::size_t side = side_on(device);
  expect_right_product(device, {"half", "half", "float", side, side, side}, 16, 16);
  expect_right_product(device, {"half", "half", "half", side, side, side}, 0, 0);
}

TEST_P(Matrices, MultiplyBytes) {
  REQUIRE_FEATURE(Feature::cooperative_matrices);
  const std::size_t side = side_on(device), depth = device.info().software ? 8 : 32;
  expect_right_product(device, {"int8_t", "int8_t", "int", side, side, depth}, 16, 16);
  expect_right_product(device, {"uint8_t", "uint8_t", "uint", side, side, depth}, 0, 0);
}

TEST_P(Matrices, ComputeOnEachElement) {
  REQUIRE_FEATURE(Feature::cooperative_matrices);
  const SmallKernel computing = with_squares(device, "float", R"(
    let given = C.Load<ROWS>(x, 0, N);
    C steps[2] = {C(0.0), C(x[2])};
    for (int turn = 0; turn < min(int(x[3]), 3); ++turn) steps[turn % 2] = steps[turn % 2] + given;
    C sum = -(steps[0] * 3.0 - steps[1] * given);
    for (int at = 0; at < sum.getCount(); ++at) sum[at] = max(sum[at], -2.0);
    CoopMat<int, MemoryScope.Subgroup, M, N, CoopMatMatrixUse.MatrixAccumulator> whole;
    whole.copyFrom(sum);
    sum.copyFrom(whole);
    sum.Store<ROWS>(y, 0, N);)");
  const std::vector<float> given = counting(side_on(device) * side_on(device));
  std::vector<float> expected;
  expected.reserve(given.size());
  for (const float x : given) expected.push_back(std::max((2 + x) * x - 6 * x, -2.0F));
  EXPECT_EQ(results_of<float>(device, computing, given, given.size()), expected);
}

TEST_P(Matrices, AStrideCountsTheElementsOfTheArray) {
  REQUIRE_FEATURE(Feature::cooperative_matrices);
  const SmallKernel transposing = with_squares(device, "float", R"(
    C.Load<ROWS>(x, 0, N).Store<COLUMNS>(words, 1, M / 4 + 1);
    GroupMemoryBarrierWithGroupSync();
    C.Load<ROWS>(words, 1, M / 4 + 1).Store<COLUMNS>(y, 0, M);)",
                                               "groupshared uint4 words[N * (M / 4 + 1) + 1];");
  const std::vector<float> given = counting(side_on(device) * side_on(device));
  EXPECT_EQ(results_of<float>(device, transposing, given, given.size()), given);
}

TEST_P(Matrices, AreRefusedByNameWhereTheFeatureIsMissing) {
  if (device.supports(Feature::cooperative_matrices)) GTEST_SKIP() << "the device has the feature";
  const SmallKernel filling = with_squares(device, "float", "C(x[0]).Store<ROWS>(y, 0, N);");
  EXPECT_TRUE(throws([&] { results_of<float>(device, filling, counting(1), 256); },
                     Errc::unsupported, "the feature cooperative_matrices"));
}

TEST_P(Matrices, CooperativeVectorsAreRefusedByNameToo) {
  if (device.supports(Feature::cooperative_vectors)) GTEST_SKIP() << "the device has the feature";
  const SmallKernel doubling = {.body = "let v = CoopVec<float, 4>(x[0]); y[0] = (v + v)[1];"};
  EXPECT_TRUE(throws([&] { results_of<float>(device, doubling, counting(1), 1); },
                     Errc::unsupported, "the feature cooperative_vectors"));
}

TEST_P(Matrices, NvidiasExtensionsAreRefusedByName) {
  for (const char* body :
       {"C(x[0]).MapElement((uint row, uint column, float one) => one + row).Store<ROWS>(y, 0, N);",
        "TensorLayout<2, CoopMatClampMode.Undefined> layout; "
        "C(x[0]).Store(y, 0, layout.Dimension(M, N));",
        "A left; left.copyFrom(C(x[0])); "
        "coopMatMulAdd<float, false>(left, B(1.0h), C(0.0)).Store<ROWS>(y, 0, N);"}) {
    const SmallKernel extended = with_squares(device, "float", body);
    EXPECT_TRUE(throws([&] { results_of<float>(device, extended, counting(1), 256); },
                       Errc::unsupported, "VK_NV_cooperative_matrix2"))
        << body;
  }
}

}  // namespace
}  // namespace plait::test
