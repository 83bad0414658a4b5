#include "backends/cuda_like/function.hpp"

#include <algorithm>
#include <string>

#include "backends/cuda_like/printing.hpp"
#include "base/cuda_target.hpp"
#include "base/error.hpp"

namespace plait::cuda_like {

Function::Function(std::shared_ptr<Context> context, const hal::Artifact& artifact)
    : block_bytes(artifact.signature.block_bytes),
      group_size(artifact.signature.group_size),
      shared_bytes(artifact.signature.shared_bytes),
      waits_at_entry(context->waits_at_entry(artifact)),
      context_(std::move(context)) {
  const Context::Scope scope(*context_);
  module_.reset(context_->load(artifact), [owner = context_](NativeModule own) {
    const Context::Scope inner(*owner);
    owner->destroy(own);
  });
  handle = context_->find(module_.get(), artifact.entry);
  if (handle == nullptr) {
    fail(Errc::missing_kernel, "the {} has no entry named '{}'",
         artifact.target.format == hal::Format::cuda ? "PTX" : "code", artifact.entry);
  }
  note_if_it_prints(artifact.code);
  const auto sizes = context_->parameter_sizes(artifact, module_.get(), handle, false);
  if (!artifact.generated) match_parameters(artifact, sizes);
  check_limits(artifact);
  if (!artifact.generated) return;
  takes_stamp = sizes.size() > 1;
  takes_settled = sizes.size() > 2;
  plain_twin = context_->find(module_.get(), artifact.entry + kCudaTwinSuffix);
  layered_twin = context_->find(module_.get(), artifact.entry + kCudaLayersSuffix);
  if (layered_twin == nullptr) return;
  const auto layered = context_->parameter_sizes(artifact, module_.get(), layered_twin, true);
  if (!layered.empty() && layered[0] <= kCudaTableBytes) {
    most_layers = std::max<std::uint32_t>(layered[0] / block_bytes, 1);
  }
}

void Function::match_parameters(const hal::Artifact& artifact,
                                const std::vector<std::size_t>& sizes) {
  const hal::Signature& signature = artifact.signature;
  const std::size_t count = signature.parameters.size();
  const bool takes_extent =
      !signature.whole_groups && sizes.size() == count + 1 && sizes.back() == 12;
  if (sizes.size() != count && !takes_extent) {
    fail(Errc::invalid_argument,
         "kernel '{}' declares {} parameters, but its code takes {}; only a last uint3, with "
         "guards_edge, may go undeclared",
         artifact.name, count, sizes.size());
  }
  offsets.clear();
  for (std::size_t index = 0; index < count; ++index) {
    const Parameter& parameter = signature.parameters[index];
    const std::size_t size = parameter.access ? sizeof(Address) : parameter.size;
    if (sizes[index] != size) {
      fail(Errc::invalid_argument,
           "kernel '{}': parameter '{}' is passed as {} bytes, but its code takes {}",
           artifact.name, parameter.name, size, sizes[index]);
    }
    offsets.push_back(signature.placements[index].offset);
  }
  if (takes_extent) offsets.push_back(offsetof(hal::GridHeader, threads));
}

void Function::check_limits(const hal::Artifact& artifact) {
  const FunctionLimits limits = context_->limits_of(handle);
  const std::uint64_t threads = std::uint64_t{group_size[0]} * group_size[1] * group_size[2];
  if (threads > limits.group_threads) {
    fail(Errc::unsupported,
         "kernel '{}' has groups of {} threads, but its registers or launch bounds allow {}",
         artifact.name, threads, limits.group_threads);
  }
  if (shared_bytes == 0) return;
  const std::uint64_t needed = shared_bytes + limits.fixed_shared_bytes;
  if (needed > limits.most_shared_bytes) {
    fail(Errc::unsupported, "kernel '{}' needs {} bytes of shared memory, and the device has {}",
         artifact.name, needed, limits.most_shared_bytes);
  }
  context_->grant_shared_memory(handle, shared_bytes);
}

}  // namespace plait::cuda_like
