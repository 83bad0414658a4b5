// An artifact of any stage, on its way to a driver: parsed, matched to its signature, and lowered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/adapter.hpp"

namespace plait::vulkan {

/// Loads are wider where a buffer starts at a whole element, so a shader comes in two forms.
class BufferAlignments {
 public:
  /// Of a buffer whose address the core's check leaves in doubt.
  struct Doubt {
    std::size_t parameter;
    std::uint32_t required, preferred;
  };

  /// Whether the aligned form can run this argument block. Throws invalid_argument if a buffer that
  /// was declared as plain bytes is not aligned for what the code loads from it.
  bool fit(const hal::Artifact& artifact, const std::byte* arguments) const;

  std::vector<Doubt> doubts;  ///< Without any, the two forms are the same.
};

class Shader {
 public:
  /// Throws as hal::Device::create_kernel does.
  Shader(const Adapter& adapter, std::shared_ptr<const hal::Artifact> artifact);
  Shader(Shader&&) noexcept;
  ~Shader();

  const hal::Artifact& artifact() const { return *artifact_; }
  const BufferAlignments& alignments() const { return alignments_; }
  bool uses_descriptors() const;

  /// SPIR-V whose entry point is spirv::kEntryName, and takes spirv::LaunchConstants. With
  /// `layer_location`, a free varying, each instance of a draw has an argument block of its own.
  /// Throws unsupported if the device lacks something that the code needs.
  std::vector<std::uint32_t> lower(bool aligned,
                                   std::optional<std::uint32_t> layer_location = {}) const;

 private:
  struct Parsed;

  const Adapter& adapter_;
  std::shared_ptr<const hal::Artifact> artifact_;
  std::unique_ptr<const Parsed> parsed_;
  BufferAlignments alignments_;
};

}  // namespace plait::vulkan
