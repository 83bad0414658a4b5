// Results that a detour through f32 would change.
#include <cmath>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;
using OfTwo = void (*)(Commands&, const ops::Operand&, const ops::Operand&, const AnyBuffer&);

class Digits : public Conformance {
 protected:
  Array array(DType type, const Values& values) const {
    return make_array(device, type, {values.size()}, Arrangement::dense, values);
  }
  Values result(OfTwo operation, const ops::Operand& a, const ops::Operand& b, DType type) const {
    const Array out = make_array(device, type, (a.is_view() ? a : b).view().shape());
    run(device, [&](Commands& list) { operation(list, a, b, out.view); });
    return out.read();
  }
  Values cast(const ops::Operand& x, DType type) const {
    const Array out = make_array(device, type, x.is_view() ? x.view().shape() : Shape{1});
    run(device, [&](Commands& list) { ops::cast(list, x, out.view); });
    return out.read();
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Digits);
INSTANTIATE_TEST_SUITE_P(, Digits, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

struct Comparison {
  OfTwo operation;
  bool (*holds)(double, double);
};
const std::array<Comparison, 4> kComparisons = {{
    {ops::equal, [](double a, double b) { return a == b; }},
    {ops::not_equal, [](double a, double b) { return a != b; }},
    {ops::less, [](double a, double b) { return a < b; }},
    {ops::greater_equal, [](double a, double b) { return a >= b; }},
}};
const Values kIntegers = {0,          1,           -1,         0x1p24, 0x1p24 + 1,
                          0x1p24 + 3, -0x1p24 - 1, 0x1p31 - 1, -0x1p31};

TEST_P(Digits, IntegersCompareIntoEveryFloatingType) {
  for (const DType input : {DType::i32, DType::i8, DType::boolean}) {
    const Array a = array(input, {0, 1, 1}), b = array(input, {1, 1, 0});
    for (const DType type : floating_types(device)) {
      EXPECT_THAT(result(ops::less, a.view, b.view, type), ElementsAre(1, 0, 0));
      EXPECT_THAT(result(ops::not_equal, a.view, 0, type), ElementsAre(0, 1, 1));
      EXPECT_THAT(result(ops::logical_and, a.view, b.view, type), ElementsAre(0, 1, 0));
    }
  }
}

TEST_P(Digits, IntegersCompareExactlyWithFloats) {
  const Array integers = array(DType::i32, kIntegers);
  for (const double other : {1.00000001, -0.5, 0x1p24, 0x1p24 + 0.5, 0x1p24 + 4, -0x1p24, 0x1p31,
                             -0x1p31 - 1, 1e300, -kInfinity, kNaN}) {
    const Array floats = array(DType::f32, Values(kIntegers.size(), other));
    for (const auto& [operation, holds] : kComparisons) {
      Values with_number, with_floats;
      for (const double integer : kIntegers) {
        with_number.push_back(holds(integer, other) ? 1 : 0);
        with_floats.push_back(holds(floats.values[0], integer) ? 1 : 0);
      }
      EXPECT_EQ(result(operation, integers.view, other, DType::boolean), with_number) << other;
      EXPECT_EQ(result(operation, floats.view, integers.view, DType::f32), with_floats) << other;
    }
  }
  EXPECT_THAT(result(ops::less, array(DType::f32, {0x1p24}).view, 16777217, DType::u8), Each(1));
  EXPECT_THAT(result(ops::less, array(DType::u8, {1}).view, 1.00000001, DType::u8), Each(1));
  // Beside floats, a fraction is the float that is nearest.
  EXPECT_THAT(result(ops::equal, array(DType::f32, {0.1}).view, 0.1, DType::u8), Each(1));
}

TEST_P(Digits, IntegersKeepThemInSumsAndDifferences) {
  const Array a = array(DType::i32, {0x1p24 + 1, 0x1p31 - 1, -0x1p31, 3});
  const Array integers = array(DType::i32, {0x1p24, 0x1p31 - 3, 0x1p31 - 1, 1});
  const Array floats = array(DType::f32, {-0x1p24, -0x1p31, 0x1p31, 0.5});
  EXPECT_THAT(result(ops::subtract, a.view, integers.view, DType::f32),
              ElementsAre(1, 2, -0x1p32, 2));
  EXPECT_THAT(result(ops::add, a.view, floats.view, DType::f32), ElementsAre(1, -1, 0, 3.5));
  EXPECT_THAT(result(ops::add, floats.view.slice(0, 1), 16777217, DType::f16), Each(1));
}

TEST_P(Digits, IntegersKeepThemInFunctionsAndDistancesWhereThereIsF64) {
  REQUIRE_FEATURE(Feature::float64);
  const Array odd = array(DType::i32, {0x1p24 + 1}), even = array(DType::f32, {0x1p24});
  EXPECT_THAT(result(ops::power, -1, odd.view, DType::f32), Each(-1));
  const Array out = make_array(device, DType::f32, {3});
  run(device, [&](Commands& list) {
    ops::multiply_add(list, odd.view, -1, even.view, out.view.slice(0, 1));
    ops::squared_euclidean(list, odd.view, even.view, out.view.slice(1, 1));
    ops::sin(list, odd.view, out.view.slice(2, 1));
  });
  EXPECT_TRUE(agree(out.read(), {-1, 1, std::sin(0x1p24 + 1)}, DType::f32, {0x1p-24}));
}

TEST_P(Digits, DoublesRoundOnceToSixteenBits) {
  for (const auto& [type, step] : {std::pair(DType::f16, 0x1p-10), {DType::bf16, 0x1p-7}}) {
    const double tie = 1 + step / 2, next = 1 + 3 * step / 2;
    const Values given = {tie + 0x1p-40, tie, next - 0x1p-40, next, -tie - 0x1p-52, 1e300};
    const Values expected = {1 + step, 1, 1 + step, 1 + 2 * step, -1 - step, kInfinity};
    for (std::size_t at = 0; at < given.size(); ++at) {
      EXPECT_THAT(cast(given[at], type), Each(expected[at])) << to_string(type) << " " << at;
    }
    if (!device.supports(Feature::float64)) continue;
    EXPECT_THAT(cast(array(DType::f64, given).view, type), ElementsAreArray(expected));
    EXPECT_TRUE(std::isnan(cast(array(DType::f64, {kNaN}).view, type)[0]));
  }
}

TEST_P(Digits, IntegersRoundOnceToBf16) {
  const double tie = 0x1p30 + 0x1p22, up = 0x1p30 + 0x1p23;
  const Array integers = array(DType::i32, {tie + 1, tie, -tie - 1, tie + 0x1p23 - 1, 257, -259});
  EXPECT_THAT(cast(integers.view, DType::bf16), ElementsAre(up, 0x1p30, -up, up, 256, -260));
  EXPECT_THAT(cast(array(DType::u32, {2 * tie + 1, 2 * tie}).view, DType::bf16),
              ElementsAre(2 * up, 0x1p31));
  if (!device.supports(Feature::float64)) return;
  EXPECT_THAT(result(ops::maximum, integers.view.slice(0, 1), 0, DType::bf16), Each(up));
  const Array most = make_array(device, DType::bf16, {1});
  run(device, [&](Commands& list) { ops::max(list, integers.view.slice(0, 3), most.view); });
  EXPECT_THAT(most.read(), Each(up));
}

TEST_P(Digits, ANumberIsCastToAnIntegerAsItIs) {
  EXPECT_THAT(cast(0.99999999999, DType::i32), Each(0));
  EXPECT_THAT(cast(16777217.5, DType::i32), Each(16777217));
  EXPECT_THAT(cast(3000000001U, DType::u32), Each(3000000001));
  EXPECT_THAT(cast(-1e10, DType::i16), Each(-32768));
  EXPECT_THAT(cast(300.5, DType::u8), Each(255));
  EXPECT_THAT(cast(1e-60, DType::boolean), Each(1));
}

}  // namespace
}  // namespace plait::test
