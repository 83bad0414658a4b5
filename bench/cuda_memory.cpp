// Allocation and transfers on CUDA.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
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

void pipeline(const Device& device) {
  constexpr std::size_t kChunks = 16;
  constexpr std::size_t kChunk = 4 << 20;
  const Kernel bump = spinning_kernel(device);
  const auto in = device.buffer<float>(kChunks * kChunk, {.memory = Memory::shared});
  const auto out = device.buffer<float>(in.size(), {.memory = Memory::shared});
  const auto work = device.buffer<float>(in.size());
  int spin = 1000;
  const auto record = [&](Commands& list, std::size_t chunk, int stage) {
    const auto part = [&](const Buffer<float>& whole) {
      return whole.slice(chunk * kChunk, kChunk);
    };
    if (stage == 0) list.copy(part(in), part(work));
    if (stage == 1) list.dispatch(bump, threads(kChunk), part(work), spin);
    if (stage == 2) list.copy(part(work), part(out));
  };
  const auto stage_time = [&](int stage) {
    return medians({[&] {
                     auto list = device.commands();
                     record(list, 0, stage);
                     list.submit().wait();
                   }},
                   5, 2)[0];
  };
  const double transfer = (stage_time(0) + stage_time(2)) / 2;
  for (int step = 0; step < 4; ++step) spin = static_cast<int>(spin * transfer / stage_time(1));

  // A stream runs its lists one after another, without the host in between.
  const Stream stream = device.stream();
  const auto run = [&](Commands list, bool list_each) {
    for (std::size_t index = 0; index < 3 * kChunks; ++index) {
      record(list, index / 3, static_cast<int>(index % 3));
      if (list_each) list.submit();
    }
    if (!list_each) list.submit();
    device.synchronize();
    const auto ends = out.map();
    require(ends.span().front() == 1 && ends.span().back() == 1, "a chunk missed a stage");
  };
  const auto time =
      medians({[&] { run(device.commands(), false); }, [&] { run(device.commands(), true); },
               [&] { run(stream.commands(), true); }},
              11, 3);
  require(out.read() == std::vector(out.size(), 1.0F), "a chunk missed a stage");
  report({"upload, compute, download in 16 chunks: one list", "ms", time[0] / 1000,
          "one after another", time[2] / 1000, faster(2)});
  report({"the same, a list for each step", "ms", time[1] / 1000, "one after another",
          time[2] / 1000});
}

const Group kAllocation("cuda", "allocation", allocation);
const Group kUpload("cuda", "upload", upload);
const Group kPipeline("cuda", "pipeline", pipeline);

}  // namespace
}  // namespace plait::bench
