#include "backends/webgpu/driver/context.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "backends/webgpu/driver/browser.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "os/thread_storage.hpp"

namespace plait::webgpu {
namespace {

struct Failure {
  WGPUErrorType type;
  std::string message;
};

// The first error of this thread's calls that has not been thrown yet. Later errors are only its
// consequences, and are dropped.
std::optional<Failure>& unreported() { return thread_own<std::optional<Failure>>(); }

// wgpu-native's messages start with "Validation Error\n\nCaused by:\n  In wgpuFunction\n".
std::string cause_of(std::string_view message) {
  if (const std::size_t call = message.find("In wgpu"); call != std::string_view::npos) {
    message.remove_prefix(std::min(message.find('\n', call), message.size()));
  }
  const std::size_t first = message.find_first_not_of(" \n");
  if (first == std::string_view::npos) return "no reason was given";
  return std::string(message.substr(first, message.find_last_not_of(" \n") + 1 - first));
}

void on_error(const WGPUDevice* /*device*/, WGPUErrorType type, WGPUStringView message,
              void* /*unused*/, void* /*unused*/) {
  if (!unreported()) unreported() = {type, cause_of(from_wgpu(message))};
}

void on_loss(const WGPUDevice* /*device*/, WGPUDeviceLostReason /*reason*/, WGPUStringView message,
             void* context, void* /*unused*/) {
  static_cast<Context*>(context)->lose(from_wgpu(message));
}

struct Opened {
  WGPUDevice device = nullptr;
  std::string message;
};

void on_open(WGPURequestDeviceStatus /*status*/, WGPUDevice device, WGPUStringView message,
             void* opened, void* /*unused*/) {
  *static_cast<Opened*>(opened) = {device, cause_of(from_wgpu(message))};
}

}  // namespace

Context::Context(const Adapter& adapter)
    : adapter_(adapter), limits_(adapter.limits), max_binding_(adapter.max_binding) {
  WGPUDeviceDescriptor descriptor = {};
  descriptor.requiredFeatureCount = adapter.features.size();
  descriptor.requiredFeatures = adapter.features.data();
  descriptor.requiredLimits = &limits_;
  descriptor.deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, this,
                                       nullptr};
  descriptor.uncapturedErrorCallbackInfo.callback = on_error;
  Opened opened;
  api().AdapterRequestDevice(
      adapter.handle.get(), &descriptor,
      {nullptr, WGPUCallbackMode_AllowSpontaneous, on_open, &opened, nullptr});
  if (opened.device == nullptr) {
    fail(Errc::backend_unavailable, "WebGPU cannot open '{}': {}", adapter.traits.info.adapter,
         opened.message);
  }
  device_.reset(opened.device);
  queue_.reset(api().DeviceGetQueue(opened.device));
}

Context::~Context() {
  if (!lost_ || kInBrowser) return;
  // wgpu-native polls a device when it is released, and aborts if it is lost.
  std::ignore = queue_.release();
  std::ignore = device_.release();
}

void Context::check(Errc code, std::string_view action) const {
  const std::optional<Failure> failure = std::exchange(unreported(), std::nullopt);
  if (lost_) {
    const std::lock_guard lock(reason_mutex_);
    fail(Errc::device_lost, "cannot {}: the WebGPU device is lost: {}", action, reason_);
  }
  if constexpr (kInBrowser) browser::note_calls(device(), code, action);
  if (!failure) return;
  fail(failure->type == WGPUErrorType_OutOfMemory ? Errc::out_of_memory : code,
       "WebGPU cannot {}: {}", action, failure->message);
}

void Context::await_errors() const {
  if constexpr (kInBrowser) browser::await_errors(device());
}

bool Context::refused() { return std::exchange(unreported(), std::nullopt).has_value(); }

void Context::lose(std::string_view reason) {
  const std::lock_guard lock(reason_mutex_);
  if (!lost_) reason_ = cause_of(reason);
  lost_ = true;
}

Buffer::Buffer(const Context& context, std::uint64_t bytes, WGPUBufferUsage usage) : bytes_(bytes) {
  static std::atomic<std::uint64_t> next_address = std::uint64_t{1} << 32;
  address_ = next_address.fetch_add(round_up(bytes, kBindingAlignment));
  WGPUBufferDescriptor descriptor = {};
  descriptor.usage = usage | WGPUBufferUsage_CopyDst;
  descriptor.size = bytes;
  handle_.reset(api().DeviceCreateBuffer(context.device(), &descriptor));
  context.check(Errc::out_of_memory, text("allocate {} bytes", bytes));
}

Buffer::~Buffer() { api().BufferDestroy(handle_.get()); }

}  // namespace plait::webgpu
