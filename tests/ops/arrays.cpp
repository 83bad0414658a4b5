#include "ops/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace plait::test {
namespace {

constexpr std::byte kPattern{0x5a};

template <class Visit>
void with_type(DType type, const Visit& visit) {
  const auto each = [&](auto... zeros) {
    ((type == dtype_of<decltype(zeros)>() ? visit(zeros) : void()), ...);
  };
  each(bool{}, std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, std::int32_t{},
       std::uint32_t{}, std::int64_t{}, std::uint64_t{}, f16{}, bf16{}, float{}, double{});
}

void encode(DType type, double value, std::byte* to) {
  with_type(type, [&]<class T>(T element) {
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(static_cast<std::int64_t>(value));
    } else {
      element = static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(value);
    }
    std::memcpy(to, &element, sizeof element);
  });
}

double decode(DType type, const std::byte* from) {
  double value = 0;
  with_type(type, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), from, sizeof element);
    value = static_cast<double>(element);
  });
  return value;
}

// Where each element is in the allocation, in bytes.
std::vector<std::size_t> places_of(const AnyBuffer& view) {
  std::vector<std::size_t> places = {static_cast<std::size_t>(view.offset()) *
                                     view.element_bytes()};
  places.reserve(view.size());
  for (std::size_t axis = view.shape().size(); axis-- > 0;) {
    const std::size_t step = static_cast<std::size_t>(view.strides()[axis]) * view.element_bytes();
    const std::size_t inner = places.size();
    places.resize(inner * static_cast<std::size_t>(view.shape()[axis]));
    for (std::size_t at = inner; at < places.size(); ++at) places[at] = places[at - inner] + step;
  }
  return places;
}

}  // namespace

const char* name_of(Arrangement arrangement) {
  return std::array{"dense", "shifted", "gaps", "transposed", "scattered"}.at(
      static_cast<int>(arrangement));
}

std::size_t count_of(const Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

Values Array::read() const {
  std::vector<std::byte> bytes(storage.size_bytes());
  storage.read_bytes(bytes);
  const DType type = view.dtype();
  Values now;
  for (const std::size_t place : places_of(view)) {
    now.push_back(decode(type, &bytes[place]));
    std::fill_n(&bytes[place], size_of(type), kPattern);
  }
  EXPECT_TRUE(bytes == std::vector(bytes.size(), kPattern))
      << "a byte outside the view was written";
  return now;
}

Array make_array(const Device& device, DType type, const Shape& shape, Arrangement arrangement,
                 const Values& values) {
  Shape strides = shape;
  std::int64_t span = arrangement == Arrangement::scattered ? 2 : 1;
  std::int64_t offset = arrangement == Arrangement::dense ? 0 : 1;
  for (std::size_t turn = 0; turn < shape.size(); ++turn) {
    const std::size_t axis =
        arrangement == Arrangement::transposed ? turn : shape.size() - 1 - turn;
    const std::int64_t extent = std::max<std::int64_t>(shape[axis], 1);
    strides[axis] = arrangement == Arrangement::scattered ? -span : span;
    if (arrangement == Arrangement::scattered) offset += (extent - 1) * span;
    span *= extent;
    if (arrangement == Arrangement::gaps) span += 1 + span % 2;
  }
  Array array = {.storage = device.buffer(type, {span + 4})};
  array.view = array.storage.view(shape, strides, offset);
  std::vector<std::byte> bytes(array.storage.size_bytes(), kPattern);
  if (!values.empty()) {
    for (const std::size_t place : places_of(array.view)) {
      encode(type, values.at(array.values.size()), &bytes[place]);
      array.values.push_back(decode(type, &bytes[place]));
    }
  }
  array.storage.write_bytes(bytes);
  return array;
}

Values random_values(std::size_t count, unsigned seed, double low, double high) {
  std::minstd_rand random(seed * 7919 + 1);
  const auto next = [&] { return static_cast<double>(random()) / std::minstd_rand::max(); };
  Values values(count);
  for (double& value : values)
    value = low + (high - low) * (next() + next() * 0x1p-31) / (1 + 0x1p-31);
  return values;
}

Array random_array(const Device& device, DType type, const Shape& shape, Arrangement arrangement,
                   unsigned seed) {
  const double most = roundoff(type) != 0 || type == DType::boolean ? 2 : 100;
  const bool is_signed = rounded(type, -1) < 0;
  return make_array(device, type, shape, arrangement,
                    random_values(count_of(shape), seed, is_signed ? -most : 0, most));
}

std::vector<DType> floating_types(const Device& device) {
  std::vector<DType> types = {DType::f32, DType::f16, DType::bf16};
  if (device.supports(Feature::float64)) types.push_back(DType::f64);
  return types;
}

std::vector<DType> numeric_types(const Device& device) {
  std::vector<DType> types = floating_types(device);
  types.insert(types.end(), {DType::i32, DType::i8});
  return types;
}

double roundoff(DType type) {
  if (type < DType::f16) return 0;
  return type == DType::f16    ? 0x1p-11
         : type == DType::bf16 ? 0x1p-8
         : type == DType::f32  ? 0x1p-24
                               : 0x1p-53;
}

double rounded(DType type, double value) {
  std::array<std::byte, 8> bytes = {};
  encode(type, value, bytes.data());
  return decode(type, bytes.data());
}

testing::AssertionResult agree(const Values& actual, const Values& expected, DType type,
                               const Values& slack) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  const double unit = roundoff(type);
  // GPUs may flush what is subnormal in f32.
  const double least = unit == 0            ? 0
                       : type == DType::f16 ? 0x1p-25
                       : type == DType::f64 ? 1e-307
                                            : 0x1p-125;
  for (std::size_t at = 0; at < actual.size(); ++at) {
    const double wanted = expected[at];
    if (actual[at] == wanted || (std::isnan(wanted) && std::isnan(actual[at]))) continue;
    const double own = slack[slack.size() == 1 ? 0 : at];
    const double bound = own + unit * (std::abs(wanted) + own) + least;
    if (std::isfinite(wanted) &&
        (std::abs(actual[at] - wanted) <= bound || actual[at] == rounded(type, wanted)))
      continue;
    return testing::AssertionFailure()
           << "value " << at << " is " << actual[at] << ", not " << wanted << " within " << bound;
  }
  return testing::AssertionSuccess();
}

void run(const Device& device, const std::function<void(Commands&)>& record) {
  Commands list = device.commands();
  record(list);
  list.submit();
}

std::vector<std::vector<std::size_t>> rows_along(const Shape& shape, std::size_t axis) {
  std::size_t outer = 1;
  std::size_t inner = 1;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other != axis) (other < axis ? outer : inner) *= static_cast<std::size_t>(shape[other]);
  }
  const auto length = static_cast<std::size_t>(shape[axis]);
  std::vector rows(outer * inner, std::vector<std::size_t>(length));
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t at = 0; at < length; ++at)
      rows[row][at] = (row / inner * length + at) * inner + row % inner;
  }
  return rows;
}

Softmax::Softmax(const Values& values, const std::vector<std::vector<std::size_t>>& rows,
                 double unit)
    : shares(values), logarithms(values), slack(values) {
  for (const auto& row : rows) {
    double peak = -kInfinity;
    for (const std::size_t at : row) peak = std::max(peak, values[at]);
    long double sum = 0;
    for (const std::size_t at : row) sum += std::exp(values[at] - peak);
    for (const std::size_t at : row) {
      logarithms[at] = values[at] - peak - std::log(static_cast<double>(sum));
      shares[at] = std::exp(logarithms[at]);
      slack[at] = 64 * unit * shares[at];
    }
  }
}

}  // namespace plait::test
