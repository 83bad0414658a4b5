#include "core/state/bindless_handles.hpp"

#include "core/state/resource.hpp"

namespace plait::detail {

void BindlessHandles::add(Resource& resource, const schedule::Footprint& part) {
  const std::lock_guard lock(mutex_);
  if (resource.handle_version == 0) {
    entries_.emplace(version_ + 1, Entry{&resource, {}});
    resource.handle_version = ++version_;
  }
  if (!part.empty()) entries_.at(resource.handle_version).parts.push_back(part);
  ++additions_;
}

void BindlessHandles::remove(const Resource& resource) noexcept {
  const std::lock_guard lock(mutex_);
  entries_.erase(resource.handle_version);
}

std::vector<AllocationHandle> BindlessHandles::added_after(std::uint64_t version,
                                                           const Filter& wanted) {
  std::vector<AllocationHandle>
      found;  // Outlives the lock: each may be its resource's last handle.
  const std::lock_guard lock(mutex_);
  for (auto at = entries_.upper_bound(version); at != entries_.end(); ++at) {
    Resource& resource = *at->second.resource;
    if (!wanted(resource)) continue;
    AllocationHandle& handle = found.emplace_back();
    std::uint32_t users = resource.users;
    while (users != 0 && !resource.users.compare_exchange_weak(users, users + 1)) {
    }
    if (users != 0) {
      handle = AllocationHandle(&resource);
    } else {
      found.pop_back();
    }
  }
  return found;
}

std::vector<Operand> BindlessHandles::reads(const Filter& wanted) {
  std::vector<Operand> found;
  const std::lock_guard lock(mutex_);
  for (const auto& [version, entry] : entries_) {
    if (!wanted(*entry.resource)) continue;
    for (const schedule::Footprint& part : entry.parts) {
      found.push_back({entry.resource, part, Access::read, Operand::kNoAddress, 0});
    }
  }
  return found;
}

}  // namespace plait::detail
