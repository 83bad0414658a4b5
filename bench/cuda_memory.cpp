// Allocation and transfers on CUDA.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "cuda_baseline.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

void allocation(const Device& device) {
  constexpr std::size_t kBytes = 4 << 20;
  constexpr int kCycles = 1000;
  use_cuda();
  CUstream stream = nullptr;
  CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  const auto ours = [&] {
    for (int cycle = 0; cycle < kCycles; ++cycle)
      device.buffer<std::byte>(kBytes, {.zeroed = false});
  };
  const auto theirs = [&] {
    for (int cycle = 0; cycle < kCycles; ++cycle) {
      CUdeviceptr address = 0;
      CUDA_CALL(cuMemAllocAsync, &address, kBytes, stream);
      CUDA_CALL(cuMemFreeAsync, address, stream);
    }
  };
  const auto time = medians({ours, theirs});
  CUDA_CALL(cuStreamDestroy, stream);
  require(device.memory().system_allocations == 1, "the cache was missed");
  report({"allocate and free 4 MiB", "us", time[0] / kCycles, "cuMemAllocAsync and cuMemFreeAsync",
          time[1] / kCycles, faster(6)});
}

void upload(const Device& device) {
  constexpr std::size_t kBytes = std::size_t{1} << 30;
  std::vector<std::uint32_t> values(kBytes / 4);
  std::iota(values.begin(), values.end(), 0U);
  std::vector<std::uint32_t> back(values.size());
  auto buffer = device.buffer<std::uint32_t>(values.size());
  use_cuda();
  CUdeviceptr raw = 0;
  CUDA_CALL(cuMemAlloc, &raw, kBytes);
  const auto by_driver = [&](const void* from) {
    CUDA_CALL(cuMemcpyHtoD, raw, from, kBytes);
    CUDA_CALL(cuStreamSynchronize, nullptr);
  };
  auto time = medians({[&] { buffer.write(values); }, [&] { by_driver(values.data()); },
                       [&] { buffer.read_bytes(std::as_writable_bytes(std::span(back))); },
                       [&] { CUDA_CALL(cuMemcpyDtoH, values.data(), raw, kBytes); }},
                      5, 1);
  require(back == values && values.back() == values.size() - 1, "the transfers changed the data");
  report({"write 1 GiB from pageable memory", "ms", time[0] / 1000, "cuMemcpyHtoD", time[1] / 1000,
          faster(2.5)});
  report({"read 1 GiB to pageable memory", "ms", time[2] / 1000, "cuMemcpyDtoH", time[3] / 1000});

  // Both sides start from the path of a file that is in the page cache, and allocate their target.
  const auto path =
      std::filesystem::temp_directory_path() / ("plait-bench-" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(values.data()), kBytes);
  const auto mapped_by_driver = [&] {
    const int file = open(path.c_str(), O_RDONLY);
    void* pages = mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    require(pages != MAP_FAILED, "the file cannot be mapped");
    CUDA_CALL(cuMemFree, raw);
    CUDA_CALL(cuMemAlloc, &raw, kBytes);
    by_driver(pages);
    munmap(pages, kBytes);
  };
  time = medians(
      {[&] { buffer = {}, buffer = device.map_file<std::uint32_t>(path); }, mapped_by_driver}, 5,
      1);
  std::filesystem::remove(path);
  CUDA_CALL(cuMemFree, raw);
  require(buffer.read() == values, "the mapped file has other data");
  report({"map_file of 1 GiB", "ms", time[0] / 1000, "mmap and cuMemcpyHtoD", time[1] / 1000,
          faster(2.5)});
}

// What overlap can gain at most: a bus that is slower both ways at once bounds every pipeline.
void bus(const Device& device) {
  constexpr std::size_t kBytes = std::size_t{512} << 20;
  const auto in =
      device.buffer_from(std::vector<std::uint8_t>(kBytes, 1), {.memory = Memory::shared});
  const auto out = device.buffer<std::uint8_t>(kBytes, {.memory = Memory::shared});
  const auto up = device.buffer<std::uint8_t>(kBytes);
  const auto down = device.buffer_from(std::vector<std::uint8_t>(kBytes, 2));
  const auto ours = [&] {
    auto list = device.commands();
    list.copy(in, up);
    list.copy(down, out);
    list.submit().wait();
  };
  ours();
  require(up.slice(kBytes - 1, 1).read()[0] == 1 && out.read() == down.read(),
          "a copy went missing");

  use_cuda();
  const std::array streams = {device.stream(), device.stream()};
  const auto by_hand = [&](std::size_t second) {
    const auto copy = [](const AnyBuffer& from, const AnyBuffer& to, const Stream& stream) {
      CUDA_CALL(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(to.native()),
                reinterpret_cast<CUdeviceptr>(from.native()), kBytes,
                static_cast<CUstream>(stream.native()));
    };
    copy(in, up, streams[0]);
    copy(down, out, streams[second]);
    for (const Stream& stream : streams)
      CUDA_CALL(cuStreamSynchronize, static_cast<CUstream>(stream.native()));
  };
  const auto time = medians({ours, [&] { by_hand(1); }, [&] { by_hand(0); }}, 7, 1);
  report({"512 MiB up and 512 MiB down", "ms", time[0] / 1000, "cuMemcpyAsync on two streams",
          time[1] / 1000});
  report({"512 MiB up and 512 MiB down", "ms", time[0] / 1000, "cuMemcpyAsync on one stream",
          time[2] / 1000});
}

const Group kAllocation("cuda", "allocation", allocation);
const Group kUpload("cuda", "upload", upload);
const Group kBus("cuda", "bus", bus);

}  // namespace
}  // namespace plait::bench
