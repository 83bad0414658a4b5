// Kernels with one thread for each element, in Slang and in CUDA C++. They do so little that the
// start of a generated kernel shows in their time.
#include <algorithm>

#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr const char* kInSlang = R"(
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint i : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) {
  y[i] += a * x[i];
}

[shader("compute")] [numthreads(32, 8, 1)]
void stencil(uint2 id : SV_DispatchThreadID, StructuredBuffer<float> x,
             RWStructuredBuffer<float> y, uniform uint n) {
  uint i = id.y * n + id.x;
  y[i] = x[i] + (id.x > 0 ? x[i - 1] : 0) + (id.x + 1 < n ? x[i + 1] : 0) +
         (id.y > 0 ? x[i - n] : 0) + (id.y + 1 < n ? x[i + n] : 0);
})";

constexpr const char* kInCuda = R"(
__global__ void saxpy(const float* x, float* y, float a) {
  unsigned i = blockIdx.x * 256 + threadIdx.x;
  y[i] += a * x[i];
}

__global__ void stencil(const float* x, float* y, unsigned n) {
  uint2 id = {blockIdx.x * 32 + threadIdx.x, blockIdx.y * 8 + threadIdx.y};
  unsigned i = id.y * n + id.x;
  y[i] = x[i] + (id.x > 0 ? x[i - 1] : 0) + (id.x + 1 < n ? x[i + 1] : 0) +
         (id.y > 0 ? x[i - n] : 0) + (id.y + 1 < n ? x[i + n] : 0);
})";

constexpr int kInARow = 10;

// Small whole numbers, so that every sum is exact.
float input_at(std::size_t index) { return static_cast<float>(index % 17 + 1); }

template <class Value>
std::array<Kernel, 2> in_both_languages(const Device& device, const char* entry,
                                        std::array<std::uint32_t, 3> group) {
  return {
      device.compile(kInSlang).kernel(entry),
      device.kernel({.entry = entry,
                     .parameters = {reads<float>("x"), writes<float>("y"), value<Value>("scalar")},
                     .group_size = group,
                     .cuda = kInCuda})};
}

// `expected` gives an element of the output, which starts as zeros, after one list.
template <class Value, class Expected>
void compare_languages(const Device& device, const char* row, const char* entry,
                       std::array<std::uint32_t, 3> group, const Grid& grid, std::size_t count,
                       Value scalar, const Expected& expected) {
  std::vector<float> inputs(count);
  for (std::size_t index = 0; index < count; ++index) inputs[index] = input_at(index);
  auto x = device.buffer<float>(count);
  x.write(inputs);
  const auto kernels = in_both_languages<Value>(device, entry, group);
  // Both are timed on the same memory, since where a buffer lies shows in its speed.
  auto y = device.buffer<float>(count);
  const auto run = [&](const Kernel& kernel) {
    auto list = device.commands();
    for (int turn = 0; turn < kInARow; ++turn) list.dispatch(kernel, grid, x, y, scalar);
    list.submit().wait();
  };
  const auto time = medians({[&] { run(kernels[0]); }, [&] { run(kernels[1]); }});
  for (const Kernel& kernel : kernels) {
    auto list = device.commands();
    list.fill(y, 0.0f);
    list.submit();
    run(kernel);
    const std::vector<float> results = y.read();
    bool right = true;
    for (std::size_t index = 0; index < count; ++index) right &= results[index] == expected(index);
    require(right, std::string(entry) + " is wrong");
  }
  report({row, "us", time[0] / kInARow, "CUDA C++", time[1] / kInARow, at_most(1.03)});
}

// Each Program has one dispatch, so that only the elements of a thread are joined.
void widened_saxpy(const Device& same) {
  constexpr std::size_t kCount = std::size_t{1} << 26;
  const Device device = Device::open(same.info().id);
  const auto x = device.buffer_from(std::vector<float>(kCount, 3)),
             y = device.buffer<float>(kCount);
  std::vector<Program> programs;
  for (const Kernel& kernel : in_both_languages<float>(device, "saxpy", {256, 1, 1})) {
    auto list = device.commands();
    list.dispatch(kernel, threads(kCount), x, y, 2.0f);
    programs.emplace_back(list.finish()).optimize();
  }
  float expected = 0;
  const auto run = [&](Program& program) {
    for (int turn = 0; turn < kInARow; ++turn) program.submit();
    device.synchronize();
    expected += 6 * kInARow;
  };
  const auto time = medians({[&] { run(programs[0]); }, [&] { run(programs[1]); }});
  require(std::ranges::count(y.read(), expected) == kCount, "saxpy is wrong");
  report({"saxpy of 2^26, in a Program", "us", time[0] / kInARow, "CUDA C++", time[1] / kInARow,
          faster(1.2)});
}

void element_kernels(const Device& device) {
  constexpr std::size_t kCount = std::size_t{1} << 26;
  compare_languages(device, "saxpy of 2^26", "saxpy", {256, 1, 1}, threads(kCount), kCount, 2.0f,
                    [](std::size_t index) { return kInARow * 2 * input_at(index); });

  constexpr std::uint32_t kSide = 4096;
  const auto cross = [](std::size_t index) {
    const std::size_t column = index % kSide, line = index / kSide;
    return input_at(index) + (column > 0 ? input_at(index - 1) : 0) +
           (column + 1 < kSide ? input_at(index + 1) : 0) +
           (line > 0 ? input_at(index - kSide) : 0) +
           (line + 1 < kSide ? input_at(index + kSide) : 0);
  };
  compare_languages(device, "5-point stencil of 4096 x 4096", "stencil", {32, 8, 1},
                    threads(kSide, kSide), std::size_t{kSide} * kSide, kSide, cross);
  widened_saxpy(device);
}

const Group kElementKernels("cuda", "kernels", element_kernels);

}  // namespace
}  // namespace plait::bench
