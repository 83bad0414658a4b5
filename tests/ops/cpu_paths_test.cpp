// The CPU's fast paths, at sizes that cross the edges of their tiles, blocks and slices.
#if !defined(_WIN32)
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

using enum DType;
using Record = std::function<void(Commands&)>;

class CpuPath : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (device.info().backend != "cpu" || enabled() == Capability::serial) {
      GTEST_SKIP() << "it has no fast path for the CPU";
    }
  }
  Capabilities enabled() const { return device.info().capabilities.enabled; }
  std::string first_enabled(std::initializer_list<Capability> fastest_first) const {
    const auto* found = std::find_if(fastest_first.begin(), fastest_first.end(),
                                     [&](Capability one) { return enabled().contains(one); });
    return std::string(to_string(*found));
  }
  /// Runs it, and fails if any of it is left to a portable kernel.
  void run_fast(const Record& record) const {
    for (const ops::Choice& choice : ops::explain(device, record)) {
      EXPECT_NE(choice.variant, "portable") << to_string(choice);
    }
    run(device, record);
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CpuPath);
INSTANTIATE_TEST_SUITE_P(, CpuPath, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(CpuPath, TheFastestThatIsEnabledIsChosen) {
  using enum Capability;
  const auto choice = [&](DType type, DType result, std::int64_t columns) {
    const AnyBuffer a = device.buffer(type, {64, 64});
    const AnyBuffer out = device.buffer(result, {64, columns});
    const auto record = [&](Commands& list) {
      ops::matmul(list, a, a.slice(0, columns).transpose({1, 0}), out);
    };
    return ops::explain(device, record).at(0);
  };
  EXPECT_EQ(choice(f32, f32, 64).variant, first_enabled({avx512, avx2, neon}));
  EXPECT_EQ(choice(DType::bf16, f32, 64).variant,
            first_enabled({amx, avx512_bf16, avx512, avx2, neon_bf16, neon}));
  EXPECT_EQ(choice(i8, i32, 64).variant,
            first_enabled({amx, avx512_vnni, avx512, avx_vnni, avx2, neon_dot, neon}));
  EXPECT_EQ(choice(i8, i32, 1).variant,
            first_enabled({avx512_vnni, avx512, avx_vnni, avx2, neon_dot, neon}));
  if (device.info().capabilities.detected.contains(avx512) && !enabled().contains(avx512)) {
    EXPECT_THAT(to_string(choice(f32, f32, 64)),
                HasSubstr("not avx512, since it needs avx512, which the mask leaves out"));
  }
}

struct Sizes {
  std::int64_t rows, columns, depth;
};

// Of the corners, and of some elements between them.
void expect_samples(const Array& a, const Array& b, const Array& out, const Sizes& sizes,
                    ops::Metric metric) {
  const Values all = out.read();
  Values actual, expected, slack;
  for (std::size_t sample = 0; sample < std::min<std::size_t>(all.size(), 24); ++sample) {
    const std::size_t at = (sample % 2 == 0 ? all.size() - 1 : 0) + sample / 2 * 7919;
    const double* x = &a.values[at % all.size() / sizes.columns * sizes.depth];
    const double* y = &b.values[at % sizes.columns * sizes.depth];
    double sum = 0, size = 0, xx = 0, yy = 0;
    for (std::int64_t k = 0; k < sizes.depth; ++k) {
      const double term =
          metric == ops::Metric::squared_euclidean ? (x[k] - y[k]) * (x[k] - y[k]) : x[k] * y[k];
      sum += term;
      size += std::abs(term);
      xx += x[k] * x[k];
      yy += y[k] * y[k];
    }
    const bool cosine = metric == ops::Metric::cosine;
    actual.push_back(all[at % all.size()]);
    expected.push_back(cosine ? 1 - sum / std::sqrt(xx * yy) : sum);
    slack.push_back(128 * roundoff(out.view.dtype()) * (cosine ? 1 : size));
  }
  EXPECT_TRUE(agree(actual, expected, out.view.dtype(), slack));
}

TEST_P(CpuPath, ProductsCrossBlocksAndSlices) {
  const std::vector<Sizes> cases = {{35, 37, 1061}, {50, 530, 19}, {1070, 9, 9},
                                    {530, 1, 131},  {5, 3, 4101},  {1, 1, 70001},
                                    {17, 2, 2100},  {61, 50, 21},  {20, 40, 4700}};
  unsigned turn = 0;
  for (const Sizes& sizes : cases) {
    for (const DType type : {f32, DType::f16, DType::bf16, i8, f64}) {
      if (sizes.depth > 5000 && type != DType::bf16 && type != i8) continue;
      ++turn;
      const Arrangement first =
          sizes.rows == 530 ? Arrangement::transposed : kArrangements[turn % 4];
      const Array a = random_array(device, type, {sizes.rows, sizes.depth}, first, turn);
      const Array b = random_array(device, type, {sizes.columns, sizes.depth},
                                   kArrangements[turn / 3 % 5], ~turn);
      for (const auto metric :
           {ops::Metric::dot, ops::Metric::squared_euclidean, ops::Metric::cosine}) {
        if (metric != ops::Metric::dot && sizes.columns > 100) continue;
        SCOPED_TRACE(testing::Message() << to_string(type) << " at depth " << sizes.depth
                                        << ", metric " << static_cast<int>(metric));
        const DType result = type == f64                                   ? f64
                             : type == i8 && metric != ops::Metric::cosine ? i32
                                                                           : f32;
        const Array out =
            make_array(device, result, {sizes.rows, sizes.columns}, kArrangements[turn / 2 % 5]);
        run_fast([&](Commands& list) { ops::distances(list, a.view, b.view, out.view, metric); });
        expect_samples(a, b, out, sizes, metric);
      }
    }
  }
}

TEST_P(CpuPath, PairsMayLieSideBySide) {
  for (const DType type : {DType::f16, f64}) {
    const Array a = random_array(device, type, {66, 133}, Arrangement::transposed, 1);
    const Array b = random_array(device, type, {66, 133},
                                 type == f64 ? Arrangement::dense : Arrangement::transposed, 2);
    const Array out = make_array(device, f32, {66});
    run_fast([&](Commands& list) { ops::dot(list, a.view, b.view, out.view); });
    Values expected(66);
    for (std::size_t at = 0; at < a.values.size(); ++at)
      expected[at / 133] += a.values[at] * b.values[at];
    EXPECT_TRUE(agree(out.read(), expected, f32, {1e-4}));
  }
}

TEST_P(CpuPath, TheLeastByteTimesItselfIsExact) {
  const auto a = device.buffer_from(std::vector<std::int8_t>(33 * 1100, -128)).reshape({33, 1100});
  for (const std::int64_t columns : {1, 33}) {
    const auto out = device.buffer<std::int32_t>(33 * columns).reshape({33, columns});
    run_fast(
        [&](Commands& list) { ops::matmul(list, a, a.slice(0, columns).transpose({1, 0}), out); });
    EXPECT_THAT(out.read(), Each(128 * 128 * 1100));
  }
}

TEST_P(CpuPath, RowsCrossSpansAndSlices) {
  for (const auto& [shape, axis] : {std::pair(Shape{66001}, 0), {{610, 70}, 0}}) {
    const Array x = random_array(device, f32, shape, Arrangement::dense, 5);
    const auto rows = rows_along(shape, axis);
    const Array softmax = make_array(device, f32, shape), running = make_array(device, f32, shape);
    const Shape folded = shape.size() == 1 ? Shape{1} : Shape{shape[1]};
    const Array sums = make_array(device, f32, folded), where = make_array(device, i32, folded);
    run_fast([&, along = axis](Commands& list) {
      ops::softmax(list, x.view, along, softmax.view);
      ops::sum(list, softmax.view, along, sums.view);
      ops::argmax(list, x.view, along, where.view);
      ops::prefix_sum(list, softmax.view, along, running.view, ops::Prefix::exclusive);
    });
    Values shares(x.values.size()), before = shares, positions;
    for (const auto& row : rows) {
      double total = 0;
      for (const std::size_t at : row)
        before[at] = std::exchange(total, total + std::exp(x.values[at]));
      for (const std::size_t at : row) {
        shares[at] = std::exp(x.values[at]) / total;
        before[at] /= total;
      }
      const auto less = [&](std::size_t i, std::size_t j) { return x.values[i] < x.values[j]; };
      positions.push_back(std::max_element(row.begin(), row.end(), less) - row.begin());
    }
    EXPECT_TRUE(agree(softmax.read(), shares, f32, {4e-6 / rows[0].size()}));
    EXPECT_TRUE(agree(sums.read(), Values(rows.size(), 1), f32, {1e-6}));
    EXPECT_TRUE(agree(running.read(), before, f32, {1e-6}));
    EXPECT_EQ(where.read(), positions);
  }
}

TEST_P(CpuPath, TransposedInputsCrossTiles) {
  for (const DType type : {f32, DType::f16}) {
    const Array a = random_array(device, type, {67, 530}, Arrangement::transposed, 6);
    const Array out = make_array(device, type, {67, 530}, Arrangement::gaps);
    run_fast([&](Commands& list) { ops::add(list, a.view, a.view, out.view); });
    Values twice = a.values;
    for (double& value : twice) value *= 2;
    EXPECT_TRUE(agree(out.read(), twice, type));
  }
}

TEST_P(CpuPath, RmsNormsGoDownColumns) {
  for (const DType type : {f32, DType::f16, DType::bf16}) {
    for (const Shape& shape : {Shape{67, 101}, Shape{2051, 5}, Shape{65, 2, 130}}) {
      const auto length = static_cast<std::size_t>(shape[shape.size() - 1]);
      const Array x = random_array(device, type, shape, Arrangement::transposed, 7);
      const Array weight = random_array(device, type, {length}, Arrangement::scattered, 8);
      run_fast([&](Commands& list) { ops::rms_norm(list, x.view, weight.view, x.view, 0.25F); });
      Values expected = x.values;
      for (const auto& row : rows_along(shape, shape.size() - 1)) {
        double squares = 0;
        for (const std::size_t at : row) squares += x.values[at] * x.values[at];
        for (const std::size_t at : row) {
          expected[at] *=
              weight.values[at % length] / std::sqrt(squares / static_cast<double>(length) + 0.25);
        }
      }
      EXPECT_TRUE(agree(x.read(), expected, type, {4e-6})) << to_string(type) << to_string(shape);
    }
  }
}

// Rows 1 to 6 are: masked but for the last element; masked whole; spoiled by a NaN, and by an
// infinity; rising all the way; and one peak, to which each other term adds a rounding error.
Values columns_for_softmax(const Shape& shape) {
  Values values = random_values(count_of(shape), 9, -3, 3);
  const auto rows = rows_along(shape, 1);
  for (std::size_t at = 0; at < rows[0].size(); ++at) {
    values[rows[1][at]] = values[rows[2][at]] = -kInfinity;
    values[rows[5][at]] = static_cast<double>(at) / 64;
    values[rows[6][at]] = at == 0 ? 0 : -16.635;
  }
  values[rows[1].back()] = -1000;
  values[rows[3].front()] = kNaN;
  values[rows[4].back()] = kInfinity;
  return values;
}

TEST_P(CpuPath, SoftmaxGoesDownColumns) {
  for (const DType type : {f32, DType::f16}) {
    // One slice or several, in batches, and wider than each pass's strips.
    for (const Shape& shape : {Shape{2, 3, 1031}, Shape{3, 130, 67}, Shape{1, 65, 4099}}) {
      const Array x =
          make_array(device, type, shape, Arrangement::gaps, columns_for_softmax(shape));
      const Array logs = make_array(device, f32, shape);
      run_fast([&](Commands& list) {
        ops::log_softmax(list, x.view, 1, logs.view);
        ops::softmax(list, x.view, 1, x.view);
      });
      const Softmax expected(x.values, rows_along(shape, 1), roundoff(f32));
      EXPECT_TRUE(agree(x.read(), expected.shares, type, expected.slack)) << to_string(shape);
      EXPECT_TRUE(agree(logs.read(), expected.logarithms, f32, {64 * roundoff(f32)}))
          << to_string(shape);
    }
  }
}

TEST_P(CpuPath, SoftmaxKeepsItsDigitsDownToSubnormals) {
  // Beside a 0, the share of a very negative x is exp(x).
  Values values = random_values(4000, 10, -110, -30);
  values[0] = 0;
  const Array x = make_array(device, f32, {values.size()}, Arrangement::dense, values);
  run_fast([&](Commands& list) { ops::softmax(list, x.view, x.view); });
  Softmax expected(x.values, rows_along(x.view.shape(), 0), roundoff(f32) / 8);
  for (double& slack : expected.slack) slack += std::numeric_limits<float>::denorm_min();
  EXPECT_TRUE(agree(x.read(), expected.shares, DType::f64, expected.slack));
}

#if !defined(_WIN32)  // It has no fork.
std::vector<float> results_of_large_problems(const Device& device) {
  constexpr std::int64_t kSide = 600;
  const auto x = device.buffer<float>(kSide * kSide), out = device.buffer<float>(103 * kSide);
  std::vector<float> steps(x.size());
  for (std::size_t at = 0; at < steps.size(); ++at) steps[at] = static_cast<float>(at * 7919 % 401);
  x.write(steps);
  const auto square = x.reshape({kSide, kSide});
  run(device, [&](Commands& list) {
    ops::sin(list, ops::Operand(x), x);
    ops::matmul(list, square.slice(0, 100), square,
                out.slice(0, 100 * kSide).reshape({100, kSide}));
    ops::matvec(list, square, x.slice(0, kSide), out.slice(100 * kSide, kSide));
    ops::matvec(list, square.transpose({1, 0}), x.slice(0, kSide), out.slice(101 * kSide, kSide));
    ops::dot(list, x, x, out.slice(102 * kSide, 1));
    ops::sum(list, x, out.slice(102 * kSide + 1, 1));
  });
  return out.read();
}

TEST_P(CpuPath, OneThreadGivesTheSameBits) {
  const std::vector<float> expected = results_of_large_problems(device);
  const pid_t child = fork();
  if (child == 0) {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    const Device alone = fresh_device();
    _exit(!alone.info().adapter.ends_with(" 1 threads")  ? 2
          : results_of_large_problems(alone) != expected ? 1
                                                         : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace plait::test
