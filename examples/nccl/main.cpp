// Data-parallel steps on all the NVIDIA GPUs of one machine, with a thread for each. Every rank
// computes a gradient for each of two layers, NCCL sums it over the ranks, and the sum is added to
// the layer's weights. One layer's kernels run beside the other's sum.
#include <fmt/format.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <span>
#include <stdexcept>
#include <vector>

#include <plait/ops.hpp>
#include <plait/plait.hpp>

namespace {

constexpr std::size_t kWeights = std::size_t{1} << 20;
constexpr int kSteps = 20;
constexpr int kNoGpu = 77;

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(ncclGetErrorString(result));
}

// Every command of a communicator writes `turn`, so all ranks run their collectives in one order.
void sum_over_ranks(plait::Commands& list, const plait::AnyBuffer& gradient,
                    const plait::AnyBuffer& turn, ncclComm_t communicator) {
  list.native({{gradient, plait::Access::write}, {turn, plait::Access::write}},
              [communicator](void* stream, std::span<const plait::Use> uses) {
                void* data = uses[0].buffer.native();
                check(ncclAllReduce(data, data, uses[0].buffer.size(), ncclFloat, ncclSum,
                                    communicator, static_cast<cudaStream_t>(stream)));
              });
}

// Returns how many weights are wrong. They are small whole numbers, so every sum is exact.
std::size_t train(const plait::Device& device, int rank, int ranks, ncclComm_t communicator) try {
  const auto filled = [&](float value) { return device.buffer_from(std::vector(kWeights, value)); };
  const auto samples = filled(static_cast<float>(rank + 1));
  const std::array weights = {filled(0), filled(0)};
  const auto turn = device.buffer<float>(1);

  plait::Commands list = device.commands();
  for (std::size_t layer = 0; layer < weights.size(); ++layer) {
    const auto gradient = list.temporary<float>({kWeights});
    plait::ops::multiply(list, samples, static_cast<float>(layer + 1), gradient);
    sum_over_ranks(list, gradient, turn, communicator);
    plait::ops::add(list, weights.at(layer), gradient, weights.at(layer));
  }
  plait::Program step = list.finish();
  for (int done = 0; done < kSteps; ++done) step.submit();

  const int sum_of_samples = ranks * (ranks + 1) / 2;
  std::size_t wrong = 0;
  for (std::size_t layer = 0; layer < weights.size(); ++layer) {
    const auto expected = static_cast<float>((layer + 1) * kSteps * sum_of_samples);
    wrong += kWeights - std::ranges::count(weights.at(layer).read(), expected);
  }
  return wrong;
} catch (const std::exception& error) {
  fmt::print(stderr, "plait-nccl: rank {}: {}\n", rank, error.what());
  std::_Exit(1);  // The other ranks would wait for this one for ever.
}

bool run(const std::vector<plait::Device>& devices) {
  const auto ranks = static_cast<int>(devices.size());
  std::vector<ncclComm_t> communicators(ranks);
  check(ncclCommInitAll(communicators.data(), ranks, nullptr));
  std::vector<std::future<std::size_t>> results(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    results[rank] =
        std::async(std::launch::async, train, devices[rank], rank, ranks, communicators[rank]);
  }
  std::size_t wrong = 0;
  for (auto& result : results) wrong += result.get();
  for (ncclComm_t communicator : communicators) check(ncclCommDestroy(communicator));
  fmt::print("Ran {} steps on {} of {}, and {} weights are wrong\n", kSteps, ranks,
             devices[0].info().adapter, wrong);
  return wrong == 0;
}

}  // namespace

int main() try {
  std::vector<plait::Device> devices;
  for (const plait::DeviceInfo& info : plait::devices()) {
    if (info.backend == "cuda")
      devices.push_back(plait::Device::open(fmt::format("cuda:{}", devices.size())));
  }
  if (!devices.empty()) return run(devices) ? 0 : 1;
  fmt::print(stderr, "plait-nccl: nothing was run, as this example needs an NVIDIA GPU\n");
  return kNoGpu;
} catch (const std::exception& error) {
  fmt::print(stderr, "plait-nccl: {}\n", error.what());
  return 1;
}
