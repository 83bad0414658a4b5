// RMSD against float64. The reference takes the singular values of the covariance, which shares
// nothing with the kernel's quaternions.
#include <algorithm>
#include <cmath>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

using ops::Alignment;
using std::int64_t;
using Vector = std::array<long double, 3>;

PLAIT_SUITE(Rmsd);

long double dot(const Vector& a, const Vector& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

// The greatest trace of a rotation times `m`: its singular values, the least with the determinant's
// sign.
long double best_trace(std::array<Vector, 3> m) {
  const long double determinant =
      dot(m[0], {m[1][1] * m[2][2] - m[1][2] * m[2][1], m[1][2] * m[2][0] - m[1][0] * m[2][2],
                 m[1][0] * m[2][1] - m[1][1] * m[2][0]});
  for (int turn = 0; turn < 30; ++turn) {
    Vector& p = m[turn % 3];
    Vector& q = m[(turn + 1) % 3];
    const long double angle = std::atan(2 * dot(p, q) / (dot(p, p) - dot(q, q) + 1e-300L)) / 2;
    const long double c = std::cos(angle);
    const long double s = std::sin(angle);
    for (int i = 0; i < 3; ++i)
      std::tie(p[i], q[i]) = std::pair(c * p[i] + s * q[i], c * q[i] - s * p[i]);
  }
  Vector values = {std::sqrt(dot(m[0], m[0])), std::sqrt(dot(m[1], m[1])),
                   std::sqrt(dot(m[2], m[2]))};
  std::sort(values.begin(), values.end());
  return values[2] + values[1] + (determinant < 0 ? -values[0] : values[0]);
}

double reference(const double* a, const double* b, int64_t points, Alignment alignment) {
  const bool rigid = alignment == Alignment::rigid;
  Vector centre_a = {};
  Vector centre_b = {};
  for (int64_t at = 0; rigid && at < 3 * points; ++at) {
    centre_a[at % 3] += a[at] / static_cast<long double>(points);
    centre_b[at % 3] += b[at] / static_cast<long double>(points);
  }
  std::array<Vector, 3> covariance = {};
  long double sum = 0;
  for (int64_t at = 0; at < 3 * points; ++at) {
    const long double x = a[at] - centre_a[at % 3];
    const long double y = b[at] - centre_b[at % 3];
    sum += rigid ? x * x + y * y : (x - y) * (x - y);
    for (int j = 0; j < 3; ++j) covariance[at % 3][j] += x * (b[at / 3 * 3 + j] - centre_b[j]);
  }
  if (rigid) sum -= 2 * best_trace(covariance);
  return static_cast<double>(std::sqrt(std::max(sum, 0.0L) / points));
}

// Each point is turned by 1 radian about z, then by 2 about x, and shifted.
Values moved(Values points, double shift) {
  const auto turn = [](double& x, double& y, double angle) {
    std::tie(x, y) = std::pair(x * std::cos(angle) - y * std::sin(angle),
                               x * std::sin(angle) + y * std::cos(angle));
  };
  for (std::size_t at = 0; at < points.size(); at += 3) {
    turn(points[at], points[at + 1], 1);
    turn(points[at + 1], points[at + 2], 2);
  }
  for (double& value : points) value += shift;
  return points;
}

// Of one pair of f32 sets: the result, and the reference.
std::pair<double, double> measure(const Device& device, const Values& xs, const Values& ys,
                                  Alignment alignment) {
  const int64_t points = std::ssize(xs) / 3;
  const Array a = make_array(device, DType::f32, {points, 3}, Arrangement::dense, xs);
  const Array b = make_array(device, DType::f32, {points, 3}, Arrangement::dense, ys);
  const Array out = make_array(device, DType::f32, {1});
  run(device, [&](Commands& list) { ops::rmsd(list, a.view, b.view, out.view, alignment); });
  return {out.read()[0], reference(a.values.data(), b.values.data(), points, alignment)};
}

TEST_P(Rmsd, EverySetMeetsEverySet) {
  std::size_t turn = 0;
  for (const DType type : numeric_types(device)) {
    for (const int64_t points : {1, 2, 5, 67}) {
      const Array a = random_array(device, type, {points == 5 ? 1 : 3, points, 3},
                                   kArrangements[++turn % 5], 1);
      const Array b = random_array(device, type, {2, points, 3}, kArrangements[turn / 2 % 5], 2);
      const int64_t sets = a.view.shape()[0];
      for (const Alignment alignment : {Alignment::none, Alignment::rigid}) {
        const DType result = type == DType::f64 ? type : DType::f32;
        const Array out = make_array(device, result, {sets, 2}, kArrangements[turn / 3 % 5]);
        run(device,
            [&](Commands& list) { ops::rmsd_matrix(list, a.view, b.view, out.view, alignment); });
        Values expected;
        for (int64_t at = 0; at < 2 * sets; ++at) {
          expected.push_back(reference(&a.values[at / 2 * 3 * points],
                                       &b.values[at % 2 * 3 * points], points, alignment));
        }
        const double size = roundoff(type) == 0 ? 100 : 2;
        EXPECT_TRUE(agree(out.read(), expected, result, {32 * size * roundoff(result)}))
            << to_string(type) << ", " << points << " points";
      }
    }
  }
}

TEST_P(Rmsd, NearMatchesKeepTheirDigits) {
  // The second size is shared between several groups.
  for (const std::size_t points : {50, 9001}) {
    const Values xs = random_values(3 * points, 1, -10, 10);
    for (const double shift : {3.0, 5000.0}) {
      const auto [got, wanted] = measure(device, xs, moved(xs, shift), Alignment::rigid);
      EXPECT_LT(wanted, 1e-3);
      EXPECT_NEAR(got, wanted, 2e-5) << points << " points, shifted by " << shift;
    }
    const auto [got, wanted] = measure(device, xs, moved(xs, 1), Alignment::none);
    EXPECT_NEAR(got, wanted, 1e-5);
  }
}

TEST_P(Rmsd, AMirrorImageIsNotReflectedBack) {
  const Values xs = random_values(60, 1);
  Values mirrored = xs;
  for (std::size_t at = 0; at < xs.size(); at += 3) mirrored[at] = -xs[at];
  const auto [got, wanted] = measure(device, xs, moved(mirrored, 1), Alignment::rigid);
  EXPECT_GT(wanted, 1);
  EXPECT_NEAR(got, wanted, 1e-5);
}

TEST_P(Rmsd, FlatSetsAndHalfTurnsAlign) {
  const Values line = {0, 0, 0, 1, 2, 3, 3, 6, 9};
  const Values plane = {1, 0, 0, 0, 2, 0, -1, -1, 0, 3, 1, 0};
  const Values half_turn = {-1, 0, 0, 0, 2, 0, 1, -1, 0, -3, 1, 0};
  EXPECT_LT(measure(device, line, moved(line, 1), Alignment::rigid).first, 1e-5);
  EXPECT_LT(measure(device, plane, half_turn, Alignment::rigid).first, 1e-5);
  EXPECT_EQ(measure(device, Values(9, 1), Values(9, 7), Alignment::rigid).first, 0);
}

TEST_P(Rmsd, EmptyAndNonFiniteSets) {
  for (const Alignment alignment : {Alignment::none, Alignment::rigid}) {
    EXPECT_EQ(measure(device, {}, {}, alignment).first, 0);
    EXPECT_TRUE(std::isnan(measure(device, {1, 2, 3, 4, kNaN, 6}, Values(6, 1), alignment).first));
    const double far = measure(device, {1, 2, 3, kInfinity, 5, 6}, Values(6, 1), alignment).first;
    EXPECT_TRUE(alignment == Alignment::none ? far == kInfinity : std::isnan(far)) << far;
  }
}

TEST_P(Rmsd, BadInputIsRefused) {
  constexpr Errc kBad = Errc::invalid_argument;
  const auto of = [&](const Shape& shape) { return device.buffer(DType::f32, shape); };
  Commands list = device.commands();
  EXPECT_ERROR(ops::rmsd(list, of({4, 3}), of({4, 2}), of({1})), kBad, "'b' must be [..., P, 3]");
  EXPECT_ERROR(ops::rmsd(list, of({4, 3}), of({5, 3}), of({1})), kBad, "the lengths 4 and 5");
  EXPECT_ERROR(ops::rmsd(list, of({4, 3}), of({4, 3}), device.buffer<int>(1)), kBad,
               "'out' holds i32");
  EXPECT_ERROR(ops::rmsd_matrix(list, of({4, 3}), of({4, 3}), of({1})), kBad, "[..., M, P, 3]");
  EXPECT_EQ(list.size(), 0);
}

}  // namespace
}  // namespace plait::test
