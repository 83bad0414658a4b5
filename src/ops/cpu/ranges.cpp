#include "ops/cpu/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/cpu/runs.hpp"

namespace plait::ops::cpu {

double rescaled_cosine(const Movers& movers, const Product& product, const std::byte* a,
                       const std::byte* b, double aa, double bb) {
  constexpr Index kRun = 256;
  if (std::isnan(aa) || std::isnan(bb)) return std::numeric_limits<double>::quiet_NaN();
  const auto unit_for =
      product.accumulator == DType::f32 ? Range<float>::unit_for : Range<double>::unit_for;
  const double a_unit = unit_for(aa), b_unit = unit_for(bb);
  const Reader a_reader(movers, product.a.dtype, product.a.depth, DType::f64);
  const Reader b_reader(movers, product.b.dtype, product.b.depth, DType::f64);
  double ab = aa = bb = 0;
  std::array<double, kRun> xs, ys;
  for (Index at = 0; at < product.depth; at += kRun) {
    const Index count = std::min(kRun, product.depth - at);
    a_reader.copy(a + at * product.a.depth * bytes_of(product.a.dtype), count,
                  reinterpret_cast<std::byte*>(xs.data()), count);
    b_reader.copy(b + at * product.b.depth * bytes_of(product.b.dtype), count,
                  reinterpret_cast<std::byte*>(ys.data()), count);
    for (Index each = 0; each < count; ++each) {
      const double x = xs[each] * a_unit, y = ys[each] * b_unit;
      ab += x * y;
      aa += x * x;
      bb += y * y;
    }
  }
  if (!std::isfinite(aa) || !std::isfinite(bb)) return std::numeric_limits<double>::quiet_NaN();
  if (aa == 0 || bb == 0) return aa == bb ? 0 : 1;
  return std::clamp(1 - ab / std::sqrt(aa) / std::sqrt(bb), 0.0, 2.0);
}

}  // namespace plait::ops::cpu
