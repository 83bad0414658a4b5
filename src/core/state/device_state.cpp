#include "core/state/device_state.hpp"

#include <plait/hal/raster.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/pages.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kStagingCacheBytes = std::size_t{256} << 20;

memory::Allocator::Hooks allocator_hooks(DeviceState& device, Allocation::Kind kind) {
  return {[kind] { return std::make_unique<Allocation>(kind); },
          [&device] { device.queue_hooks.wait_for_work(device); },
          [&device](hal::Heap heap, std::size_t bytes) { return device.allocate(heap, bytes); }};
}

// A back end that cannot tell its memory reports none.
std::size_t capacity(const DeviceInfo& info) {
  return info.memory != 0 ? info.memory : physical_memory();
}

}  // namespace

DeviceState::DeviceState(std::unique_ptr<hal::Device> opened, hal::Traits completed,
                         QueueHooks hooks)
    : backend(std::move(opened)),
      traits(std::move(completed)),
      interop(static_cast<hal::Interop*>(backend->family(hal::Interop::kName))),
      raster(traits.features.has(Feature::raster)
                 ? static_cast<hal::Raster*>(backend->family(hal::Raster::kName))
                 : nullptr),
      queue_hooks(hooks),
      allocator(allocator_hooks(*this, Allocation::Kind::cached), capacity(traits.info),
                capacity(traits.info) / 4),
      staging(allocator_hooks(*this, Allocation::Kind::staging), physical_memory(),
              kStagingCacheBytes) {
  imports.hold();
}

void DeviceState::note(const Error& error) {
  if (error.code() != Errc::device_lost) return;
  std::call_once(losing_, [&] {
    why_lost_ = error.what();
    lost_ = true;
    queue_hooks.on_loss();
  });
}

Error DeviceState::loss() const {
  return {Errc::device_lost, text("device {} is lost: {}", traits.info.id, why_lost_)};
}

void DeviceState::refuse() const {
  if (inherited()) {
    fail(Errc::device_lost, "device {} was opened before fork(); open another in the child",
         traits.info.id);
  }
  throw loss();
}

void DeviceState::refuse_feature(std::string_view what, Feature feature) const {
  fail(Errc::unsupported, "{} needs the feature {}, which device {} lacks", what,
       to_string(feature), traits.info.id);
}

hal::Interop& DeviceState::require_interop(const char* what) const {
  if (interop == nullptr) refuse_feature(what, Feature::native_interop);
  return *interop;
}

std::shared_ptr<Timeline> DeviceState::make_timeline() {
  auto timeline = std::make_shared<Timeline>();
  if (interop != nullptr) timeline->native = own(noting([&] { return interop->create_stream(); }));
  return timeline;
}

std::shared_ptr<Timeline> DeviceState::borrow_timeline(void* native) {
  auto timeline = std::make_shared<Timeline>();
  hal::Interop& streams = require_interop("a borrowed stream");
  timeline->native = own(noting([&] { return streams.borrow_stream(native); }));
  timeline->borrowed = true;
  return timeline;
}

std::shared_ptr<Timeline> DeviceState::default_timeline() {
  const std::lock_guard lock(mutex_);
  if (!default_timeline_) default_timeline_ = make_timeline();
  return default_timeline_;
}

std::unique_ptr<hal::Memory> DeviceState::allocate(hal::Heap heap, std::size_t bytes) {
  return noting([&] { return backend->allocate(heap, bytes); });
}

hal::Memory& DeviceState::memory_for_empty_buffers() {
  const std::lock_guard lock(mutex_);
  if (!nothing_) nothing_ = allocate(hal::Heap::device, 256);
  if (!nothing_) fail(Errc::out_of_memory, "device {} has no memory left", traits.info.id);
  return *nothing_;
}

}  // namespace plait::detail
