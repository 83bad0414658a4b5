// Slang kernels on the CPU back end, against the same loops in C++ under OpenMP, and against the
// same kernels on a software Vulkan driver. Each uses every processor. Their threads all spin for a
// while after work, so the contenders run one after another and do not take turns.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "embedded/cpu_kernels.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr int kRuns = 21;
constexpr int kWarmUps = 5;
constexpr std::size_t kTile = 16;
constexpr std::uint32_t kSide = 512;

// Aligned like a Buffer, which a vector is not.
class Floats {
 public:
  explicit Floats(std::size_t count) : storage_(count + kTile) {
    void* start = storage_.data();
    std::size_t room = storage_.size() * sizeof(float);
    values = {static_cast<float*>(std::align(64, count * sizeof(float), start, room)), count};
  }

  std::span<float> values;

 private:
  std::vector<float> storage_;
};

// Small whole numbers, so that every order of summing gives the same result.
Floats pattern(std::size_t count, std::size_t period) {
  Floats floats(count);
  for (std::size_t i = 0; i < count; ++i) floats.values[i] = static_cast<float>(i % period);
  return floats;
}

double time_of(const std::function<void()>& call) { return medians({call}, kRuns, kWarmUps)[0]; }

[[gnu::noinline]] void saxpy(const float* __restrict x, float* __restrict y, float a,
                             std::size_t count) {
#pragma omp parallel for simd schedule(static)
  for (std::size_t i = 0; i < count; ++i) y[i] += a * x[i];
}

void product_tile(const float* a, const float* b, float* c, std::size_t n) {
  alignas(64) float tile_a[kTile][kTile];
  alignas(64) float tile_b[kTile][kTile];
  alignas(64) float sums[kTile][kTile] = {};
  for (std::size_t first = 0; first < n; first += kTile) {
    for (std::size_t y = 0; y < kTile; ++y) {
      std::copy_n(a + y * n + first, kTile, tile_a[y]);
      std::copy_n(b + (first + y) * n, kTile, tile_b[y]);
    }
    for (std::size_t y = 0; y < kTile; ++y) {
#pragma omp simd
      for (std::size_t x = 0; x < kTile; ++x) {
        for (std::size_t k = 0; k < kTile; ++k) sums[y][x] += tile_a[y][k] * tile_b[k][x];
      }
    }
  }
  for (std::size_t y = 0; y < kTile; ++y) std::copy_n(sums[y], kTile, c + y * n);
}

[[gnu::noinline]] void product(const float* a, const float* b, float* c, std::size_t n) {
#pragma omp parallel for collapse(2) schedule(static)
  for (std::size_t row = 0; row < n; row += kTile) {
    for (std::size_t column = 0; column < n; column += kTile) {
      product_tile(a + row * n, b + column, c + row * n + column, n);
    }
  }
}

std::optional<Device> software_vulkan() {
  for (const DeviceInfo& info : devices()) {
    if (info.backend == "vulkan" && info.software) return Device::open(info.id, {.fuse = false});
  }
  return std::nullopt;
}

// `measure` times the kernel on a device, and checks its result.
void compare(const Device& cpu, const Row& plain,
             const std::function<double(const Device&)>& measure) {
  Row row = plain;
  row.plait = measure(cpu);
  report(row);
  if (const auto vulkan = software_vulkan()) {
    report({row.name, row.unit, row.plait, "lavapipe", measure(*vulkan), at_most(1)});
  }
}

void saxpy_rows(const Device& cpu, const char* name, std::size_t count, int passes) {
  const Floats x = pattern(count, 7);
  const Floats y(count);
  const double plain = time_of([&] {
    for (int pass = 0; pass < passes; ++pass) saxpy(x.values.data(), y.values.data(), 2, count);
  });
  compare(
      cpu, {name, "us/pass", 0, "C++", plain / passes, at_most(1.3)}, [&](const Device& device) {
        const Kernel kernel = device.compile(embedded::cpu_kernels()).kernel("saxpy");
        const auto from = device.buffer_from(x.values);
        const auto to = device.buffer<float>(count);
        const double time = time_of([&] {
          auto list = device.commands();
          for (int pass = 0; pass < passes; ++pass)
            list.dispatch(kernel, threads(count), from, to, 2.0f);
          list.submit().wait();
        });
        require(std::equal(y.values.begin(), y.values.end(), to.read().begin()), "saxpy's result");
        return time / passes;
      });
}

void product_rows(const Device& cpu) {
  const Floats a = pattern(std::size_t{kSide} * kSide, 7);
  const Floats b = pattern(a.values.size(), 5);
  const Floats c(a.values.size());
  const double plain =
      time_of([&] { product(a.values.data(), b.values.data(), c.values.data(), kSide); });
  compare(cpu, {"tiled 512 x 512 matrix product", "us", 0, "C++", plain, at_most(5)},
          [&](const Device& device) {
            const Kernel kernel = device.compile(embedded::cpu_kernels()).kernel("product");
            const auto left = device.buffer_from(a.values);
            const auto right = device.buffer_from(b.values);
            const auto result = device.buffer<float>(c.values.size());
            const double time = time_of([&] {
              auto list = device.commands();
              list.dispatch(kernel, threads(kSide, kSide), left, right, result, kSide);
              list.submit().wait();
            });
            require(std::equal(c.values.begin(), c.values.end(), result.read().begin()),
                    "the product's result");
            return time;
          });
}

void run(const Device& cpu) {
  std::size_t workers = 0;
#pragma omp parallel reduction(+ : workers)
  workers += 1;
  // 256 KiB for each thread fits any recent second-level cache. 128 MiB is the most that lavapipe
  // binds as one buffer.
  saxpy_rows(cpu, "saxpy in cache", 32768 * workers, 200);
  saxpy_rows(cpu, "saxpy out of cache", std::size_t{32} << 20, 1);
  product_rows(cpu);
}

const Group kernels("cpu", "kernels", &run);

}  // namespace
}  // namespace plait::bench
