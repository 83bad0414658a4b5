// The back end's own kernels, from shaders/. A device compiles each when it first needs it.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "backends/vulkan/kernel.hpp"

namespace plait::vulkan {

inline constexpr std::uint32_t kTransferThreads = 256;

/// The argument block of shaders/clamp.comp.
struct alignas(16) ClampBlock {
  hal::GridHeader header;
  std::uint64_t asked;   ///< The address of the dispatch's GridHeader::indirect.
  std::uint64_t result;  ///< The address of `counts`.
  std::array<std::uint32_t, 3> first, most, counts;
};

class BuiltIns {
 public:
  enum Which { transfer, clamp };

  BuiltIns(const Context& context, const Layout& layout) : context_(context), layout_(layout) {}
  VkPipeline pipeline(Which which);

 private:
  const Context& context_;
  const Layout& layout_;
  std::mutex mutex_;
  std::array<std::optional<Kernel>, 2> kernels_;
};

}  // namespace plait::vulkan
