// What checking indices costs a kernel: each row beside the same kernel compiled unchecked.
#include <algorithm>
#include <numeric>

#include "embedded/bounds.hpp"
#include "harness.hpp"

namespace plait::bench::bounds_rows {
namespace {

constexpr std::uint32_t kPeriod = 7;
constexpr std::uint32_t kLevels = 16;
constexpr std::uint32_t kSamples = 1024;

float value_at(std::uint32_t index) { return static_cast<float>(index % kPeriod); }

struct Case {
  const char* name;
  const char* kernel;
  Grid grid;
  std::uint32_t elements;  ///< Of `a` and of `y`.
  std::uint32_t n;
  int passes;  ///< In one list.
  /// An element of `y` after one pass.
  std::function<float(std::uint32_t index)> expected;
  std::vector<std::uint32_t> links = {0};
};

// Both sides take the same buffers, so that where those lie favours neither.
void measure(const Device& device, const Case& row) {
  std::vector<float> values(row.elements);
  for (std::uint32_t index = 0; index < row.elements; ++index) values[index] = value_at(index);
  const auto a = device.buffer_from(values);
  const auto links = device.buffer_from(row.links);
  const auto y = device.buffer<float>(row.elements);
  std::vector<std::function<void()>> calls;
  for (const Bounds bounds : {Bounds::report, Bounds::unchecked}) {
    const Kernel kernel = device.compile(embedded::bounds(), {.bounds = bounds}).kernel(row.kernel);
    auto once = device.commands();
    once.fill(y, 0.0F);
    once.dispatch(kernel, row.grid, a, links, y, row.n);
    once.submit();
    const std::vector<float> result = y.read();
    for (std::uint64_t sample = 0; sample <= kSamples; ++sample) {
      const auto index = static_cast<std::uint32_t>(sample * (row.elements - 1) / kSamples);
      require(result[index] == row.expected(index), row.name);
    }
    auto list = device.commands();
    for (int pass = 0; pass < row.passes; ++pass)
      list.dispatch(kernel, row.grid, a, links, y, row.n);
    calls.emplace_back([program = list.finish()]() mutable { program.submit().wait(); });
  }
  const std::vector<double> times = medians(calls, 15, 4);
  report({row.name, "us", times[0] / row.passes, "unchecked", times[1] / row.passes,
          at_most(row.links.size() > 1 ? 1.25 : 1.05)});
}

void affine_rows(const Device& device, bool is_gpu) {
  const auto saxpy = [](std::uint32_t index) { return 2 * value_at(index); };
  const std::uint32_t cached = is_gpu ? 1 << 21 : 1 << 16, large = 1 << 25;
  measure(device, {"saxpy in cache", "saxpy", threads(cached), cached, 2, 100, saxpy});
  measure(device, {"saxpy out of cache", "saxpy", threads(large), large, 2, is_gpu ? 8 : 1, saxpy});

  const std::uint32_t width = is_gpu ? 4096 : 1024;
  const auto stencil = [=](std::uint32_t at) {
    const std::uint32_t x = at % width, y = at / width;
    if (x == 0 || y == 0 || x == width - 1 || y == width - 1) return 0.0F;
    return value_at(at - width) + value_at(at - 1) + value_at(at + 1) + value_at(at + width) -
           4 * value_at(at);
  };
  measure(device,
          {"5-point stencil", "stencil", threads(width, width), width * width, width, 10, stencil});

  const std::uint32_t side = is_gpu ? 1024 : 256;
  const auto product = [=](std::uint32_t at) {
    float sum = 0;
    for (std::uint32_t k = 0; k < side; ++k) {
      sum += value_at(at / side * side + k) * value_at(k * side + at % side);
    }
    return sum;
  };
  const Grid square = threads(side, side);
  measure(device, {"naive matrix product", "naive_product", square, side * side, side, 4, product});
  measure(device, {"tiled matrix product", "tiled_product", square, side * side, side, 4, product});
}

void data_rows(const Device& device, bool is_gpu) {
  // An odd factor permutes the numbers below a power of two, and these two undo each other.
  constexpr std::uint32_t kFactor = 2654435761, kInverse = 244002641;
  static_assert(kFactor * kInverse == 1);
  const std::uint32_t count = is_gpu ? 1 << 22 : 1 << 17;
  std::vector<std::uint32_t> links(count);
  for (std::uint32_t index = 0; index < count; ++index) links[index] = index * kFactor % count;
  const auto by = [=](std::uint32_t factor) {
    return [=](std::uint32_t index) { return value_at(index * factor % count); };
  };
  measure(device, {"gather", "gather", threads(count), count, 0, 10, by(kFactor), links});
  measure(device, {"scatter", "scatter", threads(count), count, 0, 10, by(kInverse), links});

  links.resize(std::size_t{2} << kLevels);
  std::iota(links.begin(), links.end(), 1);
  const auto walk = [](std::uint32_t thread) {
    float sum = 0;
    for (std::uint32_t level = 0, node = 0; level < kLevels; ++level) {
      sum += value_at(node);
      node = 2 * node + 1 + (thread * kFactor >> (31 - level) & 1);
    }
    return sum;
  };
  measure(device, {"walk down a tree of 16 levels", "tree_walk", threads(count), count, kLevels, 4,
                   walk, links});
}

void rows(const Device& device) {
  const bool is_gpu = device.info().backend != "cpu" && !device.info().software;
  affine_rows(device, is_gpu);
  data_rows(device, is_gpu);
}

const Group on_cuda("cuda", "bounds", rows);
const Group on_vulkan("vulkan", "bounds", rows);
const Group on_webgpu("webgpu", "bounds", rows);
const Group on_rocm("rocm", "bounds", rows);
const Group on_d3d12("d3d12", "bounds", rows);
const Group on_cpu("cpu", "bounds", rows);

}  // namespace
}  // namespace plait::bench::bounds_rows
