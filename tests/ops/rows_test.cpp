// The operations that work along an axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Rows);

bool has_narrow_indices(const Device& device) {
  return device.info().backend == "webgpu" || device.info().backend == "d3d12";
}

struct Problem {
  Array x;
  int axis;
  Arrangement arrangement;  // For the outputs.
  std::vector<std::vector<std::size_t>> rows;

  DType type() const { return x.view.dtype(); }
  bool floating() const { return roundoff(type()) != 0; }
  double unit() const {
    return floating() ? roundoff(type() == DType::f64 ? DType::f64 : DType::f32) : 0;
  }
  Values row(std::size_t index) const {
    Values values;
    for (const std::size_t at : rows[index]) values.push_back(x.values[at]);
    return values;
  }
  /// With another extent along the axis, if one is given.
  Array output(DType dtype, std::int64_t extent = -1) const {
    Shape shape = x.view.shape();
    if (extent >= 0) shape[axis] = extent;
    return make_array(x.view.device(), dtype, shape, arrangement);
  }
};

// Lengths lie on both sides of a quad, a team, a chunk and a split. Some rows are not finite.
void for_each_problem(const Device& device, const std::vector<DType>& types,
                      const std::function<void(const Problem&)>& check) {
  const std::vector<std::pair<Shape, int>> cases = {
      {{1}, 0},     {{0, 5}, 1},    {{300, 3}, 1},   {{7, 37}, 1},
      {{37, 7}, 0}, {{5, 1025}, 1}, {{2, 4096}, 1},  {{2, 4099}, 1},
      {{20011}, 0}, {{331, 67}, 0}, {{3, 19, 5}, 1}, {{2, 2, 3, 2, 5, 2}, 4}};
  unsigned turn = 0;
  for (const auto& [shape, axis] : cases) {
    const bool large = count_of(shape) > 5000;
    for (std::size_t pick = 0; pick < types.size() * (large ? 1 : 5); ++pick) {
      const DType type = types[pick % types.size()];
      const Arrangement arrangement =
          pick == 0 ? Arrangement::dense : kArrangements[(large ? turn : pick / types.size()) % 5];
      const auto rows = rows_along(shape, axis);
      Values values = random_values(count_of(shape), ++turn, -3, 3);
      if (roundoff(type) == 0)
        for (double& value : values) value *= 40;
      const Values special = {kNaN, kInfinity, -kInfinity};
      for (std::size_t row = 1; row < std::min<std::size_t>(rows.size(), 5) && roundoff(type) != 0;
           ++row) {
        for (const std::size_t at : {turn * 31U, turn * 57U})
          values[rows[row][at % rows[row].size()]] = special[(row + turn) % 3];
      }
      SCOPED_TRACE(to_string(shape) + " " + name_of(arrangement) + " " +
                   std::string(to_string(type)));
      check({make_array(device, type, shape, arrangement, values), axis,
             turn % 2 == 0 ? arrangement : kArrangements[turn / 2 % 5], rows});
      if (testing::Test::HasFailure()) return;
    }
  }
}

double sum_of(const Values& values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}

// Positions from the best down. NaN is the largest.
std::vector<std::size_t> ranking(const Values& row, bool largest) {
  std::vector<std::size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t i, std::size_t j) {
    if (std::isnan(row[i]) != std::isnan(row[j])) return std::isnan(row[i]) == largest;
    return largest ? row[i] > row[j] : row[i] < row[j];
  });
  return order;
}

TEST_P(Rows, SumsAndPrefixSumsAgreeWithFloat64) {
  for_each_problem(device, numeric_types(device), [&](const Problem& problem) {
    const DType type = problem.floating() ? problem.type() : DType::i32;
    const Array sums = problem.output(type, 1);
    const Array means = problem.output(DType::f32, 1);
    const Array inclusive = problem.output(type);
    const Array exclusive = problem.output(type);
    run(device, [&](Commands& list) {
      ops::sum(list, problem.x.view, problem.axis, sums.view);
      ops::mean(list, problem.x.view, problem.axis, means.view);
      ops::prefix_sum(list, problem.x.view, problem.axis, inclusive.view);
      ops::cast(list, problem.x.view, exclusive.view);
      ops::prefix_sum(list, exclusive.view, problem.axis, exclusive.view, ops::Prefix::exclusive);
    });
    Values totals, averages, total_slack, before(problem.x.values.size()), after = before,
                                                                           slack = before;
    for (const auto& row : problem.rows) {
      long double sum = 0;
      double size = 0;
      for (const std::size_t at : row) {
        before[at] = static_cast<double>(sum);
        after[at] = static_cast<double>(sum += problem.x.values[at]);
        if (std::isfinite(problem.x.values[at])) size += std::abs(problem.x.values[at]);
        slack[at] = 16 * problem.unit() * size;
      }
      totals.push_back(after[row.back()]);
      averages.push_back(totals.back() / static_cast<double>(row.size()));
      total_slack.push_back(slack[row.back()]);
    }
    EXPECT_TRUE(agree(sums.read(), totals, type, total_slack));
    EXPECT_TRUE(agree(means.read(), averages, DType::f32, {problem.floating() ? 3e-6 : 1e-4}));
    EXPECT_TRUE(agree(inclusive.read(), after, type, slack));
    EXPECT_TRUE(agree(exclusive.read(), before, type, slack));
  });
}

TEST_P(Rows, ExtremesTreatNaNAndTiesAsNumPyDoes) {
  for_each_problem(device, numeric_types(device), [&](const Problem& problem) {
    for (const bool largest : {false, true}) {
      const Array best = problem.output(problem.type(), 1);
      const Array where = problem.output(largest ? DType::i32 : DType::i64, 1);
      const Array overall = make_array(device, DType::u32, {});
      const AnyBuffer& x = problem.x.view;
      run(device, [&](Commands& list) {
        largest ? ops::max(list, x, problem.axis, best.view)
                : ops::min(list, x, problem.axis, best.view);
        largest ? ops::argmax(list, x, problem.axis, where.view)
                : ops::argmin(list, x, problem.axis, where.view);
        if (x.size() != 0)
          largest ? ops::argmax(list, x, overall.view) : ops::argmin(list, x, overall.view);
      });
      const auto first_best = [&](const Values& row) {
        return static_cast<double>(std::min_element(row.begin(), row.end(),
                                                    [&](double a, double b) {
                                                      return !std::isnan(b) &&
                                                             (std::isnan(a) ||
                                                              (largest ? a > b : a < b));
                                                    }) -
                                   row.begin());
      };
      Values values, positions;
      for (std::size_t row = 0; row < problem.rows.size(); ++row) {
        positions.push_back(first_best(problem.row(row)));
        values.push_back(
            problem.x.values[problem.rows[row][static_cast<std::size_t>(positions.back())]]);
      }
      EXPECT_TRUE(agree(best.read(), values, DType::f64));
      EXPECT_EQ(where.read(), positions);
      if (x.size() != 0) {
        EXPECT_THAT(overall.read(), ElementsAre(first_best(problem.x.values)));
      }
    }
  });
}

TEST_P(Rows, WholeViewsReduceInWideTypesAndAlikeEveryTime) {
  for (const Arrangement arrangement : kArrangements) {
    const Array x = make_array(device, DType::f16, {33, 3, 301}, arrangement,
                               random_values(33 * 3 * 301, 4, 1, 5));
    const auto sums = device.buffer<float>(3);
    run(device, [&](Commands& list) {
      ops::sum(list, x.view, sums.slice(0, 1));
      ops::sum(list, x.view, sums.slice(1, 1));
      ops::mean(list, x.view, sums.slice(2, 1));
    });
    const std::vector<float> results = sums.read();
    EXPECT_NEAR(results[0], sum_of(x.values), 0.1) << name_of(arrangement);
    EXPECT_EQ(results[0], results[1]);
    EXPECT_NEAR(results[2], sum_of(x.values) / 33 / 3 / 301, 1e-5);
  }
  const auto one = device.buffer_from(std::vector<std::int8_t>{3});
  const auto total = device.buffer<std::int32_t>(1);
  run(device, [&](Commands& list) { ops::sum(list, one.broadcast({1000003}), total); });
  EXPECT_THAT(total.read(), ElementsAre(3000009));
}

TEST_P(Rows, NothingSumsToZeroAndHasNoMaximum) {
  const auto x = device.buffer<float>(0).reshape({3, 0});
  const Array sums = make_array(device, DType::f32, {3});
  const Array mean = make_array(device, DType::f32, {1});
  Commands list = device.commands();
  EXPECT_ERROR(ops::max(list, x, 1, sums.view), Errc::invalid_argument, "no element to choose");
  ops::sum(list, x, -1, sums.view);
  ops::mean(list, x, mean.view);
  ops::softmax(list, x, x);
  ops::prefix_sum(list, x, 1, x);
  list.submit();
  EXPECT_THAT(sums.read(), ElementsAre(0, 0, 0));
  EXPECT_TRUE(agree(mean.read(), {kNaN}, DType::f32));
}

TEST_P(Rows, SoftmaxAgreesWithFloat64) {
  for_each_problem(device, floating_types(device), [&](const Problem& problem) {
    const Array logs = problem.output(problem.type());
    run(device, [&](Commands& list) {
      ops::log_softmax(list, problem.x.view, problem.axis, logs.view);
      ops::softmax(list, problem.x.view, problem.axis, problem.x.view);
    });
    const Softmax expected(problem.x.values, problem.rows, problem.unit());
    EXPECT_TRUE(agree(problem.x.read(), expected.shares, problem.type(), expected.slack));
    EXPECT_TRUE(agree(logs.read(), expected.logarithms, problem.type(), {64 * problem.unit()}));
  });
}

TEST_P(Rows, NormsAgreeWithFloat64) {
  for_each_problem(device, floating_types(device), [&](const Problem& problem) {
    const AnyBuffer& x = problem.x.view;
    if (problem.axis + 1 != static_cast<int>(x.shape().size())) return;
    const Shape length = {x.shape()[problem.axis]};
    const Array weight = random_array(device, problem.type(), length, problem.arrangement, 1);
    const Array bias = random_array(device, DType::f32, length, Arrangement::dense, 2);
    const Array layer = problem.output(problem.type());
    const Array rms = problem.output(problem.type());
    run(device, [&](Commands& list) {
      ops::layer_norm(list, x, weight.view, bias.view, layer.view, 0.25F);
      ops::rms_norm(list, x, {}, rms.view, 0.25F);
    });
    Values layer_values, rms_values;
    for (std::size_t index = 0; index < problem.rows.size(); ++index) {
      const Values row = problem.row(index);
      const auto count = static_cast<double>(row.size());
      const auto deviation = [&](double centre) {
        Values squares = row;
        for (double& value : squares) value = (value - centre) * (value - centre);
        return std::sqrt(sum_of(squares) / count + 0.25);
      };
      const double mean = sum_of(row) / count;
      const double spread = deviation(mean);
      const double size = deviation(0);
      for (std::size_t at = 0; at < row.size(); ++at) {
        layer_values.push_back((row[at] - mean) / spread * weight.values[at] + bias.values[at]);
        rms_values.push_back(row[at] / size);
      }
    }
    EXPECT_TRUE(agree(layer.read(), layer_values, problem.type(), {64 * problem.unit()}));
    EXPECT_TRUE(agree(rms.read(), rms_values, problem.type(), {64 * problem.unit()}));
  });
}

TEST_P(Rows, NormsSurviveLargeOffsets) {
  Values values(5000, 10000);
  for (std::size_t at = 0; at < values.size(); at += 2) values[at] += 2;
  const Array x = make_array(device, DType::f32, {values.size()}, Arrangement::dense, values);
  const Array layer = make_array(device, DType::f32, x.view.shape());
  run(device, [&](Commands& list) {
    ops::layer_norm(list, x.view, {}, {}, layer.view);
    ops::softmax(list, x.view, x.view);
  });
  EXPECT_NEAR(layer.read()[0], 1, 5e-3);
  EXPECT_NEAR(x.read()[1] * 2500 * (1 + std::exp(2.0)), 1, 1e-5);
}

TEST_P(Rows, TopKIsAStableSort) {
  unsigned turn = 0;
  for_each_problem(device, numeric_types(device), [&](const Problem& problem) {
    const std::int64_t length = problem.x.view.shape()[problem.axis];
    const std::int64_t k =
        std::min(length, std::array<std::int64_t, 7>{1, 2, 5, 40, 1500, length, 0}[++turn % 7]);
    const bool largest = turn % 3 != 0;
    const Array values = problem.output(problem.type(), k);
    const Array indices = problem.output(largest ? DType::i32 : DType::u64, k);
    run(device, [&](Commands& list) {
      ops::top_k(list, problem.x.view, problem.axis, values.view, indices.view,
                 largest ? ops::Order::largest : ops::Order::smallest);
    });
    const auto places = rows_along(values.view.shape(), problem.axis);
    Values best(values.view.size()), positions = best;
    for (std::size_t index = 0; index < places.size(); ++index) {
      const Values row = problem.row(index);
      const auto order = ranking(row, largest);
      for (std::size_t rank = 0; rank < places[index].size(); ++rank) {
        best[places[index][rank]] = row[order[rank]];
        positions[places[index][rank]] = static_cast<double>(order[rank]);
      }
    }
    EXPECT_TRUE(agree(values.read(), best, DType::f64)) << "k = " << k;
    EXPECT_TRUE(agree(indices.read(), positions, DType::u64)) << "k = " << k;
  });
}

TEST_P(Rows, GatherWrapsNegativeIndices) {
  std::vector<DType> types = numeric_types(device);
  types.push_back(DType::i64);
  unsigned turn = 0;
  for_each_problem(device, types, [&](const Problem& problem) {
    const auto length = static_cast<double>(problem.x.view.shape()[problem.axis]);
    const DType index_type = std::array{DType::i32, DType::i64, DType::u32}[++turn % 3];
    const double back = index_type == DType::u32 ? 0 : length, half = std::floor(length / 2);
    const Array indices =
        make_array(device, index_type, {7}, problem.arrangement,
                   {length - 1, 0, length - 1 - back, -back, half, half - back, length - 1});
    const Array out = problem.output(problem.type(), 7);
    const Array along = problem.output(problem.type(), 7);
    Shape upright = {7};
    while (upright.size() + problem.axis < out.view.shape().size()) upright.push_back(1);
    run(device, [&](Commands& list) {
      ops::gather(list, problem.x.view, problem.axis, indices.view, out.view);
      ops::gather_along(list, problem.x.view, problem.axis, indices.view.reshape(upright),
                        along.view);
    });
    const auto places = rows_along(out.view.shape(), problem.axis);
    Values expected(out.view.size());
    for (std::size_t row = 0; row < places.size(); ++row) {
      for (std::size_t at = 0; at < 7; ++at) {
        const double index = indices.values[at] + (indices.values[at] < 0 ? length : 0);
        expected[places[row][at]] =
            problem.x.values[problem.rows[row][static_cast<std::size_t>(index)]];
      }
    }
    EXPECT_TRUE(agree(out.read(), expected, DType::f64));
    EXPECT_TRUE(agree(along.read(), expected, DType::f64));
  });
}

TEST_P(Rows, GatherFailsItsListForAnIndexOutside) {
  // Only the kernel's own test of the index is under trial, so every element lies in one place.
  const auto x = device.buffer_from(std::vector<float>{5}).broadcast({3, 6});
  const auto expect_named = [&]<class T>(T index, const std::string& name) {
    const auto indices = device.buffer_from(std::vector<T>{2, index});
    Commands list = device.commands();
    ops::gather(list, x, 0, indices, device.buffer(DType::f32, {2, 6}));
    EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds,
                 "index " + name + " is out of bounds for an axis of size 3");
    const auto out = device.buffer(DType::f32, {6, 2});
    ops::gather_along(list, x.transpose({1, 0}), 1, indices, out);
    list.submit();
    EXPECT_ERROR(out.as<float>().read(), Errc::out_of_bounds, "index " + name + " is");
  };
  expect_named(3, "3");
  expect_named(-4, "-4");
  expect_named(UINT32_MAX, "4294967295");
  const bool narrow = has_narrow_indices(device);
  expect_named(std::int64_t{1} << 32, narrow ? "4294967295" : "4294967296");
  expect_named(-(std::int64_t{1} << 32), narrow ? "-2147483648" : "-4294967296");
}

TEST_P(Rows, AnAxisPastThirtyOneBitsWorksOrIsRefused) {
  const auto x = device.buffer_from(std::vector<float>{5}).broadcast({3'000'000'000});
  const auto index = device.buffer_from(std::vector<std::uint32_t>{2'999'999'999});
  const auto out = device.buffer<float>(1);
  Commands list = device.commands();
  if (has_narrow_indices(device)) {
    EXPECT_ERROR(ops::gather(list, x, 0, index, out), Errc::unsupported, "3000000000 elements");
    EXPECT_ERROR(ops::sum(list, x, out), Errc::unsupported, "3000000000 elements");
    EXPECT_ERROR(ops::dot(list, x, x, out), Errc::unsupported, "3000000000 elements");
    return;
  }
  ops::gather(list, x, 0, index, out);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(5));
}

TEST_P(Rows, MistakesAreNamedAndRecordNothing) {
  const auto x = device.buffer<float>(6).reshape({2, 3});
  const auto three = device.buffer<float>(3);
  const auto whole = device.buffer<std::int32_t>(8).reshape({2, 4});
  const auto invalid = Errc::invalid_argument;
  Commands list = device.commands();
  EXPECT_ERROR(ops::sum(list, x, 2, three), invalid,
               "ops::sum: 'x' has the shape [2, 3], and so no axis 2");
  EXPECT_ERROR(ops::sum(list, x, 1, three), invalid,
               "'out' has the shape [3], but must have [2] or [2, 1]");
  EXPECT_ERROR(ops::sum(list, x, three), invalid, "must have one element");
  EXPECT_ERROR(ops::sum(list, x, 0, x.slice(0, 1)), invalid, "the output overlaps 'x'");
  EXPECT_ERROR(ops::sum(list, whole, device.buffer<bool>(1)), invalid,
               "must hold an integer or a floating type");
  EXPECT_ERROR(ops::argmax(list, x, 0, three), invalid, "must hold i32, u32, i64 or u64");
  EXPECT_ERROR(ops::argmax(list, three.broadcast({1LL << 30, 3}), device.buffer<std::int32_t>(1)),
               Errc::unsupported, "the limit is 2147483648");
  EXPECT_ERROR(ops::softmax(list, whole, whole), invalid, "'x' holds i32");
  EXPECT_ERROR(ops::layer_norm(list, x, three.slice(0, 2), {}, x), invalid,
               "'weight' has the shape [2]");
  EXPECT_ERROR(ops::rms_norm(list, x, three, x, -1), invalid, "epsilon is -1");
  EXPECT_ERROR(ops::gather(list, x, 0, whole, three), invalid, "must have [2, 4, 3]");
  EXPECT_ERROR(ops::top_k(list, x, 1, device.buffer<float>(8).reshape({2, 4}), whole), invalid,
               "asks for 4 elements");
  EXPECT_EQ(list.size(), 0);
}

}  // namespace
}  // namespace plait::test
