// Loads and runs the host code of a kernel, for any back end that runs on the CPU.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/library.hpp"

namespace plait::hal {
namespace {

// An indirect grid with its counts read and applied.
GridHeader resolve(const Signature& signature, const std::byte* arguments) {
  GridHeader header;
  std::memcpy(&header, arguments, sizeof header);
  if (header.indirect == 0) return header;
  const auto* counts = pointer_at<const std::uint32_t>(header.indirect);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t asked = std::uint64_t{counts[axis]} * signature.group_size[axis];
    if (asked < header.threads[axis]) header.threads[axis] = static_cast<std::uint32_t>(asked);
  }
  header.indirect = 0;
  return header;
}

// Generated code cannot throw. It notes here what it could not allocate, and returns.
thread_local std::size_t missing_bytes = 0;
void note_missing_bytes(std::size_t bytes) { missing_bytes = bytes; }

}  // namespace

HostKernel::HostKernel(std::shared_ptr<const Artifact> source) : Kernel(std::move(source)) {
  if (artifact().callable) return;
  object_ = load_object(artifact().code);
  entry_ = reinterpret_cast<CpuEntry>(find_symbol(object_, kCpuEntryName));
  if (entry_ == nullptr) fail(Errc::compile_failed, "a kernel's code lacks '{}'", kCpuEntryName);
  if (void* hook = find_symbol(object_, "plait_on_no_memory")) {
    // An unloaded kernel may have had this address. ThreadSanitizer does not see the loader's lock.
    using Hook = std::atomic<void (*)(std::size_t)>;
    static_assert(Hook::is_always_lock_free);
    static_cast<Hook*>(hook)->store(&note_missing_bytes, std::memory_order_relaxed);
  }
}

std::uint64_t HostKernel::pieces(const std::byte* arguments) const {
  const auto threads = resolve(signature(), arguments).threads;
  const auto& size = signature().group_size;
  if (entry_ == nullptr) {
    return divide_up(std::uint64_t{threads[0]} * threads[1] * threads[2],
                     std::uint64_t{size[0]} * size[1] * size[2]);
  }
  std::uint64_t count = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (threads[axis] != size[axis]) count *= divide_up(threads[axis], size[axis]);
  }
  return count;
}

void HostKernel::run(const std::byte* arguments, std::uint64_t first, std::uint64_t last) const {
  std::vector<std::byte> direct;
  if (reinterpret_cast<const GridHeader*>(arguments)->indirect != 0) {
    const GridHeader header = resolve(signature(), arguments);
    direct.assign(arguments, arguments + signature().block_bytes);
    std::memcpy(direct.data(), &header, sizeof header);
    arguments = direct.data();
  }
  if (entry_ != nullptr) {
    entry_(arguments, first, last);
    if (missing_bytes == 0) return;
    fail(Errc::out_of_memory, "kernel '{}' cannot get {} bytes for a groupshared or local array",
         artifact().name, std::exchange(missing_bytes, 0));
  }

  const auto& threads = reinterpret_cast<const GridHeader*>(arguments)->threads;
  const auto& size = signature().group_size;
  const std::uint64_t step = std::uint64_t{size[0]} * size[1] * size[2];
  const std::uint64_t total = std::uint64_t{threads[0]} * threads[1] * threads[2];
  artifact().callable({first * step, std::min(last * step, total), &signature(), arguments});
}

}  // namespace plait::hal
