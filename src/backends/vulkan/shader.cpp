#include "backends/vulkan/shader.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "backends/vulkan/matrix_shapes.hpp"
#include "backends/vulkan/spirv/depth.hpp"
#include "backends/vulkan/spirv/interface.hpp"
#include "backends/vulkan/spirv/lower.hpp"
#include "base/error.hpp"
#include "shader/driver_limits.hpp"

namespace plait::vulkan {
namespace {

[[noreturn]] void fail_damaged(const hal::Artifact& artifact, std::string_view fault) {
  fail(Errc::compile_failed, "kernel '{}': its SPIR-V is damaged: {}", artifact.name, fault);
}

spirv::Module parse(const hal::Artifact& artifact) {
  const spirv::Words code = shader::spirv::to_words(artifact.code);
  if (code.empty()) fail_damaged(artifact, "it is empty");
  return spirv::Module(code);
}

/// Works around what the device lacks, or throws unsupported.
void fit_to_device(const Adapter& adapter, const hal::Artifact& artifact, spirv::Module& module,
                   const spirv::Interface& interface) {
  auto refuse = [&](std::string_view need) {
    fail(Errc::unsupported, "kernel '{}' needs {}, which Plait does not offer on {}", artifact.name,
         need, adapter.traits.info.adapter);
  };
  auto among = [](const auto& offered, const auto& wanted) {
    return std::find(offered.begin(), offered.end(), wanted) != offered.end();
  };
  if (module.version > spirv::version(1, 5) && adapter.api_version < VK_API_VERSION_1_3) {
    refuse("SPIR-V 1.6");
  }
  spirv::choose_modes(module, adapter.modes);
  for (const spirv::Instruction& mode : module.execution_modes) {
    const auto kind = static_cast<spv::ExecutionMode>(mode[1]);
    const auto* widths = adapter.modes.widths_with(kind);
    if (widths == nullptr || widths->at(mode[2] / 32)) continue;
    refuse(text("{} for floats of {} bits", spv::ExecutionModeToString(kind), mode[2]));
  }
  const auto offered = [&](const spirv::Atomic& atomic) { return adapter.has(atomic); };
  if (const auto lacking = spirv::replace_missing_atomics(module, offered)) {
    refuse(text("{} of {} bits in {}", spv::OpToString(lacking->op), lacking->bits,
                lacking->shared ? "group memory" : "a buffer"));
  }
  for (const spv::Capability capability : module.capabilities) {
    if (among(adapter.capabilities, spirv::word(capability))) continue;
    refuse(text("the SPIR-V capability {}", spv::CapabilityToString(capability)));
  }
  for (const std::string& extension : module.extensions) {
    if (!among(adapter.spirv_extensions, extension)) refuse(extension);
  }
  require_matrix_shapes(adapter, artifact, module);
  const std::uint32_t limit = adapter.properties.limits.maxComputeSharedMemorySize;
  if (interface.shared_bytes > limit) {
    fail(Errc::unsupported, "kernel '{}' needs {} bytes of group-shared memory, but {} has {}",
         artifact.name, interface.shared_bytes, adapter.traits.info.adapter, limit);
  }
  const bool lavapipe = adapter.driver == VK_DRIVER_ID_MESA_LLVMPIPE;
  require_local_memory(artifact.name, interface.local_bytes, lavapipe);
  if (lavapipe) spirv::require_shallow(module, artifact.name);
}

}  // namespace

bool BufferAlignments::fit(const hal::Artifact& artifact, const std::byte* arguments) const {
  const hal::Signature& signature = artifact.signature;
  bool aligned = true;
  for (const auto& [parameter, required, preferred] : doubts) {
    hal::BufferArgument buffer = {};
    std::memcpy(&buffer, arguments + signature.placements[parameter].offset, sizeof buffer);
    if (buffer.count == 0) continue;
    if ((buffer.address & (required - 1)) != 0) {
      fail(Errc::invalid_argument,
           "dispatch '{}': the buffer for '{}' must start at a multiple of {} bytes, the size of a "
           "scalar that its SPIR-V has there",
           artifact.name, signature.parameters[parameter].name, required);
    }
    aligned = aligned && (buffer.address & (preferred - 1)) == 0;
  }
  return aligned;
}

struct Shader::Parsed {
  explicit Parsed(const hal::Artifact& artifact)
      : module(parse(artifact)),
        interface(spirv::find_interface(module, artifact.signature)),
        alignments(find_alignments(module, interface, artifact.signature)) {}

  spirv::Module module;
  spirv::Interface interface;
  spirv::Alignments alignments;
};

Shader::Shader(const Adapter& adapter, std::shared_ptr<const hal::Artifact> artifact)
    : adapter_(adapter), artifact_(std::move(artifact)) {
  try {
    parsed_ = std::make_unique<Parsed>(*artifact_);
  } catch (const std::out_of_range& error) {
    fail_damaged(*artifact_, error.what());
  }
  const auto& [required, preferred] = parsed_->alignments;
  for (std::size_t index = 0; index < required.size(); ++index) {
    if (preferred[index] <= artifact_->signature.placements[index].alignment) continue;
    alignments_.doubts.push_back({index, required[index], preferred[index]});
  }
}

Shader::Shader(Shader&&) noexcept = default;
Shader::~Shader() = default;

bool Shader::uses_descriptors() const { return parsed_->interface.uses_descriptors; }

std::vector<std::uint32_t> Shader::lower(bool aligned,
                                         std::optional<std::uint32_t> layer_location) const try {
  const auto& [module, interface, alignments] = *parsed_;
  spirv::Module lowered =
      spirv::lower(module, interface, artifact(),
                   {.alignments = aligned ? alignments.preferred : alignments.required,
                    .layer_location = layer_location,
                    .masks_loads = adapter_.driver == VK_DRIVER_ID_MESA_LLVMPIPE});
  fit_to_device(adapter_, artifact(), lowered, interface);
  return lowered.assemble();
} catch (const std::out_of_range& error) {
  fail_damaged(artifact(), error.what());
}

}  // namespace plait::vulkan
