#include "backends/vulkan/matrix_shapes.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "backends/vulkan/spirv/interface.hpp"
#include "base/error.hpp"

namespace plait::vulkan {
namespace {

struct Product {
  std::array<std::uint32_t, 3> size;  ///< M, N and K.
  std::array<DType, 4> types;         ///< Of A, B, the addend and the result.
  std::uint32_t scope;                ///< Vulkan numbers scopes as SPIR-V does.
  friend bool operator==(const Product&, const Product&) = default;

  std::string describe() const {
    return text("{}x{}x{} {} to {}{}", size[0], size[1], size[2], to_string(types[0]),
                to_string(types[3]), scope == VK_SCOPE_SUBGROUP_KHR ? "" : " beyond a subgroup");
  }
};

DType dtype_of(VkComponentTypeKHR type) {
  using enum DType;
  constexpr std::array kCore = {f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64};
  if (type == VK_COMPONENT_TYPE_BFLOAT16_KHR) return bf16;
  return static_cast<std::size_t>(type) < kCore.size() ? kCore[type] : opaque;
}

std::vector<Product> offered_by(const Adapter& adapter) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vkGetInstanceProcAddr(instance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  std::uint32_t count = 0;
  list(adapter.handle, &count, nullptr);
  std::vector<VkCooperativeMatrixPropertiesKHR> all(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  list(adapter.handle, &count, all.data());
  std::vector<Product> offered;
  for (const VkCooperativeMatrixPropertiesKHR& one : all) {
    // Wider scopes need an extension that is not on.
    if (one.scope != VK_SCOPE_SUBGROUP_KHR || dtype_of(one.AType) == DType::opaque) continue;
    const Product product = {
        {one.MSize, one.NSize, one.KSize},
        {dtype_of(one.AType), dtype_of(one.BType), dtype_of(one.CType), dtype_of(one.ResultType)},
        VK_SCOPE_SUBGROUP_KHR};
    if (std::count(offered.begin(), offered.end(), product) == 0) offered.push_back(product);
  }
  return offered;
}

Product product_of(const spirv::Module& module, const spirv::Instruction& multiply) {
  // A matrix type has, behind its id: the component, the scope, the rows and the columns.
  const spirv::Instruction& result = module.at(multiply[0]);
  auto operand = [&](std::size_t index) { return module.at(module.type_of(multiply[index])); };
  auto number = [&](spirv::Id constant) { return module.value_of(constant).value_or(0); };
  return {{number(result[3]), number(result[4]), number(operand(2)[4])},
          {spirv::scalar_of(module, operand(2)[1]), spirv::scalar_of(module, operand(3)[1]),
           spirv::scalar_of(module, operand(4)[1]), spirv::scalar_of(module, result[1])},
          number(result[2])};
}

}  // namespace

void require_matrix_shapes(const Adapter& adapter, const hal::Artifact& artifact,
                           const spirv::Module& module) {
  const auto& capabilities = module.capabilities;
  if (std::count(capabilities.begin(), capabilities.end(), spv::Capability::CooperativeMatrixKHR) ==
      0) {
    return;
  }
  const std::vector<Product> offered = offered_by(adapter);
  const auto refuse = [&](std::string_view verb, const std::string& wanted) {
    std::string others;
    for (const Product& one : offered) others += (others.empty() ? "" : ", ") + one.describe();
    fail(Errc::unsupported, "kernel '{}' {} cooperative matrices of {}, but {} has {}",
         artifact.name, verb, wanted, adapter.traits.info.adapter, others);
  };
  for (const spirv::Instructions& function : module.functions) {
    for (const spirv::Instruction& instruction : function) {
      if (instruction.op != spv::Op::OpCooperativeMatrixMulAddKHR) continue;
      const Product wanted = product_of(module, instruction);
      if (std::ranges::find(offered, wanted) == offered.end()) {
        refuse("multiplies", wanted.describe());
      }
    }
  }
  // A matrix that is never multiplied must still have the size of some product's operand.
  for (const spirv::Instruction& type : module.globals) {
    if (type.op != spv::Op::OpTypeCooperativeMatrixKHR) continue;
    const std::array sides = {module.value_of(type[3]).value_or(0),
                              module.value_of(type[4]).value_or(0)};
    const auto takes = [&](const Product& one) {
      const auto [m, n, k] = one.size;
      return sides == std::array{m, k} || sides == std::array{k, n} || sides == std::array{m, n};
    };
    if (std::ranges::none_of(offered, takes)) refuse("has", text("{}x{}", sides[0], sides[1]));
  }
}

}  // namespace plait::vulkan
