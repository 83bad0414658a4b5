// The pipelines of the built-in kernels. A device makes each when it first needs it.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "backends/common/built_ins.hpp"
#include "backends/vulkan/kernel.hpp"

namespace plait::vulkan {

class BuiltIns {
 public:
  BuiltIns(const Context& context, const Layout& layout) : context_(context), layout_(layout) {}
  VkPipeline pipeline(BuiltIn which);

 private:
  const Context& context_;
  const Layout& layout_;
  std::mutex mutex_;
  std::array<std::optional<Kernel>, 2> kernels_;
};

}  // namespace plait::vulkan
