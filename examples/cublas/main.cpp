// A CUDA application that has its own memory and stream, and gives Plait the middle of its work:
// y = relu((x - mean) w), with two Slang kernels around a product from cuBLAS.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include <plait/plait.hpp>

#include "embedded/layer.hpp"

namespace {

constexpr int kSide = 256;
constexpr std::size_t kCount = std::size_t{kSide} * kSide;
constexpr std::size_t kBytes = kCount * sizeof(float);
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
constexpr std::size_t kRounds = 4;
constexpr float kMean = 4;
constexpr int kNoGpu = 77;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

void check(cublasStatus_t result) {
  if (result != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(result));
}

std::shared_ptr<void> device_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

std::shared_ptr<float> pinned_floats(std::size_t count) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(float)));
  return {static_cast<float*>(memory), cudaFreeHost};
}

// What the application had before it met Plait.
struct Application {
  Application() {
    cudaStream_t new_stream = nullptr;
    check(cudaStreamCreateWithFlags(&new_stream, cudaStreamNonBlocking));
    stream.reset(new_stream, cudaStreamDestroy);
    cublasHandle_t new_handle = nullptr;
    check(cublasCreate(&new_handle));
    cublas.reset(new_handle, cublasDestroy);
  }

  void copy(void* to, const void* from) const {
    check(cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault, stream.get()));
  }

  std::shared_ptr<CUstream_st> stream;
  std::shared_ptr<cublasContext> cublas;
  std::shared_ptr<void> x = device_memory(kBytes), w = device_memory(kBytes),
                        y = device_memory(kBytes);
};

// The uses are x, w, their product and a workspace.
void multiply(cublasHandle_t cublas, void* stream, std::span<const plait::Use> uses) {
  const auto matrix = [&](std::size_t use) {
    return static_cast<float*>(uses[use].buffer.native());
  };
  const float one = 1;
  const float zero = 0;
  check(cublasSetStream(cublas, static_cast<cudaStream_t>(stream)));
  // After the stream, since setting that resets it. cuBLAS then allocates nothing in a graph.
  check(cublasSetWorkspace(cublas, uses[3].buffer.native(), uses[3].buffer.size_bytes()));
  // cuBLAS goes by columns, so the operands change places.
  check(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, matrix(1), kSide,
                    matrix(0), kSide, &zero, matrix(2), kSide));
}

plait::Program record_layer(const plait::Device& device, const Application& app) {
  // Plait keeps each owner until no work needs its memory.
  const auto import = [&](const std::shared_ptr<void>& memory) {
    return device.import(memory.get(), plait::DType::f32, {kCount}, memory);
  };
  const plait::AnyBuffer x = import(app.x), w = import(app.w), y = import(app.y);
  const plait::Library kernels = device.compile(plait::embedded::layer());

  plait::Commands list = device.stream(app.stream.get()).commands();
  const auto product = list.temporary<float>({kCount});
  list.dispatch(kernels.kernel("centre"), plait::threads(kCount), x, kMean);
  list.native(
      {{x, plait::Access::read},
       {w, plait::Access::read},
       {product, plait::Access::write},
       {list.temporary(plait::DType::u8, {kWorkspaceBytes}), plait::Access::write}},
      [cublas = app.cublas](void* stream, std::span<const plait::Use> uses) {
        multiply(cublas.get(), stream, uses);
      },
      /*capturable=*/true);
  list.dispatch(kernels.kernel("relu"), plait::threads(kCount), product, y);
  return list.finish();
}

// The inputs are small whole numbers, so every sum is exact.
std::size_t count_wrong(const float* x, const float* w, const float* y) {
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < kCount; ++at) {
    float sum = 0;
    for (std::size_t step = 0; step < kSide; ++step) {
      sum += (x[at / kSide * kSide + step] - kMean) * w[step * kSide + at % kSide];
    }
    wrong += y[at] == std::max(sum, 0.0F) ? 0 : 1;
  }
  return wrong;
}

bool run(const plait::Device& device) {
  const auto weights = pinned_floats(kCount);
  const auto inputs = pinned_floats(kRounds * kCount);
  const auto outputs = pinned_floats(kRounds * kCount);
  std::minstd_rand random;
  const auto digit = [&] { return static_cast<float>(random() % 9); };
  std::generate_n(weights.get(), kCount, digit);
  std::generate_n(inputs.get(), kRounds * kCount, digit);

  const Application app;
  plait::Program layer = record_layer(device, app);
  app.copy(app.w.get(), weights.get());
  // Nothing waits between these: the stream alone orders the application's copies and Plait's work.
  for (std::size_t round = 0; round < kRounds; ++round) {
    app.copy(app.x.get(), inputs.get() + round * kCount);
    layer.submit();
    app.copy(outputs.get() + round * kCount, app.y.get());
  }
  check(cudaStreamSynchronize(app.stream.get()));

  std::size_t wrong = 0;
  for (std::size_t first = 0; first < kRounds * kCount; first += kCount) {
    wrong += count_wrong(inputs.get() + first, weights.get(), outputs.get() + first);
  }
  device.synchronize();  // Throws if any of Plait's work failed.
  fmt::print("Ran {} layers of {} by {} on {}, and {} of {} results are wrong\n", kRounds, kSide,
             kSide, device.info().adapter, wrong, kRounds * kCount);
  return wrong == 0;
}

}  // namespace

int main() {
  plait::Device device;
  try {
    device = plait::Device::open("cuda:0");  // The one that CUDA's runtime starts on.
    return run(device) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(
        stderr, "plait-cublas: {}{}\n",
        device ? "" : "nothing was run, as this example needs an NVIDIA GPU: ", error.what());
    return device ? 1 : kNoGpu;
  }
}
