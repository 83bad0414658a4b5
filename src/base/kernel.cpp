// What the back-end contract provides for kernels: the argument layout, and running host code.
#include <algorithm>
#include <atomic>
#include <cstring>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/library.hpp"

namespace plait {
namespace hal {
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

std::uint32_t power_of_two_in(std::size_t size, std::size_t most) {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(size & (0 - size), 1, most));
}

}  // namespace

void lay_out(Signature& signature) {
  signature.placements.clear();
  std::size_t end = sizeof(GridHeader);
  for (const Parameter& parameter : signature.parameters) {
    Placement placement;
    std::size_t bytes = parameter.size;
    if (parameter.object != ObjectKind::none) {
      end = round_up(end, alignof(ObjectArgument));
      bytes = sizeof(ObjectArgument);
    } else if (parameter.access) {
      end = round_up(end, alignof(BufferArgument));
      bytes = sizeof(BufferArgument) + 2 * parameter.rank * sizeof(std::int64_t);
      placement.alignment = parameter.dtype == DType::opaque
                                ? power_of_two_in(parameter.size, 4)
                                : static_cast<std::uint32_t>(size_of(parameter.dtype));
    } else {
      end = round_up(end, power_of_two_in(parameter.size, 16));
    }
    placement.offset = static_cast<std::uint32_t>(end);
    signature.placements.push_back(placement);
    end += bytes;
  }
  signature.block_bytes = static_cast<std::uint32_t>(round_up(end, 16));
}

Kernel::Kernel(std::shared_ptr<const Artifact> artifact) : artifact_(std::move(artifact)) {
  static std::atomic<std::uint64_t> serial = 1;
  id_ = serial++;
}

Kernel::~Kernel() = default;

HostKernel::HostKernel(std::shared_ptr<const Artifact> source) : Kernel(std::move(source)) {
  if (artifact().callable) return;
  object_ = load_object(artifact().code, kCpuEntryName);
  entry_ = reinterpret_cast<CpuEntry>(object_.get());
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
  if (entry_ != nullptr) return entry_(arguments, first, last);

  const auto& threads = reinterpret_cast<const GridHeader*>(arguments)->threads;
  const auto& size = signature().group_size;
  const std::uint64_t step = std::uint64_t{size[0]} * size[1] * size[2];
  const std::uint64_t total = std::uint64_t{threads[0]} * threads[1] * threads[2];
  artifact().callable({first * step, std::min(last * step, total), &signature(), arguments});
}

}  // namespace hal

namespace {

void require_declared(const hal::Signature& signature, std::size_t index, bool buffer, DType dtype,
                      std::size_t size) {
  if (index >= signature.parameters.size()) {
    fail(Errc::invalid_argument, "a C++ kernel asked for parameter {}, but declares only {}", index,
         signature.parameters.size());
  }
  const Parameter& parameter = signature.parameters[index];
  if (parameter.access.has_value() != buffer || parameter.dtype != dtype ||
      parameter.size != size) {
    fail(Errc::invalid_argument,
         "a C++ kernel asked for '{}' as a {} of {} ({} bytes), but declares a {} of {} ({} bytes)",
         parameter.name, buffer ? "buffer" : "value", to_string(dtype), size,
         parameter.access ? "buffer" : "value", to_string(parameter.dtype), parameter.size);
  }
}

}  // namespace

std::array<std::uint32_t, 3> CpuCall::extent() const {
  return reinterpret_cast<const hal::GridHeader*>(arguments)->threads;
}

std::span<std::byte> CpuCall::buffer_bytes(std::size_t parameter, DType dtype,
                                           std::size_t size) const {
  require_declared(*signature, parameter, true, dtype, size);
  hal::BufferArgument buffer;
  std::memcpy(&buffer, arguments + signature->placements[parameter].offset, sizeof buffer);
  return {pointer_at<std::byte>(buffer.address), buffer.count * size};
}

const std::byte* CpuCall::value_bytes(std::size_t parameter, DType dtype, std::size_t size) const {
  require_declared(*signature, parameter, false, dtype, size);
  return arguments + signature->placements[parameter].offset;
}

}  // namespace plait
