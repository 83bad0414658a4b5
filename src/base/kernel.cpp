// What the back-end contract provides for kernels: the argument layout, and a C++ kernel's view of
// its arguments.
#include <algorithm>
#include <atomic>
#include <cstring>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait {
namespace hal {
namespace {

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
  return {pointer_at<std::byte>(buffer.address), to_size(buffer.count * size)};
}

const std::byte* CpuCall::value_bytes(std::size_t parameter, DType dtype, std::size_t size) const {
  require_declared(*signature, parameter, false, dtype, size);
  return arguments + signature->placements[parameter].offset;
}

}  // namespace plait
