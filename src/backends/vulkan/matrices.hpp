// Converts weights for VK_NV_cooperative_vector, on the host.
#pragma once

#include <plait/hal/matrices.hpp>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

/// Whether every neural layer of halves can use cooperative vectors, in every stage.
bool multiplies_vectors(const Adapter& adapter);

class Matrices final : public hal::Matrices {
 public:
  explicit Matrices(const Context& context) : context_(context) {}

  std::vector<std::byte> convert(std::span<const f16> matrix, std::size_t rows,
                                 std::size_t columns) const override;

 private:
  const Context& context_;
};

}  // namespace plait::vulkan
