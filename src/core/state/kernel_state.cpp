#include "core/state/kernel_state.hpp"

#include "base/error.hpp"
#include "core/checked/checker.hpp"
#include "core/state/device_state.hpp"
#include "shader/checked.hpp"
#include "shader/printing.hpp"

namespace plait::detail {
namespace {

void check_limits(const hal::Artifact& artifact, const hal::Traits& traits) {
  const hal::Signature& signature = artifact.signature;
  if (signature.stage != Stage::compute) {
    fail(Errc::invalid_argument, "'{}' is a {} shader, not a kernel; get it with Library::shader",
         artifact.name, to_string(signature.stage));
  }
  const auto& size = signature.group_size;
  const auto& most = traits.max_group_size;
  if (size[0] > most[0] || size[1] > most[1] || size[2] > most[2] ||
      std::uint64_t{size[0]} * size[1] * size[2] > traits.info.max_group_threads) {
    fail(Errc::unsupported,
         "kernel '{}' has groups of {} x {} x {} threads; device {} allows {} x {} x {}, and {} in "
         "all",
         artifact.name, size[0], size[1], size[2], traits.info.id, most[0], most[1], most[2],
         traits.info.max_group_threads);
  }
}

}  // namespace

void check_features(const hal::Artifact& artifact, const DeviceState& device) {
  for (int index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    if (artifact.signature.features.has(feature) && !device.traits.features.has(feature)) {
      device.refuse_feature(text("kernel '{}'", artifact.name), feature);
    }
  }
}

bool can_report_or_warn(const hal::Artifact& artifact, const DeviceState& device) {
  const hal::Signature& signature = artifact.signature;
  const hal::Traits& traits = device.traits;
  if (signature.report == 0) return true;
  const std::size_t buffers = shader::buffers_with_report(signature);
  std::string why;
  if (traits.target.format != hal::Format::host && !traits.shared_memory &&
      device.backend->family(hal::Reports::kName) == nullptr) {
    why = "has no memory for reports";
  } else if ((signature.stage == Stage::vertex && !traits.vertex_stores) ||
             (signature.stage == Stage::fragment && !traits.fragment_stores)) {
    why = text("lets no {} shader write", to_string(signature.stage));
  } else if (buffers > traits.max_buffers) {
    why = text("binds only {} buffers, and the report takes one", traits.max_buffers);
  }
  if (why.empty()) return true;
  warn(text("'{}' runs with bounds = ignore{}, since device {} {}", artifact.name,
            shader::has_log(signature) ? " and prints nothing" : "", traits.info.id, why));
  return false;
}

KernelState::KernelState(std::shared_ptr<DeviceState> device,
                         std::shared_ptr<const hal::Artifact> artifact, Trust trust,
                         Compile compile_in_place)
    : device_(std::move(device)),
      built_in_(trust == Trust::own),
      compile_in_place_(std::move(compile_in_place)) {
  check_features(*artifact, *device_);
  check_limits(*artifact, device_->traits);
  plain_ = create(std::move(artifact));
  if (!compile_in_place_) ready_in_place_ = plain_.get();
}

KernelState::KernelState(std::shared_ptr<DeviceState> device, std::unique_ptr<hal::Kernel> made)
    : device_(std::move(device)), plain_(own(std::move(made))), ready_in_place_(plain_.get()) {}

KernelState::KernelState(std::shared_ptr<DeviceState> device, const Operation& operation)
    : device_(std::move(device)), operation_(&operation) {
  plain_ = own(std::make_unique<hal::Kernel>(std::make_shared<const hal::Artifact>(
      hal::Artifact{.name = operation.name, .signature = {.parameters = operation.parameters}})));
}

BackendPtr<hal::Kernel> KernelState::create(std::shared_ptr<const hal::Artifact> artifact) const {
  return own(device_->noting([&] {
    return device_->checker != nullptr && !built_in_
               ? device_->checker->create_watched(std::move(artifact))
               : device_->backend->create_kernel(std::move(artifact));
  }));
}

const hal::Kernel& KernelState::in_place() {
  if (const hal::Kernel* ready = ready_in_place_.load()) return *ready;
  const std::lock_guard lock(mutex_);
  if (!in_place_) in_place_ = create(compile_in_place_());
  ready_in_place_ = in_place_.get();
  return *in_place_;
}

}  // namespace plait::detail
