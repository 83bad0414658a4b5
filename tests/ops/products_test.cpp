// Matrix products and distances between vectors, against float64.
#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

using ops::Metric;
using std::int64_t;
using enum Arrangement;

PLAIT_SUITE(Products);

constexpr std::array kMetrics = {Metric::dot, Metric::squared_euclidean, Metric::cosine};
constexpr std::array kPairwise = {ops::dot, ops::squared_euclidean, ops::cosine, ops::hamming};
// Enough outputs for tiles, and a whole number of no tile.
constexpr int64_t kRows = 131, kColumns = 71;

// The values, and the bounds of docs/accuracy.md in units of the accumulator's roundoff.
struct Expected {
  Values values, bounds;

  void add(Metric metric, const double* a, const double* b, int64_t depth) {
    double ab = 0, aa = 0, bb = 0, sizes = 0, squares = 0;  // NOLINT(*-isolate-declaration)
    for (const double* end = a + depth; a != end; ++a, ++b) {
      ab += *a * *b;
      aa += *a * *a;
      bb += *b * *b;
      sizes += std::abs(*a * *b);
      squares += (*a - *b) * (*a - *b);
    }
    const auto terms = static_cast<double>(depth + 2);
    const double angle = aa == 0 && bb == 0   ? 0
                         : aa == 0 || bb == 0 ? 1
                                              : 1 - ab / std::sqrt(aa * bb);
    const std::array all = {std::pair(ab, terms * sizes), std::pair(squares, 16 * terms * squares),
                            std::pair(std::isfinite(aa + bb) ? angle : kNaN, 2 * terms + 12)};
    values.push_back(all.at(static_cast<std::size_t>(metric)).first);
    bounds.push_back(all.at(static_cast<std::size_t>(metric)).second);
  }

  testing::AssertionResult in(const Array& out) const {
    const DType type = out.view.dtype();
    Values slack = bounds;
    // The reference's own error counts too.
    for (double& each : slack)
      each *= type == DType::i32 ? 0 : type == DType::f64 ? 0x1p-52 : 0x1p-24;
    return agree(out.read(), values, type, slack);
  }
};

// Of [batches, M, depth] and [batches, N, depth].
Expected all_pairs(Metric metric, const Values& a, const Values& b, int64_t depth,
                   int64_t batches = 1) {
  const int64_t each_a = std::ssize(a) / batches;
  const int64_t each_b = std::ssize(b) / batches;
  Expected expected;
  for (int64_t i = 0; i < std::ssize(a); i += depth) {
    const double* others = b.data() + i / each_a * each_b;
    for (int64_t j = 0; j < each_b; j += depth)
      expected.add(metric, a.data() + i, others + j, depth);
  }
  return expected;
}

// Every type holds these exactly, so one reference serves them all.
Values small_integers(int64_t count, unsigned seed) {
  Values values = random_values(static_cast<std::size_t>(count), seed, -9, 9);
  for (double& value : values) value = std::round(value);
  return values;
}

DType sum_type(DType input, Metric metric = Metric::dot) {
  if (input == DType::f64) return DType::f64;
  return roundoff(input) == 0 && metric != Metric::cosine ? DType::i32 : DType::f32;
}

AnyBuffer turned(const Array& array) {
  return array.view.transpose(array.view.shape().size() == 2 ? Shape(1, 0) : Shape(0, 2, 1));
}

// The arrangements in turn, so that each operand meets each without every combination being run.
Arrangement nth(std::size_t turn) { return kArrangements[turn % kArrangements.size()]; }

testing::Message about(DType type, std::size_t turn, Metric metric = Metric::dot) {
  return testing::Message() << to_string(type) << ", turn " << turn << ", metric "
                            << static_cast<int>(metric);
}

// Every type in several layouts, with outputs of the input's type and of the accumulator's.
void check_matmul(const Device& device, int64_t batches, int64_t m, int64_t n, int64_t k,
                  const std::vector<std::array<Arrangement, 3>>& layouts) {
  const Values xs = small_integers(batches * m * k, 1);
  const Values ys = small_integers(batches * n * k, 2);
  const Values wanted = all_pairs(Metric::dot, xs, ys, k, batches).values;
  for (const DType type : numeric_types(device)) {
    for (std::size_t turn = 0; turn < layouts.size(); ++turn) {
      const Array a = make_array(device, type, {batches, m, k}, layouts[turn][0], xs);
      const Array b = make_array(device, type, {batches, n, k}, layouts[turn][1], ys);
      const DType result = turn % 2 == 0 ? sum_type(type) : roundoff(type) == 0 ? DType::f32 : type;
      const Array out = make_array(device, result, {batches, m, n}, layouts[turn][2]);
      run(device, [&](Commands& list) { ops::matmul(list, a.view, turned(b), out.view); });
      EXPECT_TRUE(agree(out.read(), wanted, result)) << about(type, turn) << ", " << m << " rows";
    }
  }
}

const std::vector<std::array<Arrangement, 3>> kEachWay = {{dense, dense, dense},
                                                          {dense, transposed, transposed},
                                                          {transposed, dense, dense},
                                                          {transposed, transposed, dense}};
const std::vector<std::array<Arrangement, 3>> kAwkward = {
    {shifted, transposed, gaps}, {scattered, gaps, transposed}, {dense, scattered, scattered}};

TEST_P(Products, SmallMatricesMultiply) {
  check_matmul(device, 1, 1, 1, 1, kAwkward);
  check_matmul(device, 5, 3, 4, 7, kAwkward);
  check_matmul(device, 1, 2, 37, 45, kEachWay);
}

TEST_P(Products, ThinAndDeepMatricesMultiply) {
  check_matmul(device, 70, 2, 5, 3, kEachWay);
  check_matmul(device, 3, 13, 6, 18, kAwkward);
  check_matmul(device, 1, 6, 70, 260, kEachWay);
  check_matmul(device, 1, 5, 7, 14'001, {{dense, transposed, transposed}, {gaps, dense, dense}});
}

TEST_P(Products, TiledMatricesMultiply) {
  check_matmul(device, 1, 136, 72, 40, kEachWay);
  check_matmul(device, 2, kColumns, kColumns, 37, kAwkward);
}

TEST_P(Products, FewTilesShareALongDepth) {
  check_matmul(device, 2, kColumns, 65, 261,
               {{transposed, dense, dense}, {gaps, dense, transposed}});
}

TEST_P(Products, LargeMatricesMultiply) {
  if (device.info().software || device.info().backend == "cpu")
    GTEST_SKIP() << "it is for a GPU's libraries";
  check_matmul(device, 1, 272, 256, 288, kEachWay);
  check_matmul(device, 3, 131, 197, 229, kAwkward);
  check_matmul(device, 1, 21, 2051, 400, kEachWay);
  check_matmul(device, 1, 3, 2051, 1000, kEachWay);
  check_matmul(device, 1, 190, 127, 3001, {{gaps, transposed, dense}, {transposed, dense, gaps}});
}

TEST_P(Products, ManyTilesMultiply) {
  constexpr int64_t kBatches = 100, kSide = 66, kDepth = 13;
  const Array a = random_array(device, DType::f32, {kBatches, kSide, kDepth}, dense, 1);
  const Array b = random_array(device, DType::f32, {kBatches, kSide, kDepth}, transposed, 2);
  const auto out = device.buffer(DType::f32, {kBatches, kSide, kSide}).as<float>();
  run(device, [&](Commands& list) { ops::matmul(list, a.view, turned(b), out); });
  const auto last = [](const Values& all) { return Values(all.end() - kSide * kDepth, all.end()); };
  const std::vector<float> got = out.slice(kBatches - 1, 1).read();
  EXPECT_TRUE(agree({got.begin(), got.end()},
                    all_pairs(Metric::dot, last(a.values), last(b.values), kDepth).values,
                    DType::f32, {1e-5}));
}

TEST_P(Products, SinglePrecisionKeepsEveryBit) {
  constexpr int64_t kSide = 256;
  Values identity(kSide * kSide);
  for (int64_t at = 0; at < kSide; ++at) identity[at * (kSide + 1)] = 1;
  const Array a = random_array(device, DType::f32, {kSide, kSide}, dense, 1);
  const Array b = make_array(device, DType::f32, {kSide, kSide}, dense, identity);
  const Array out = make_array(device, DType::f32, {kSide, kSide});
  run(device, [&](Commands& list) { ops::matmul(list, a.view, b.view, out.view); });
  EXPECT_TRUE(out.read() == a.values);
}

TEST_P(Products, LeadingAxesBroadcast) {
  const int64_t side = device.info().software ? 9 : 67;
  const int64_t depth = device.info().backend == "cuda" ? 1301 : 5;
  const Array a = random_array(device, DType::f16, {2, 1, side, depth}, dense, 1);
  const Array b = random_array(device, DType::f16, {3, side, depth}, gaps, 2);
  const Array out = make_array(device, DType::f32, {2, 3, side, side});
  run(device, [&](Commands& list) { ops::matmul(list, a.view, turned(b), out.view); });
  Expected expected;
  for (int64_t at = 0; at < 6 * side * side; ++at) {
    const int64_t item = at / side / side;
    expected.add(Metric::dot, &a.values[(item / 3 * side + at / side % side) * depth],
                 &b.values[(item % 3 * side + at % side) * depth], depth);
  }
  EXPECT_TRUE(expected.in(out));
}

TEST_P(Products, MatricesTimesVectorsOfAnotherType) {
  for (const auto& [matrix, vector] : {std::pair(DType::f16, DType::f32),
                                       {DType::bf16, DType::f32},
                                       {DType::i8, DType::f16},
                                       {DType::f32, DType::u8}}) {
    for (std::size_t turn = 0; turn < kArrangements.size(); ++turn) {
      const Array a = random_array(device, matrix, {2, 37, 84}, nth(turn), 1);
      const Array x = random_array(device, vector, {2, 84}, nth(2 * turn), 2);
      const Array out = make_array(device, DType::f32, {2, 37}, nth(turn + 1));
      run(device, [&](Commands& list) { ops::matvec(list, a.view, x.view, out.view); });
      EXPECT_TRUE(all_pairs(Metric::dot, a.values, x.values, 84, 2).in(out)) << about(matrix, turn);
    }
  }
}

TEST_P(Products, RowsMeetOneQueryAndEachOther) {
  std::size_t turn = 0;
  for (const DType type : numeric_types(device)) {
    for (const auto& [rows, depth] : {std::pair(259, 3), {36, 48}, {35, 131}, {3, 1043}}) {
      for (const Metric metric : kMetrics) {
        const Array a = random_array(device, type, {rows, depth}, nth(++turn), 1);
        const Array b = random_array(device, type, {rows, depth}, nth(turn / 2), 2);
        const Array query = random_array(device, type, {depth}, nth(turn / 3), 3);
        const Array paired = make_array(device, sum_type(type, metric), {rows}, nth(turn / 4));
        const Array queried = make_array(device, sum_type(type, metric), {rows});
        run(device, [&](Commands& list) {
          kPairwise[static_cast<int>(metric)](list, a.view, b.view, paired.view);
          kPairwise[static_cast<int>(metric)](list, query.view, a.view, queried.view);
        });
        EXPECT_TRUE(all_pairs(metric, a.values, b.values, depth, rows).in(paired))
            << about(type, turn, metric);
        EXPECT_TRUE(all_pairs(metric, a.values, query.values, depth).in(queried))
            << about(type, turn, metric);
      }
    }
  }
}

TEST_P(Products, LongSumsAreSplitAndRepeatable) {
  for (const auto& [type, rows, depth, layout] : {std::tuple(DType::f32, 1, 70001, dense),
                                                  {DType::f16, 1, 70001, shifted},
                                                  {DType::i8, 1, 140003, dense},
                                                  {DType::bf16, 2, 17001, scattered},
                                                  {DType::f32, 36, 2101, transposed},
                                                  {DType::f64, 1, 17001, dense}}) {
    if (type == DType::f64 && !device.supports(Feature::float64)) continue;
    const Array a =
        make_array(device, type, {rows, depth}, layout, small_integers(int64_t{rows} * depth, 1));
    const Array b = make_array(device, type, {depth}, dense, small_integers(depth, 2));
    for (const Metric metric : kMetrics) {
      const Array out = make_array(device, sum_type(type, metric), {rows});
      const auto record = [&](Commands& list) {
        kPairwise[static_cast<int>(metric)](list, a.view, b.view, out.view);
      };
      run(device, record);
      const Values first = out.read();
      // These sums are exact, so nothing can hide in the bound for so many terms.
      EXPECT_TRUE(agree(first, all_pairs(metric, a.values, b.values, depth).values,
                        out.view.dtype(), {1e-6}))
          << about(type, 0, metric);
      run(device, record);
      EXPECT_EQ(out.read(), first);
    }
  }
}

TEST_P(Products, ManyMeetManyPlainAndPacked) {
  const bool gpu = device.info().backend == "cuda";
  const int64_t depth = gpu ? 1811 : 21;  // Enough for cuBLASLt.
  const Values xs = small_integers(kRows * depth, 1);
  const Values ys = small_integers(kColumns * depth, 2);
  std::size_t turn = 0;
  for (const Metric metric : {Metric::squared_euclidean, Metric::cosine}) {
    const Expected expected = all_pairs(metric, xs, ys, depth);
    for (const DType type : numeric_types(device)) {
      const Array a = make_array(device, type, {kRows, depth}, nth(++turn), xs);
      const Array b = make_array(device, type, {kColumns, depth}, nth(turn / 2), ys);
      const Array plain =
          make_array(device, sum_type(type, metric), {kRows, kColumns}, nth(turn / 3));
      const Array packed = make_array(device, sum_type(type, metric), {kRows, kColumns});
      const Array one = make_array(device, sum_type(type, metric), {kColumns});
      ops::Packed rows;
      run(device, [&](Commands& list) {
        ops::distances(list, a.view, b.view, plain.view, metric);
        rows = ops::pack(list, b.view);
        ops::cast(list, 0, b.view);
      });
      run(device, [&](Commands& list) {
        ops::distances(list, a.view, rows, packed.view, metric);
        ops::distances(list, a.view.view({depth}, {a.view.strides()[1]}), rows, one.view, metric);
      });
      EXPECT_EQ(rows.shape(), Shape(kColumns, depth));
      EXPECT_TRUE(expected.in(plain)) << about(type, turn, metric);
      EXPECT_TRUE(expected.in(packed)) << about(type, turn, metric);
      EXPECT_TRUE(all_pairs(metric, {xs.begin(), xs.begin() + depth}, ys, depth).in(one))
          << about(type, turn, metric);
    }
  }
}

TEST_P(Products, AQueryIsRefusedUntilThePackingIsSubmitted) {
  auto packing = device.commands(), query = device.commands();
  const auto rows = device.buffer_from(std::vector<float>{1, 2, 3, 4}).reshape({2, 2});
  const ops::Packed packed = ops::pack(packing, rows);
  const auto out = device.buffer<float>(2);
  ops::distances(query, device.buffer_from(std::vector<float>{1, 1}), packed, out, Metric::dot);
  EXPECT_ERROR(query.submit(), Errc::invalid_argument,
               "reads buffer 'packed rows', but the list that fills it has not been submitted");
  Program packs = packing.finish();
  EXPECT_ERROR(query.submit(), Errc::invalid_argument, "has not been submitted");
  packs.submit();
  query.submit();
  EXPECT_THAT(out.read(), ElementsAre(3, 7));
}

TEST_P(Products, NearNeighboursFarFromTheOriginKeepTheirDigits) {
  const int64_t depth = device.info().backend == "cuda" ? 1024 : 19;
  for (const DType type : {DType::f32, DType::f16}) {
    const Array a = make_array(device, type, {kRows, depth}, dense,
                               random_values(kRows * depth, 1, 1000, 1002));
    const Array out = make_array(device, DType::f32, {kRows, kRows});
    run(device, [&](Commands& list) {
      ops::distances(list, a.view, a.view, out.view, Metric::squared_euclidean);
    });
    EXPECT_TRUE(all_pairs(Metric::squared_euclidean, a.values, a.values, depth).in(out))
        << to_string(type);
  }
}

TEST_P(Products, ZerosNaNAndInfinityFollowTheRules) {
  constexpr int64_t kDepth = 5;
  for (const int64_t rows : {int64_t{7}, int64_t{97}}) {
    Values xs = random_values(rows * kDepth, 1);
    std::fill_n(xs.begin(), kDepth, 0);
    xs[kDepth + 4] = kNaN;
    xs[2 * kDepth] = kInfinity;
    xs[3 * kDepth + 2] = -kInfinity;
    for (int64_t k = 0; k < kDepth; ++k) xs[5 * kDepth + k] = -xs[4 * kDepth + k];
    for (const DType type : floating_types(device)) {
      const Array a = make_array(device, type, {rows, kDepth}, dense, xs);
      for (const Metric metric : kMetrics) {
        const Array out = make_array(device, sum_type(type), {rows, rows});
        run(device,
            [&](Commands& list) { ops::distances(list, a.view, a.view, out.view, metric); });
        EXPECT_TRUE(all_pairs(metric, a.values, a.values, kDepth).in(out))
            << about(type, rows, metric);
        if (metric != Metric::cosine) continue;
        EXPECT_TRUE(std::ranges::none_of(out.read(), [](double x) { return x < 0 || x > 2; }));
      }
    }
  }
}

TEST_P(Products, EveryIntegerMeetsDoubles) {
  if (!device.supports(Feature::float64)) GTEST_SKIP() << "it has no f64";
  constexpr int64_t kDepth = 37;
  for (const DType type : {DType::u8, DType::i16, DType::u16, DType::i32}) {
    for (const int64_t rows : {int64_t{1}, int64_t{17}}) {
      const Array a = random_array(device, type, {17, kDepth}, dense, 1);
      const Array b = random_array(device, DType::f64, {rows, kDepth}, dense, 2);
      for (const Metric metric : kMetrics) {
        const Array out = make_array(device, DType::f64, {17, rows});
        run(device,
            [&](Commands& list) { ops::distances(list, a.view, b.view, out.view, metric); });
        EXPECT_TRUE(all_pairs(metric, a.values, b.values, kDepth).in(out))
            << about(type, rows, metric);
      }
    }
  }
}

TEST_P(Products, AProgramCannotBeMadeToOverwriteAnInput) {
  const auto a = device.buffer_from(std::vector<float>(64, 1)).reshape({8, 8});
  const auto out = device.buffer<float>(64).reshape({8, 8});
  Commands list = device.commands();
  ops::matmul(list, a, a, out);
  Program program = list.finish();
  EXPECT_ERROR(program.rebind({{out, a}}), Errc::invalid_argument, "overlaps an input");
  program.submit();
  EXPECT_THAT(out.read(), Each(8));
}

// Large enough for cuBLASLt.
TEST_P(Products, ALargeProgramCannotBeMadeToOverwritePartOfAnInput) {
  const auto rows = device.buffer<float>(512 * 256).reshape({512, 256});
  const auto out = device.buffer<float>(256 * 256).reshape({256, 256});
  const auto a = rows.slice(0, 256);
  Commands list = device.commands();
  ops::matmul(list, a, a, out);
  Program program = list.finish();
  AnyBuffer result = rows.slice(255, 256);
  try {
    // A variant that sums into a temporary has read all of its input before it writes.
    program.rebind({{out, result}});
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("overlaps"));
    program.rebind({{out, result = rows.slice(256, 256)}});
  }
  list.fill(rows, 1.0F);
  list.submit();
  program.submit();
  EXPECT_THAT(result.as<float>().read(), Each(256));
}

TEST_P(Products, NarrowTypesSumInWideOnesAndIntegersWrap) {
  const auto dot_of = [&](DType type, double value, int64_t count, DType result) {
    const Array a = make_array(device, type, {count}, dense, Values(count, value));
    const Array out = make_array(device, result, {1});
    run(device, [&](Commands& list) { ops::dot(list, a.view, a.view, out.view); });
    return out.read()[0];
  };
  EXPECT_EQ(dot_of(DType::f16, 256, 4097, DType::f32), 65536.0 * 4097);
  EXPECT_EQ(dot_of(DType::bf16, 1, 4097, DType::f32), 4097);
  EXPECT_EQ(dot_of(DType::i8, -128, 4097, DType::i32), 16384 * 4097);
  EXPECT_EQ(dot_of(DType::i32, 65537, 3, DType::i32), 3 * 131073);
}

// The bits of an array of integers, extended to 64 by their sign.
std::vector<std::uint64_t> bits_of(const AnyBuffer& view) {
  const auto wide = view.device().buffer(DType::i64, view.shape());
  run(view.device(), [&](Commands& list) { ops::cast(list, view, wide); });
  return wide.reinterpret<std::uint64_t>().read();
}

TEST_P(Products, EveryIntegerSumsExactlyAndWrapsIntoItsOutput) {
  using enum DType;
  const auto drawn = [&](DType type, const Shape& shape, int seed) {
    std::mt19937_64 random(seed);
    std::vector<std::uint64_t> bits(count_of(shape));
    std::ranges::generate(bits, random);
    const AnyBuffer view = device.buffer(type, shape);
    view.write_bytes(std::as_bytes(std::span(bits)).first(view.size_bytes()));
    return view;
  };
  const std::vector<std::array<DType, 3>> cases = {{i64, u64, i64}, {u32, i32, u64}, {i8, u8, i64},
                                                   {u32, u32, u32}, {u64, i16, i32}, {i8, i8, u8}};
  for (const auto& [first, second, result] : cases) {
    for (const auto& [m, n, k] : {std::array<int64_t, 3>{6, 7, 5}, {1, 2, 9001}}) {
      const AnyBuffer a = drawn(first, {m, k}, 1), b = drawn(second, {k, n}, 2).transpose({1, 0});
      const std::vector<std::uint64_t> xs = bits_of(a), ys = bits_of(b);
      for (const Metric metric : {Metric::dot, Metric::squared_euclidean}) {
        const AnyBuffer out = device.buffer(result, {m, n});
        run(device, [&](Commands& list) { ops::distances(list, a, b, out, metric); });
        std::vector<std::uint64_t> got = bits_of(out), wanted(got.size());
        const std::uint64_t mask = UINT64_MAX >> (64 - 8 * size_of(result));
        for (int64_t at = 0; at < m * n * k; ++at) {
          const std::uint64_t x = xs[at / k / n * k + at % k], y = ys[at % (n * k)];
          wanted[at / k] += metric == Metric::dot ? x * y : (x - y) * (x - y);
        }
        for (std::size_t at = 0; at < got.size(); ++at) {
          EXPECT_EQ(got[at] & mask, wanted[at] & mask)
              << about(first, at, metric) << ", depth " << k;
        }
      }
    }
  }
}

TEST_P(Products, LongIntegersGoIntoFloats) {
  const Array a = make_array(device, DType::i64, {3}, gaps, {0x3p40, -0x4p40, 0});
  const Array b = make_array(device, DType::u32, {1}, dense, {0x1p31});
  const Array out = make_array(device, DType::f32, {3});
  run(device, [&](Commands& list) {
    ops::dot(list, a.view, b.view.broadcast({3}), out.view.slice(0, 1));
    ops::cosine(list, a.view, a.view, out.view.slice(1, 1));
    ops::rmsd(list, a.view.reshape({1, 3}), device.buffer(DType::u64, {1, 3}),
              out.view.slice(2, 1));
  });
  EXPECT_TRUE(agree(out.read(), {-0x1p71, 0, 0x5p40}, DType::f32, {0, 1e-6, 0x1p20}));
}

TEST_P(Products, HammingCountsBits) {
  std::size_t turn = 0;
  for (const DType type :
       {DType::boolean, DType::u8, DType::i8, DType::i16, DType::u32, DType::i64}) {
    const int bits = 8 * static_cast<int>(size_of(type));
    const double most = type == DType::boolean ? 1 : std::ldexp(1, std::min(bits, 50));
    for (const auto& [rows, columns, depth] :
         {std::tuple<int64_t, int64_t, int64_t>(9, 1, 83), {kRows, kColumns, 5}}) {
      const Array a = make_array(device, type, {rows, depth}, nth(++turn),
                                 random_values(rows * depth, 1, -most, 2 * most));
      const Array b = make_array(device, type, {columns, depth}, nth(turn / 2),
                                 random_values(columns * depth, 2, -most, 2 * most));
      Values expected(rows * columns);
      for (int64_t at = 0; at < rows * columns * depth; ++at) {
        const auto x = static_cast<int64_t>(a.values[at / depth / columns * depth + at % depth]);
        const auto y = static_cast<int64_t>(b.values[at % (columns * depth)]);
        expected[at / depth] += std::popcount(static_cast<std::uint64_t>(x ^ y) << (64 - bits));
      }
      const Array plain = make_array(device, DType::i32, {rows, columns});
      const Array packed = make_array(device, DType::u32, {rows, columns}, gaps);
      run(device, [&](Commands& list) {
        ops::hamming(list, a.view.reshape({rows, 1, depth}), b.view, plain.view);
        ops::distances(list, a.view, ops::pack(list, b.view), packed.view, Metric::hamming);
      });
      EXPECT_TRUE(agree(plain.read(), expected, DType::i32)) << about(type, turn);
      EXPECT_TRUE(agree(packed.read(), expected, DType::i32)) << about(type, turn);
    }
  }
}

TEST_P(Products, EmptyVectorsGiveZerosAndEmptyOutputsNothing) {
  const AnyBuffer hollow = device.buffer(DType::f32, {kRows, 0});
  for (const Metric metric : kMetrics) {
    const Array out = make_array(device, DType::f32, {kRows, kRows});
    run(device, [&](Commands& list) {
      ops::distances(list, hollow, ops::pack(list, hollow), out.view, metric);
    });
    EXPECT_THAT(out.read(), Each(0));
  }
  Commands list = device.commands();
  ops::matmul(list, device.buffer(DType::f32, {0, 3}), device.buffer(DType::f32, {3, 2}),
              device.buffer(DType::f32, {0, 2}));
  ops::cosine(list, device.buffer(DType::f32, {0, 3}), device.buffer(DType::f32, {3}),
              device.buffer(DType::f32, {0}));
  EXPECT_EQ(list.size(), 0);
}

TEST_P(Products, AProgramTakesViewsThatStartElsewhere) {
  const int64_t depth = device.info().backend == "cuda" ? 1024 : 16;
  const Array first = random_array(device, DType::f16, {136, depth}, dense, 1);
  const Array second = random_array(device, DType::f16, {136, depth}, shifted, 2);
  const Array b = random_array(device, DType::f16, {136, depth}, dense, 3);
  const Array matrix = make_array(device, DType::f32, {136, 136});
  const Array pairs = make_array(device, DType::f32, {136});
  Commands list = device.commands();
  ops::matmul(list, first.view, turned(b), matrix.view);
  ops::dot(list, first.view, b.view, pairs.view);
  Program program = list.finish();
  program.submit();
  program.rebind({{first.view, second.view}});
  program.submit();
  EXPECT_TRUE(all_pairs(Metric::dot, second.values, b.values, depth).in(matrix));
  EXPECT_TRUE(all_pairs(Metric::dot, second.values, b.values, depth, 136).in(pairs));
}

TEST_P(Products, MatrixUnitsTakeLargeProductsUnlessMasked) {
  const auto variant_on = [](const Device& on) {
    const AnyBuffer a = on.buffer(DType::f16, {512, 512});
    return ops::explain(
               on,
               [&](Commands& list) { ops::matmul(list, a, a, on.buffer(DType::f16, {512, 512})); })
        .at(0);
  };
  const ops::Choice choice = variant_on(device);
  if (device.info().capabilities.enabled.contains(Capability::cooperative_matrices)) {
    EXPECT_EQ(choice.variant, "cooperative matrices") << to_string(choice);
  } else if (device.info().backend == "cuda" && choice.variant != "cublaslt") {
    EXPECT_THAT(to_string(choice), HasSubstr("cuBLASLt"));  // It is not installed.
  }
  EXPECT_EQ(
      variant_on(Device::open(device.info().id, {.capabilities = Capability::serial})).variant,
      "portable");
}

TEST_P(Products, TheyAreInTheLibrary) {
  const auto a = device.buffer_from(std::vector<float>{1, 2, 3, 4}).reshape({2, 2});
  const auto out = device.buffer<float>(4).reshape({2, 2});
  const Library library = ops::library(device);
  run(device, [&](Commands& list) { list.dispatch(library.kernel("matmul"), {}, a, a, out); });
  EXPECT_THAT(out.read(), ElementsAre(7, 10, 15, 22));
  run(device, [&](Commands& list) {
    list.dispatch(library.kernel("distances"), {}, a, a, out, Metric::squared_euclidean);
  });
  EXPECT_THAT(out.read(), ElementsAre(0, 8, 8, 0));
}

TEST_P(Products, BadInputIsRefusedAndRecordsNothing) {
  constexpr Errc kBad = Errc::invalid_argument;
  const auto of = [&](const Shape& shape, DType type = DType::f32) {
    return device.buffer(type, shape);
  };
  const AnyBuffer square = of({3, 3});
  Commands list = device.commands();
  EXPECT_ERROR(ops::matmul(list, square, of({4, 3}), of({3, 3})), kBad, "the lengths 3 and 4");
  EXPECT_ERROR(ops::matmul(list, square, square, of({3, 4})), kBad,
               "'out' must be [3, 3], not [3, 4]");
  EXPECT_ERROR(ops::matmul(list, of({3}), square, of({3})), kBad, "'a' must be [..., M, K]");
  EXPECT_ERROR(ops::matmul(list, of({2, 3, 3}), of({4, 3, 3}), of({4, 3, 3})), kBad,
               "2 and 4 do not broadcast");
  EXPECT_ERROR(ops::matmul(list, square, of({3, 3}), square), kBad,
               "ops::matmul: the output overlaps 'a'");
  EXPECT_ERROR(ops::matmul(list, square, square, of({3}).broadcast({3, 3})), kBad,
               "overlaps itself");
  EXPECT_ERROR(ops::matvec(list, square, {}, of({3})), kBad, "'vector' is an empty handle");
  EXPECT_ERROR(ops::dot(list, of({3}), of({3}), of({2})), kBad, "must be one element");
  EXPECT_ERROR(ops::dot(list, of({3}), of({3}), of({1}, DType::i32)), kBad, "'out' holds i32");
  EXPECT_ERROR(ops::dot(list, of({3}, DType::i8), of({3}, DType::i8), of({1}, DType::boolean)),
               kBad, "'out' holds bool");
  EXPECT_ERROR(ops::cosine(list, of({3}, DType::i8), of({3}, DType::i8), of({1}, DType::i32)), kBad,
               "'out' holds i32");
  EXPECT_ERROR(ops::hamming(list, of({3}), of({3}), of({1}, DType::i32)), kBad, "one integer type");
  EXPECT_ERROR(ops::hamming(list, of({3}, DType::u8), of({3}, DType::u8), of({1})), kBad,
               "i32 or u32");
  EXPECT_ERROR(ops::distances(list, square, ops::Packed(), of({3, 3}), Metric::dot), kBad,
               "empty handle");
  EXPECT_ERROR((void)ops::pack(list, of({3})), kBad, "must be [N, K]");
  EXPECT_ERROR(ops::dot(list, Device::open("cpu").buffer<float>(3), of({3}), of({1})),
               Errc::wrong_device, "'a'");
  if (!device.supports(Feature::float64)) {
    EXPECT_ERROR(ops::dot(list, of({3}, DType::f64), of({3}), of({1})), Errc::unsupported,
                 "float64");
  }
  EXPECT_EQ(list.size(), 0);
}

}  // namespace
}  // namespace plait::test
