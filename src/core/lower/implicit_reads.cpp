#include "core/lower/implicit_reads.hpp"

#include <algorithm>

#include "core/list/pass.hpp"
#include "core/state/device_state.hpp"
#include "core/state/resource.hpp"

namespace plait::detail {
namespace {

bool uses_handles(const Recording& list, std::size_t index) {
  const hal::Command& command = list.command(index);
  const auto bindless = [](const hal::Kernel* kernel) {
    return kernel->signature().features.has(Feature::bindless);
  };
  if (command.op == hal::Op::dispatch) return bindless(command.kernel);
  if (command.op != hal::Op::render) return false;
  const auto draws = pass_of(list, index).draws();
  return std::any_of(draws.begin(), draws.end(),
                     [&](const hal::DrawCall& draw) { return bindless(draw.pipeline); });
}

// Within a list, a read matters only if the list writes the same resource. Other lists are ordered
// against a whole batch. So thousands of textures are added to one command, not to each.
class Expansion {
 public:
  explicit Expansion(Recording& list) : list_(list), written_(list.listing().spaces) {
    for (const schedule::RangeAccess& accessed : list.listing().all_accesses) {
      if (accessed.access != Access::read) written_[accessed.space] = true;
    }
  }

  void expand(std::size_t command) {
    reads_.clear();
    if (uses_handles(list_, command)) add(nullptr, command);
    const schedule::Listing listing = list_.listing();
    for (const schedule::RangeAccess& accessed : listing.accesses(listing.items[command])) {
      const Allocation* allocation = list_.slot(accessed.space).allocation;
      if (allocation->has_implicit_reads) add(static_cast<const Resource*>(allocation), command);
    }
    if (!reads_.empty()) list_.add_operands(command, reads_);
  }

 private:
  struct Source {
    std::vector<Operand> reads;  // What the next command is to get.
    std::size_t command = SIZE_MAX;
  };

  // Null stands for the handles.
  void add(const Resource* resource, std::size_t command) {
    const auto [at, first] = sources_.try_emplace(resource);
    Source& source = at->second;
    if (std::exchange(source.command, command) == command) return;
    if (first && resource != nullptr) resource->add_implicit_reads(source.reads);
    if (first && resource == nullptr) source.reads = list_.device().handles.reads_of(list_);
    reads_.insert(reads_.end(), source.reads.begin(), source.reads.end());
    // Waits, signals and host steps cut a list into several batches.
    if (!first || list_.has_host_calls()) return;
    std::erase_if(source.reads, [&](const Operand& read) {
      const std::uint32_t slot = list_.find_slot(*read.allocation->root);
      return slot >= written_.size() || !written_[slot];
    });
  }

  Recording& list_;
  std::vector<bool> written_;
  std::map<const Resource*, Source> sources_;
  std::vector<Operand> reads_;
};

}  // namespace

void BindlessHandles::add(Resource& resource, const schedule::Footprint& part) {
  const std::lock_guard lock(mutex_);
  if (resource.handle_version == 0) {
    entries_.emplace(version_ + 1, Entry{&resource, {}});
    resource.handle_version = ++version_;
  }
  if (!part.empty()) entries_.at(resource.handle_version).parts.push_back(part);
}

void BindlessHandles::remove(const Resource& resource) noexcept {
  const std::lock_guard lock(mutex_);
  entries_.erase(resource.handle_version);
}

void BindlessHandles::hold_in(Recording& list, std::uint64_t version) {
  std::vector<AllocationHandle> found;  // Dropped unlocked: each may be its resource's last.
  {
    const std::lock_guard lock(mutex_);
    for (auto at = entries_.upper_bound(version); at != entries_.end(); ++at) {
      Resource& resource = *at->second.resource;
      if (list.find_slot(resource) != Recording::kNone) continue;
      AllocationHandle& handle = found.emplace_back();
      std::uint32_t users = resource.users;
      while (users != 0 && !resource.users.compare_exchange_weak(users, users + 1)) {
      }
      if (users != 0) handle = AllocationHandle(&resource);
    }
  }
  for (const AllocationHandle& handle : found) {
    if (handle.get() != nullptr) list.hold(*handle.get());
  }
}

std::vector<Operand> BindlessHandles::reads_of(const Recording& list) {
  std::vector<Operand> reads;
  const std::lock_guard lock(mutex_);
  for (const auto& [version, entry] : entries_) {
    if (list.find_slot(*entry.resource) == Recording::kNone) continue;
    for (const schedule::Footprint& part : entry.parts) {
      reads.push_back({entry.resource, part, Access::read, Operand::kNoAddress, 0});
    }
  }
  return reads;
}

std::shared_ptr<Recording> with_implicit_reads(const Recording& list) {
  auto whole = RecordingPool::take(list.device());
  whole->copy_from(list);
  whole->hold_handles();
  Expansion expansion(*whole);
  for (std::size_t command = 0; command < list.size(); ++command) {
    const hal::Op op = list.command(command).op;
    if (op == hal::Op::dispatch || op == hal::Op::render) expansion.expand(command);
  }
  whole->forget_implicit_reads();
  return whole;
}

}  // namespace plait::detail
