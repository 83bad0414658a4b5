#include "backends/vulkan/spirv/validate.hpp"

#include <spirv-tools/libspirv.h>

#include <memory>

#include "os/library.hpp"
#include "os/location.hpp"

namespace plait::vulkan::spirv {
namespace {

struct Tools {
  Tools() {
    constexpr const char* kName = "libSPIRV-Tools-shared.so";
    const SharedLibrary library("SPIRV-Tools, which checks foreign SPIR-V,",
                                {support_file(kName), kName});
    library.bind(create_context, "spvContextCreate");
    library.bind(destroy_context, "spvContextDestroy");
    library.bind(create_options, "spvValidatorOptionsCreate");
    library.bind(destroy_options, "spvValidatorOptionsDestroy");
    library.bind(set_scalar_layout, "spvValidatorOptionsSetScalarBlockLayout");
    library.bind(validate, "spvValidateWithOptions");
    library.bind(destroy_diagnostic, "spvDiagnosticDestroy");
  }

  decltype(&spvContextCreate) create_context = nullptr;
  decltype(&spvContextDestroy) destroy_context = nullptr;
  decltype(&spvValidatorOptionsCreate) create_options = nullptr;
  decltype(&spvValidatorOptionsDestroy) destroy_options = nullptr;
  decltype(&spvValidatorOptionsSetScalarBlockLayout) set_scalar_layout = nullptr;
  decltype(&spvValidateWithOptions) validate = nullptr;
  decltype(&spvDiagnosticDestroy) destroy_diagnostic = nullptr;
};

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* object, void (*destroy)(T*)) {
  return {object, destroy};
}

}  // namespace

std::string find_fault(std::span<const std::uint32_t> code) {
  static const Tools tools;
  const auto context = own(tools.create_context(SPV_ENV_VULKAN_1_3), tools.destroy_context);
  const auto options = own(tools.create_options(), tools.destroy_options);
  tools.set_scalar_layout(options.get(), true);
  spv_const_binary_t binary = {code.data(), code.size()};
  spv_diagnostic found = nullptr;
  const spv_result_t result = tools.validate(context.get(), options.get(), &binary, &found);
  const auto diagnostic = own(found, tools.destroy_diagnostic);
  if (result == SPV_SUCCESS) return {};
  std::string fault = diagnostic ? diagnostic->error : "";
  fault.erase(fault.find_last_not_of(" \n") + 1);
  return fault.empty() ? "the validator gave no reason" : fault;
}

}  // namespace plait::vulkan::spirv
