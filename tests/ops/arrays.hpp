// Views of every arrangement, beside their values in float64.
#pragma once

#include <array>
#include <limits>
#include <vector>

#include <plait/ops.hpp>

#include "conformance/fixture.hpp"

namespace plait::test {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Values = std::vector<double>;

enum class Arrangement {
  dense,
  shifted,     ///< Dense, from an odd element of its allocation.
  gaps,        ///< Rows have gaps between them, and start at every alignment.
  transposed,  ///< The first axis runs fastest.
  scattered,   ///< Every other element, backwards.
};
inline constexpr std::array kArrangements = {Arrangement::dense, Arrangement::shifted,
                                             Arrangement::gaps, Arrangement::transposed,
                                             Arrangement::scattered};
const char* name_of(Arrangement arrangement);

struct Array {
  AnyBuffer view;
  Values values;  ///< In row-major order, as the view's type holds them.

  /// The view's values now. The test fails if a byte around or between them has changed.
  Values read() const;

  AnyBuffer storage;
};

std::size_t count_of(const Shape& shape);
/// Without `values`, every byte is a pattern that no test expects.
Array make_array(const Device& device, DType type, const Shape& shape,
                 Arrangement arrangement = Arrangement::dense, const Values& values = {});
/// Seeded and uniform.
Values random_values(std::size_t count, unsigned seed, double low = -2, double high = 2);
/// Floats from -2 to 2, or integers from -100 (0 if unsigned) to 100.
Array random_array(const Device& device, DType type, const Shape& shape, Arrangement arrangement,
                   unsigned seed);

/// f32, f16, bf16, and f64 if the device has it.
std::vector<DType> floating_types(const Device& device);
/// Those, i32 and i8.
std::vector<DType> numeric_types(const Device& device);
/// Half the distance from 1 to the next number of that type. Zero for an integer.
double roundoff(DType type);
/// As that type would hold it. Integers drop the fraction and wrap.
double rounded(DType type, double value);

/// Each is within `slack[i]` (or the one slack) of what is expected, but for its rounding to
/// `type`. NaN matches only NaN, and an infinity only itself.
testing::AssertionResult agree(const Values& actual, const Values& expected, DType type,
                               const Values& slack = {0});

/// Records with `record`, and submits.
void run(const Device& device, const std::function<void(Commands&)>& record);

/// The rows of an array along one axis, as indices into its values.
std::vector<std::vector<std::size_t>> rows_along(const Shape& shape, std::size_t axis);

/// Of `values` along `rows`, in float64. `slack` is what a share may be off by at that `unit`.
struct Softmax {
  Softmax(const Values& values, const std::vector<std::vector<std::size_t>>& rows, double unit);

  Values shares, logarithms, slack;
};

}  // namespace plait::test
