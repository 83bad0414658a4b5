// Where the rest of the core meets the profiler. With profiling off, each is one test for null.
#pragma once

#include <memory>
#include <span>

#include <plait/device_info.hpp>

namespace plait::detail {
class DeviceState;
struct Work;
}  // namespace plait::detail

namespace plait::profiling {

class Profiler;
struct WorkProfile;

/// Sets `profile` if PLAIT_PROFILE or PLAIT_TRACE asks for it. Throws invalid_argument.
DeviceOptions with_environment(DeviceOptions options);
/// For a device that has just been opened, and has run nothing.
void attach(detail::DeviceState& device, const DeviceOptions& options);

/// Gives each work of a list its WorkProfile. To be called before admission, while the list's
/// buffers cannot have a new owner.
void prepare(std::span<const std::shared_ptr<detail::Work>> works);
/// For work that has a WorkProfile and whose outcome is known, with the queue's lock held.
void retire(detail::Work& work) noexcept;

/// Around the call that hands a batch to its back end, or that runs a host step.
class Launching {
 public:
  explicit Launching(WorkProfile* profile) noexcept : profile_(profile) {
    if (profile_ != nullptr) begin();
  }
  Launching(const Launching&) = delete;
  Launching& operator=(const Launching&) = delete;
  ~Launching() {
    if (profile_ != nullptr) end();
  }

 private:
  void begin() noexcept;
  void end() noexcept;

  WorkProfile* profile_;
};

}  // namespace plait::profiling
