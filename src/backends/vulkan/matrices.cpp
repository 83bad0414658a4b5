#include "backends/vulkan/matrices.hpp"

#include <plait/mlp.hpp>

#include "backends/vulkan/pipeline.hpp"

namespace plait::vulkan {

// Every device with the extension multiplies halves, so that needs no query.
bool multiplies_vectors(const Adapter& adapter) {
  if (!adapter.traits.features.has(Feature::cooperative_vectors) ||
      !adapter.features.replicated.shaderReplicatedComposites) {
    return false;
  }
  VkPhysicalDeviceCooperativeVectorPropertiesNV vectors = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_VECTOR_PROPERTIES_NV};
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &vectors};
  vkGetPhysicalDeviceProperties2(adapter.handle, &all);
  VkShaderStageFlags stages = Layout::stages(Layout::compute) | Layout::stages(Layout::graphics);
  if (adapter.traits.features.has(Feature::ray_tracing)) stages |= Layout::stages(Layout::rays);
  return (vectors.cooperativeVectorSupportedStages & stages) == stages &&
         vectors.maxCooperativeVectorComponents >= kMaxMlpWidth;
}

std::vector<std::byte> Matrices::convert(std::span<const f16> matrix, std::size_t rows,
                                         std::size_t columns) const {
  constexpr const char* kFunction = "vkConvertCooperativeVectorMatrixNV";
  PFN_vkConvertCooperativeVectorMatrixNV convert_matrix = nullptr;
  context_.load(convert_matrix, kFunction);
  std::size_t bytes = 0;
  VkConvertCooperativeVectorMatrixInfoNV info = {
      .sType = VK_STRUCTURE_TYPE_CONVERT_COOPERATIVE_VECTOR_MATRIX_INFO_NV,
      .srcSize = matrix.size_bytes(),
      .srcData = {.hostAddress = matrix.data()},
      .pDstSize = &bytes,
      .srcComponentType = VK_COMPONENT_TYPE_FLOAT16_KHR,
      .dstComponentType = VK_COMPONENT_TYPE_FLOAT16_KHR,
      .numRows = static_cast<std::uint32_t>(rows),
      .numColumns = static_cast<std::uint32_t>(columns),
      .srcLayout = VK_COOPERATIVE_VECTOR_MATRIX_LAYOUT_ROW_MAJOR_NV,
      .srcStride = columns * sizeof(f16),
      .dstLayout = VK_COOPERATIVE_VECTOR_MATRIX_LAYOUT_INFERENCING_OPTIMAL_NV};
  // A stride has to be longer than one element. One column is the same bytes in either order.
  if (columns == 1) {
    info.srcLayout = VK_COOPERATIVE_VECTOR_MATRIX_LAYOUT_COLUMN_MAJOR_NV;
    info.srcStride = (rows + 1) * sizeof(f16);
  }
  check(convert_matrix(context_.device, &info), kFunction);  // Without a target it tells the size.
  std::vector<std::byte> converted(bytes);
  info.dstData.hostAddress = converted.data();
  check(convert_matrix(context_.device, &info), kFunction);
  return converted;
}

}  // namespace plait::vulkan
