// The out-of-line parts of the public value types.
#include <array>
#include <bit>
#include <cmath>

#include <plait/compile_options.hpp>
#include <plait/dtype.hpp>
#include <plait/feature.hpp>
#include <plait/parameter.hpp>
#include <plait/shape.hpp>

#include "base/error.hpp"

namespace plait {
namespace {

template <class Enum, std::size_t N>
std::string_view name_in(const std::array<const char*, N>& names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < N ? names[index] : "unknown";
}

// Drops the low `shift` bits, rounding to nearest even.
std::uint32_t round_off(std::uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

}  // namespace

std::string_view version() { return PLAIT_VERSION; }

std::string_view to_string(Errc code) {
  static constexpr std::array kNames = {
      "no_device",     "backend_not_compiled", "backend_unavailable", "device_lost",
      "wrong_device",  "unsupported",          "invalid_argument",    "buffer_in_use",
      "read_only",     "out_of_memory",        "missing_kernel",      "compile_failed",
      "out_of_bounds", "execution_failed",     "surface_lost",        "io"};
  return name_in(kNames, code);
}

std::string_view to_string(Stage stage) {
  static constexpr std::array kNames = {"compute",        "vertex",       "fragment",
                                        "ray_generation", "miss",         "closest_hit",
                                        "any_hit",        "intersection", "callable"};
  return name_in(kNames, stage);
}

std::string_view to_string(Dimension dimension) {
  static constexpr std::array kNames = {"d2", "d2_array", "cube", "cube_array", "d3"};
  return name_in(kNames, dimension);
}

std::string_view to_string(Feature feature) {
  static constexpr std::array kNames = {"float16",
                                        "bfloat16",
                                        "float64",
                                        "int8",
                                        "int16",
                                        "int64",
                                        "subgroups",
                                        "raster",
                                        "bindless",
                                        "ray_tracing",
                                        "ray_query",
                                        "cooperative_vectors",
                                        "cooperative_matrices",
                                        "native_interop"};
  static_assert(kNames.size() == kFeatureCount);
  return name_in(kNames, feature);
}

Bounds parse_bounds(std::string_view name) {
  if (name == "report") return Bounds::report;
  if (name == "ignore") return Bounds::ignore;
  if (name == "unchecked") return Bounds::unchecked;
  fail(Errc::invalid_argument, "bounds is 'report', 'ignore' or 'unchecked', not {:?}", name);
}

std::string to_string(const Shape& shape) {
  std::string result = "[";
  for (std::int64_t value : shape) result += text("{}{}", result.size() > 1 ? ", " : "", value);
  return result + "]";
}

void Shape::refuse_rank() { fail(Errc::invalid_argument, "a shape has at most {} axes", kMaxRank); }

void Shape::refuse_axis(std::size_t axis) const {
  fail(Errc::invalid_argument, "shape {} has no axis {}", to_string(*this), axis);
}

f16::f16(float value) {
  const float magnitude = std::fabs(value);
  std::uint32_t half = 0x7e00;  // NaN
  if (magnitude >= 65520.0F) {
    half = 0x7c00;
  } else if (magnitude >= 0x1p-14F) {
    half = round_off(std::bit_cast<std::uint32_t>(magnitude) - ((127U - 15U) << 23), 13);
  } else if (!std::isnan(value)) {
    half = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  }
  bits = static_cast<std::uint16_t>(half | (std::signbit(value) ? 0x8000 : 0));
}

f16::operator float() const {
  const std::uint32_t rest = bits & 0x7fffU;
  const std::uint32_t bias = rest >= 0x7c00 ? 255 - 31 : 127 - 15;
  const float magnitude = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                                       : std::bit_cast<float>((rest << 13) + (bias << 23));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

bf16::bf16(float value) {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(std::isnan(value) ? wide >> 16 | 0x40 : round_off(wide, 16));
}

bf16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace plait
