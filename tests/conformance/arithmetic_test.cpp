// The one arithmetic of docs/arithmetic.md, in the cases where drivers and compilers differ.
#include <cmath>
#include <limits>

#include <plait/ops.hpp>

#include "conformance/small_kernel.hpp"

namespace plait::test {
namespace {

constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinite = std::numeric_limits<float>::infinity();

PLAIT_SUITE(Arithmetic);

TEST_P(Arithmetic, SignedIntegersWrapAndNothingAssumesOtherwise) {
  const SmallKernel wrapping = {.body = R"(
    y[0] = x[0] * x[0] < 0;
    y[1] = x[1] + 1 > x[1];
    y[2] = -x[2] < 0;
    y[3] = abs(x[2]);
    y[4] = x[1] * 2 / 2;)"};
  EXPECT_THAT(results_of<int>(device, wrapping, std::vector{46341, INT32_MAX, INT32_MIN}, 5),
              ElementsAre(1, 0, 1, INT32_MIN, -1));
}

template <class T>
void expect_divisions(const Device& device) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  const SmallKernel dividing = {.body = R"(
    y[3 * id] = x[2 * id] / x[2 * id + 1];
    y[3 * id + 1] = x[2 * id] % x[2 * id + 1];
    y[3 * id + 2] = x[2 * id] % 4;)",
                                .threads = 5};
  const std::vector<T> pairs = {-11, 3, 11, -3, -11, -3, -9, 0, kLeast, -1};
  EXPECT_THAT(results_of<T>(device, dividing, pairs, 15),
              ElementsAre(-3, -2, -3, -3, 2, 3, 3, -2, -3, -9, 0, -1, kLeast, 0, 0));
}

TEST_P(Arithmetic, ARemainderHasTheDividendsSignAndEveryDivisionIsDefined) {
  expect_divisions<std::int32_t>(device);
  if (device.supports(Feature::int8)) expect_divisions<std::int8_t>(device);
  if (device.supports(Feature::int64)) expect_divisions<std::int64_t>(device);
}

TEST_P(Arithmetic, ShiftsCountModuloTheWidth) {
  const SmallKernel shifting = {.body = R"(
    y[0] = x[0] << x[1];
    y[1] = x[0] >> x[1];
    y[2] = x[0] >> x[2];
    [ForceUnroll] for (int turn = 0; turn < 2; ++turn) {
      if (x[0] == 0) y[3] += x[1] << (32 - turn);  // A constant 32, in code that does not run.
    })"};
  EXPECT_THAT(results_of<int>(device, shifting, std::vector{-24, 34, -31}, 4),
              ElementsAre(-96, -6, -12, 0));
}

TEST_P(Arithmetic, FloatsSaturateAsTheyBecomeIntegers) {
  const SmallKernel casting = {.body = "y[id] = int(x[id]); y[4 + id] = int(uint(x[id]));",
                               .threads = 4};
  EXPECT_THAT(
      results_of<int>(device, casting, std::vector{kNotANumber, 5e9F, -kInfinite, -2.75F}, 8),
      ElementsAre(0, INT32_MAX, INT32_MIN, -2, 0, -1, 0, 0));
}

TEST_P(Arithmetic, IntegersOf64BitsWorkInEveryPlace) {
  REQUIRE_FEATURE(Feature::int64);
  const SmallKernel wide = {.body = R"(
    y[0] = firstbithigh(x[0]);
    y[1] = uint(x[0] >> max(x[1], x[2]));
    y[2] = uint(max(int64_t(-6), int64_t(13)));)"};
  EXPECT_THAT(results_of<uint32_t>(device, wide, std::vector<std::uint64_t>{5ULL << 50, 3, 50}, 3),
              ElementsAre(52, 5, 13));
}

TEST_P(Arithmetic, NanIsUnequalToEverything) {
  const SmallKernel comparing = {.body = R"(
    let nan = x[0];
    y[0] = nan != nan;
    y[1] = nan != 2.0;
    y[2] = nan == nan;
    y[3] = !(nan < x[1]) && !(nan >= x[1]);
    y[4] = isnan(nan * x[1]);)"};
  EXPECT_THAT(results_of<int>(device, comparing, std::vector{kNotANumber, 0.0F}, 5),
              ElementsAre(1, 1, 0, 1, 1));
}

TEST_P(Arithmetic, TheLesserOrGreaterOfANumberAndNanIsTheNumber) {
  const SmallKernel choosing = {.body = R"(
    y[0] = max(1.5, x[0]);
    y[1] = max(x[0], -1.5);
    y[2] = min(x[1], x[0]);
    y[3] = min(x[0], x[1]);
    y[4] = saturate(x[0]);
    y[5] = isnan(max(x[0], x[2]));)"};
  EXPECT_THAT(results_of<float>(device, choosing, std::vector{kNotANumber, 4.0F, kNotANumber}, 6),
              ElementsAre(1.5F, -1.5F, 4, 4, 0, 1));
}

TEST_P(Arithmetic, AnUnsignedIntegerIsItsOwnAbsoluteValue) {
  const SmallKernel absolute = {.body = "y[0] = abs(x[0]); y[1] = abs(uint2(1, x[0])).y;"};
  EXPECT_THAT(results_of<uint32_t>(device, absolute, std::vector{0xF0000001U}, 2),
              testing::Each(0xF0000001U));
}

template <class T>
void expect_quotients_with_zero(const Device& device, const std::string& type) {
  const SmallKernel dividing = {.declarations = "typealias T = " + type + ";", .body = R"(
    y[0] = T(x[0]) / T(0);
    y[1] = isnan(T(x[1]) / T(0)) && isnan(T(0) / T(x[1])) ? 1 : 0;
    y[2] = T(1) / (T(0) / T(x[0]));)"};
  EXPECT_THAT(results_of<T>(device, dividing, std::vector<T>{-3, 0}, 3),
              ElementsAre(-kInfinite, 1, -kInfinite))
      << type;
}

TEST_P(Arithmetic, AConstantZeroDividesAndIsDividedLikeAnyOther) {
  expect_quotients_with_zero<float>(device, "float");
  if (device.supports(Feature::float16)) expect_quotients_with_zero<float>(device, "half");
  if (device.supports(Feature::float64)) expect_quotients_with_zero<double>(device, "double");
}

TEST_P(Arithmetic, AHalfStaysRoundedWhenItIsWidenedAgain) {
  REQUIRE_FEATURE(Feature::float16);
  const SmallKernel narrowing = {.body = R"(
    y[0] = half(x[0]);
    y[1] = half(x[1]);
    y[2] = half(int(x[1]));
    y[3] = f16tof32(f32tof16(x[1]));)"};
  EXPECT_THAT(results_of<float>(device, narrowing, std::vector{1.5e31F, 4097.0F}, 4),
              ElementsAre(kInfinite, 4096, 4096, 4096));
}

TEST_P(Arithmetic, AHalfStaysRoundedThroughVariablesAndMemory) {
  REQUIRE_FEATURE(Feature::float16);
  const SmallKernel narrowing = {.declarations = "groupshared half tile[2];", .body = R"(
    half chosen = 0;
    if (x[0] > 0) chosen = half(x[0]);
    y[0] = chosen;
    half kept[4];
    for (int at = 0; at < 4; ++at) kept[at] = half(x[0] + 8 * at);
    y[1] = kept[int(x[1])];
    tile[id] = half(x[0] + 16);
    y[2] = tile[id];
    half carried = 0;
    for (int turn = 0; turn < min(int(x[1]), 4); ++turn) carried = half(x[0] + 24);
    y[3] = carried;
    y[4] = max(-half(x[0] + 32), -8192.0h);
    y[5] = half(x[0] + 40) > half(x[0] + 39) ? 1 : 0;)"};
  EXPECT_THAT(results_of<float>(device, narrowing, std::vector{4097.0F, 1.0F}, 6),
              ElementsAre(4096, 4104, 4112, 4120, -4128, 0));
}

TEST_P(Arithmetic, ADoubleRoundsOnceToAHalfAndStaysRounded) {
  REQUIRE_FEATURE(Feature::float16);
  REQUIRE_FEATURE(Feature::float64);
  const SmallKernel narrowing = {.body = R"(
    y[0] = half(x[0]);
    y[1] = float(half(x[1]));
    float chosen = 0;
    if (x[0] > 0) chosen = float(x[0]);
    y[2] = chosen;)"};
  // As a float the first lies halfway between two halves.
  EXPECT_THAT(results_of<double>(device, narrowing, std::vector{4098 + 0x1p-30, 4097.0}, 3),
              ElementsAre(4100, 4096, 4098));
}

TEST_P(Arithmetic, AFloatStaysRoundedWhenItIsWidenedAgain) {
  REQUIRE_FEATURE(Feature::float64);
  const SmallKernel narrowing = {
      .body = "y[0] = float(x[0]); y[1] = float(int(x[0])); y[2] = float(uint(x[0]));"};
  EXPECT_THAT(results_of<double>(device, narrowing, std::vector{0x1p25 + 1}, 3),
              testing::Each(0x1p25));
}

TEST_P(Arithmetic, ANarrowNegationWrapsBeforeItIsWidened) {
  REQUIRE_FEATURE(Feature::int8);
  REQUIRE_FEATURE(Feature::int16);
  const SmallKernel negating = {.body = R"(
    let byte = int8_t(x[0]) << int8_t(x[1]);
    y[0] = int(-byte);
    y[1] = int(abs(byte));
    y[2] = int(-int16_t(x[2]));
    y[3] = int(abs(int8_t(-x[0])));)"};
  EXPECT_THAT(results_of<int>(device, negating, std::vector{39, 7, 32768}, 4),
              ElementsAre(-128, -128, -32768, 39));
}

TEST_P(Arithmetic, FactorsAreMultipliedInTheirOrder) {
  const SmallKernel scaling = {.body = R"(
    let unit = x[1];
    float scaled = x[0];
    for (int left = min(int(x[2]), 2); left > 0; --left) scaled = scaled * unit * unit;
    y[0] = scaled;
    y[1] = x[0] * x[2] * unit * unit + 1;)"};
  EXPECT_THAT(results_of<float>(device, scaling, std::vector{0x1p-120F, 0x1p88F, 1.0F}, 2),
              Each(0x1p56F));
}

TEST_P(Arithmetic, CompensatedSummationKeepsItsCorrection) {
  const SmallKernel summing = {.body = R"(
    float total = x[0], error = 0;
    for (int left = int(x[2]); left > 0; --left) {
      let term = x[1] - error;
      let next = total + term;
      error = (next - total) - term;
      total = next;
    }
    y[0] = total - x[0];)"};
  EXPECT_THAT(results_of<float>(device, summing, std::vector{0x1p25F, 0.5F, 800.0F}, 1),
              ElementsAre(400));
}

TEST_P(Arithmetic, PreciseRoundsEveryStep) {
  // The square of 1 + 2^-12 has a last bit of 2^-24, which only a fused operation keeps.
  const SmallKernel exact = {.body = R"(
    precise float absorbed = (x[0] + x[1]) - x[0];
    precise float unfused = x[2] * x[2] - x[3];
    y[0] = absorbed;
    y[1] = unfused;)"};
  EXPECT_THAT(
      results_of<float>(device, exact, std::vector{0x1p30F, 3.0F, 1 + 0x1p-12F, 1 + 0x1p-11F}, 2),
      ElementsAre(0, 0));
}

TEST_P(Arithmetic, FastMathKeepsIntegersDefinedAndFloatsClose) {
  const auto y = device.buffer_from(std::vector<float>{-7, 0, 0.5F, 5e9F});
  const Library library = device.compile(R"(
    [numthreads(1, 1, 1)] void run(RWStructuredBuffer<float> y) {
      let x = float4(y[0], y[1], y[2], y[3]);
      y[0] = int(x[0]) % 5 + int(x[0]) / int(x[1]);
      y[1] = sin(x[2]) + log(x[2]) + pow(x[2], x[2]);
      y[2] = fmod(x[0], 3 * x[2]) + min(x[1], x[2]);
      y[3] = int(x[3]) % 1000;
    })",
                                         {.fast_math = true});
  auto list = device.commands();
  list.dispatch(library.kernel("run"), threads(1), y);
  list.submit();
  const float sum = std::sin(0.5F) + std::log(0.5F) + std::sqrt(0.5F);
  EXPECT_THAT(y.read(), testing::Pointwise(testing::FloatNear(1e-3F), {-9.0F, sum, -1.0F, 647.0F}));
}

TEST_P(Arithmetic, TheRemainderOfFloatsIsExact) {
  const std::vector pairs = {3e9F, 11.0F, -1e20F, 0.3F, 5.5F, -2.0F};
  EXPECT_THAT(
      results_of<float>(device, {.body = "y[id] = fmod(x[2 * id], x[2 * id + 1]);", .threads = 3},
                        pairs, 3),
      ElementsAre(std::fmod(3e9F, 11.0F), std::fmod(-1e20F, 0.3F), 1.5F));
}

TEST_P(Arithmetic, SinesOfLargeArgumentsAreAccurate) {
  const std::vector angles = {2e5F, -4e6F, 3e9F, 1e33F};
  const auto in_kernel = results_of<float>(
      device, {.body = "y[id] = sin(x[id]); y[4 + id] = cos(x[id]);", .threads = 4}, angles, 8);
  const auto by_operation = device.buffer<float>(4);
  auto list = device.commands();
  ops::sin(list, device.buffer_from(angles), by_operation);
  list.submit();
  for (std::size_t at = 0; at < angles.size(); ++at) {
    EXPECT_NEAR(in_kernel[at], std::sin(double{angles[at]}), 1e-5);
    EXPECT_NEAR(in_kernel[4 + at], std::cos(double{angles[at]}), 1e-5);
    EXPECT_NEAR(by_operation.read()[at], std::sin(double{angles[at]}), 1e-5);
  }
}

TEST_P(Arithmetic, DoublesHaveTheWholeLibrary) {
  REQUIRE_FEATURE(Feature::float64);
  const SmallKernel functions = {.body = R"(
    let v = x[0];
    double each[] = {exp(v), log(v), sin(v), cos(v), pow(v, v), atan(v), asin(v), acos(v),
                                double(bool(x[1])), double(bool(x[2]))};
    for (int at = 0; at < 10; ++at) y[at] = each[at];)"};
  const double v = 0.625;
  EXPECT_THAT(
      results_of<double>(device, functions, std::vector{v, 0.0, 1e-200}, 10),
      testing::Pointwise(testing::DoubleNear(1e-13),
                         {std::exp(v), std::log(v), std::sin(v), std::cos(v), std::pow(v, v),
                          std::atan(v), std::asin(v), std::acos(v), 0.0, 1.0}));
}

TEST_P(Arithmetic, AVectorOverItselfIsAVector) {
  const SmallKernel masking = {.body = R"(
    let v = float2(x[0], x[1]);
    let ones = select(v > 0, v / v, float2(-1));
    y[0] = ones.x;
    y[1] = ones.y;)"};
  EXPECT_THAT(results_of<float>(device, masking, std::vector{8.0F, 0.0F}, 2), ElementsAre(1, -1));
}

TEST_P(Arithmetic, VectorsOfIntegersAreConditions) {
  const SmallKernel logic = {.body = R"(
    let a = int2(x[0], x[1]);
    let b = int2(x[2], x[0]);
    y[0] = all(a || b);
    y[1] = any(a && b);)"};
  EXPECT_THAT(results_of<int>(device, logic, std::vector{0, -4, 2}, 2), ElementsAre(1, 0));
}

TEST_P(Arithmetic, BytesPackIntoWordsOnEveryDevice) {
  const SmallKernel rotating = {.body = "y[0] = packUint4x8(unpackUint4x8ToUint32(x[0]).yzwx);"};
  EXPECT_THAT(results_of<uint32_t>(device, rotating, std::vector{0xA1B2C3D4U}, 1),
              ElementsAre(0xD4A1B2C3U));
}

TEST_P(Arithmetic, AMatrixKeepsItsBitsThroughACast) {
  const SmallKernel casting = {.body = R"(
    var numbers = float3x3(x[0]);
    numbers[2][1] = x[1];
    let bits = bit_cast<uint3x3>(numbers);
    y[0] = bits[2][1];
    y[1] = bits[1][2];
    var tall = float4x2(x[0]);
    tall[2][1] = x[1];
    let wide = bit_cast<uint2x4>(tall);
    y[2] = wide[1][1];
    y[3] = wide[1][3];)"};
  EXPECT_THAT(results_of<uint32_t>(device, casting, std::vector{1.0F, -2.0F}, 4),
              ElementsAre(0xC0000000U, 0x3F800000U, 0xC0000000U, 0x3F800000U));
}

}  // namespace
}  // namespace plait::test
