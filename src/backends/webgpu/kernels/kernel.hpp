// A generated or foreign kernel, checked against the device and loaded.
//
// A generated one binds each buffer as words, and takes the argument block as its uniform. There
// the low half of a buffer's address is its byte offset within its binding.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/webgpu/driver/pipeline.hpp"
#include "backends/webgpu/kernels/foreign.hpp"
#include "backends/webgpu/kernels/sharing.hpp"
#include "backends/webgpu/textures/objects.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::webgpu {

class Kernel : public hal::Kernel {
 public:
  /// Throws as hal::Device::create_kernel does.
  Kernel(const Context& context, std::shared_ptr<const hal::Artifact> source);

  const Pipeline& pipeline() const { return *pipeline_; }  ///< Unless it has objects.
  const std::vector<BufferSlot>& buffers() const { return buffers_; }
  const Objects& objects() const { return objects_; }
  const Convention& convention() const { return convention_; }  ///< Of a foreign kernel.

  /// Only in a browser: whether a generated kernel's code reaches that binding.
  bool uses(std::size_t binding) const { return uses_[binding]; }

  struct Variant {
    Objects::Layout objects;
    Pipeline pipeline;
  };
  /// Of a kernel with objects. It is compiled on first use. Not thread-safe.
  const Variant& variant(const Context& context, const Objects::Variant& key) const;

  /// A generated kernel after share_variables. It is compiled on first use. Not thread-safe.
  const Kernel& shared(const Context& context, const Sharing& sharing) const;

  /// A generated kernel without objects, after merge_dispatches. It is compiled on first use. Not
  /// thread-safe.
  const Pipeline& merged(const Context& context) const;
  /// Notes that merged() would save this many dispatches, and says whether to use it. It is not
  /// worth a compilation until a few have added up. Not thread-safe.
  bool worth_merging(std::size_t saved) const;

 private:
  void note_uses(const wgsl::Shader& shader, const wgsl::Declaration& entry);

  std::vector<BufferSlot> buffers_;
  Convention convention_;
  std::string source_;  // As WebGPU gets it.
  Objects objects_;
  Interface interface_;
  std::vector<bool> uses_;
  bool can_merge_ = true;
  std::optional<Pipeline> pipeline_;
  mutable std::map<Objects::Variant, Variant> variants_;
  mutable std::map<Sharing, std::unique_ptr<const Kernel>> shared_;
  mutable std::optional<Pipeline> merged_;
  mutable std::size_t mergeable_ = 0;
};

}  // namespace plait::webgpu
