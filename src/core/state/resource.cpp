#include "core/state/resource.hpp"

#include <atomic>

namespace plait::detail {

void identify(hal::Object& object) {
  static std::atomic<std::uint64_t> serial = 1;
  object.id = serial++;
}

Resource::~Resource() {
  if (handle_version != 0) device->handles.remove(*this);
  object_ = nullptr;
  if (charge_ != 0) device->allocator.discharge(charge_);
}

void Resource::charge(std::size_t size) { charge_ += device->allocator.charge(size); }

void Resource::make_room() {
  device->queue_hooks.wait_for_work(*device);
  device->allocator.trim();
}

void Resource::adopt(std::unique_ptr<hal::Object> made) {
  identify(*made);
  memory = made.get();
  object_ = own(std::move(made));
}

}  // namespace plait::detail
