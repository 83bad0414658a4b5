// The functions of floats are accurate over their whole range, and have C's special cases.
#include <array>
#include <cmath>
#include <iomanip>
#include <limits>
#include <random>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Functions);

#if defined(_WIN32)  // MinGW's functions of long double are the x87's, and less accurate.
using Exact = double;
#else
using Exact = long double;
#endif

struct Function {
  const char* call;
  Exact (*exact)(Exact x, Exact y);
  double bound;  ///< In units of half the distance from 1 to the next number.
  /// The bound grows by this times the logarithm of the result.
  double growth = 0;
};

#define OF_X(name) #name "(x)", [](Exact x, Exact) { return std::name(x); }
#define OF_X_AND_Y(name) #name "(x, y)", [](Exact x, Exact y) { return std::name(x, y); }
const auto kFunctions = std::to_array<Function>({
    {"round(x)", [](Exact x, Exact) { return std::nearbyint(x); }, 0},
    {OF_X(trunc), 0},
    {OF_X(floor), 0},
    {OF_X(ceil), 0},
    {OF_X_AND_Y(fmod), 0},
    {OF_X(exp), 8, 4},
    {OF_X(exp2), 8, 4},
    {OF_X(log), 8},
    {OF_X(log2), 8},
    {OF_X_AND_Y(pow), 8, 8},
    {"pow(x, T(3))", [](Exact x, Exact) { return x * x * x; }, 8, 8},
    {OF_X(sinh), 16, 4},
    {OF_X(cosh), 16, 4},
    {OF_X(tanh), 16},
    {OF_X(asinh), 16},
    // Emscripten's acoshl is a number below -1.
    {"acosh(x)", [](Exact x, Exact) { return std::acosh(std::max(x, Exact{0})); }, 16},
    {OF_X(atanh), 16},
    {OF_X(sin), 8},
    {OF_X(cos), 8},
    {OF_X(tan), 16},
    {OF_X(asin), 16},
    {OF_X(acos), 16},
    {OF_X(atan), 16},
    {OF_X_AND_Y(atan2), 16},
});

std::string functions_source(const std::string& type) {
  std::string source = "typealias T = " + type + R"(;
[shader("compute")] [numthreads(64, 1, 1)]
void all(uint id : SV_DispatchThreadID, StructuredBuffer<T> xs, StructuredBuffer<T> ys,
         RWStructuredBuffer<T> out) {
  let x = xs[id];
  let y = ys[id];
  uint at = id * )" + std::to_string(kFunctions.size()) +
                       ";\n";
  for (const Function& one : kFunctions) source += std::string("out[at++] = ") + one.call + ";\n";
  return source + "}";
}

/// Every pair of the special numbers, and then random ones of every size.
template <class T>
std::array<std::vector<T>, 2> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> specials = {Limits::quiet_NaN()};
  for (const double size : {0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 89.0, 710.0, 3e5, 1e9, 1e30,
                            1.5707963267948966, 3.141592653589793, 0.9999999, 1.0000002}) {
    specials.insert(specials.end(), {static_cast<T>(size), static_cast<T>(-size)});
  }
  specials.insert(specials.end(), {Limits::max(), Limits::infinity(), -Limits::infinity()});
  std::vector<T> xs, ys;
  for (const T x : specials) {
    xs.insert(xs.end(), specials.size(), x);
    ys.insert(ys.end(), specials.begin(), specials.end());
  }
  std::mt19937 random(1);
  const auto number = [&](int reach) {
    const auto size = std::ldexp(std::uniform_real_distribution<T>(1, 2)(random),
                                 std::uniform_int_distribution(-reach, reach)(random));
    return random() % 2 == 0 ? size : -size;
  };
  for (const int reach : {2, 8, 30, Limits::max_exponent - 3}) {
    for (int n = 0; n < 1000; ++n) {
      xs.push_back(number(reach));
      ys.push_back(number(reach));
    }
  }
  return {xs, ys};
}

template <class T>
bool is_close(const Function& function, T actual, Exact exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual);
  if (actual == static_cast<T>(exact)) return true;
  if (std::isinf(exact)) return false;
  const Exact size = std::abs(exact);
  // A GPU may flush a subnormal result.
  if (size < 2 * Limits::min()) return std::abs(actual) <= 2 * Limits::min();
  const Exact bound = function.bound + function.growth * std::abs(std::log(size));
  return std::abs(actual - exact) <= bound * size * Limits::epsilon() / 2;
}

template <class T>
void expect_accurate(const Device& device, const Kernel& all) {
  const auto [xs, ys] = arguments<T>();
  const auto out = device.buffer<T>(xs.size() * kFunctions.size());
  Commands list = device.commands();
  list.dispatch(all, threads(xs.size()), device.buffer_from(xs), device.buffer_from(ys), out);
  list.submit();
  const std::vector<T> results = out.read();
  for (std::size_t index = 0; index < kFunctions.size(); ++index) {
    const Function& function = kFunctions[index];
    for (std::size_t n = 0; n < xs.size(); ++n) {
      const T actual = results[n * kFunctions.size() + index];
      const Exact exact = function.exact(xs[n], ys[n]);
      if (is_close(function, actual, exact)) continue;
      ADD_FAILURE() << std::setprecision(17) << function.call << " with x = " << xs[n]
                    << " and y = " << ys[n] << " gives " << actual << ", not " << exact;
      break;
    }
  }
}

TEST_P(Functions, OfFloatsAreAccurate) {
  expect_accurate<float>(device, kernel(functions_source("float"), "all"));
}

TEST_P(Functions, OfDoublesAreAccurate) {
  REQUIRE_FEATURE(Feature::float64);
  expect_accurate<double>(device, kernel(functions_source("double"), "all"));
}

TEST_P(Functions, PackingAHalfRoundsToNearestEven) {
  const std::vector<float> values = {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1.8p-11F, 65519,
                                     -65520,       0x1p-25F,     0x3p-25F,       -0.0F};
  const auto out = device.buffer<uint32_t>(values.size());
  Commands list = device.commands();
  list.dispatch(kernel(R"([shader("compute")] [numthreads(8, 1, 1)]
      void pack(uint id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<uint> y) {
        y[id] = f32tof16(x[id]);
      })",
                       "pack"),
                threads(values.size()), device.buffer_from(values), out);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(0x3c00, 0x3c02, 0x3c01, 0x7bff, 0xfc00, 0, 2, 0x8000));
}

}  // namespace
}  // namespace plait::test
