#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include <plait/hal/kernel.hpp>

#include <plait/kernel.hpp>

#include "core/common/backend_ptr.hpp"

namespace plait {
struct ArgView;
class Commands;
}  // namespace plait

namespace plait::detail {

class DeviceState;
class Fusible;

/// Something that is dispatched like a kernel, but records commands of its own choosing.
struct Operation {
  std::string name;
  std::vector<Parameter> parameters;
  std::function<void(Commands& list, std::span<const ArgView> args)> record;
  /// Where its inputs are one view, its kernel's parameter of the same name may stand for each.
  bool keeps_names = false;
};

/// Whether kernels are Plait's own. Checked mode leaves those alone, and Program::set refuses them.
enum class Trust : std::uint8_t { none, own };

/// Throws unsupported if the code needs a feature that the device lacks.
void check_features(const hal::Artifact& artifact, const DeviceState& device);

/// False if the code has a report that the device cannot take. Its silent variant must run then.
bool can_report_or_warn(const hal::Artifact& artifact, const DeviceState& device);

struct ShaderState {
  std::shared_ptr<DeviceState> device;
  std::shared_ptr<const hal::Artifact> artifact;
  /// For a pipeline whose buffers leave no room for the report.
  std::function<std::shared_ptr<const hal::Artifact>()> compile_silent = {};
};

class KernelState {
 public:
  using Compile = std::function<std::shared_ptr<const hal::Artifact>()>;

  /// Throws unsupported for a kernel that is past the device's features or limits.
  KernelState(std::shared_ptr<DeviceState> device, std::shared_ptr<const hal::Artifact> artifact,
              Trust trust, Compile compile_in_place = {});
  /// Of a pipeline, which a family of the back end has made.
  KernelState(std::shared_ptr<DeviceState> device, std::unique_ptr<hal::Kernel> made);

  /// A kernel that stands for an operation: dispatching it records that.
  KernelState(std::shared_ptr<DeviceState> device, const Operation& operation);

  const Operation* operation() const { return operation_; }
  /// Whether it is a kernel of the built-in operations, whose arguments depend on each other.
  bool is_built_in() const { return built_in_; }
  const DeviceState& device() const { return *device_; }
  const hal::Kernel& plain() const { return *plain_; }
  /// Has in_place() call `refuse`, which throws. Only before the kernel is shared.
  void refuse_in_place(Compile refuse) {
    compile_in_place_ = std::move(refuse);
    ready_in_place_ = nullptr;
  }
  /// For a dispatch that writes what it also takes as input. It is compiled on first use.
  const hal::Kernel& in_place();

  std::shared_ptr<const Fusible> fusible;  ///< Or null. It is set before the kernel is shared.

 private:
  BackendPtr<hal::Kernel> create(std::shared_ptr<const hal::Artifact> artifact) const;

  std::shared_ptr<DeviceState> device_;
  bool built_in_ = false;
  BackendPtr<hal::Kernel> plain_, in_place_;
  Compile compile_in_place_;
  const Operation* operation_ = nullptr;
  std::mutex mutex_;
  std::atomic<const hal::Kernel*> ready_in_place_ = nullptr;
};

}  // namespace plait::detail
