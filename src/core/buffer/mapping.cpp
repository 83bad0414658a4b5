#include "core/buffer/mapping.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "core/buffer/mapped_copy.hpp"
#include "core/checked/checker.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/list/transfers.hpp"
#include "core/queue/admission.hpp"
#include "core/queue/waiting.hpp"

namespace plait {
namespace detail {
namespace {

schedule::Footprint bytes_in_root(const BufferView& view) {
  schedule::Footprint bytes = cover(view.layout).footprint;
  bytes.begin += view.allocation.origin;
  return bytes;
}

// What a Mapping's copies share. Where the host cannot address the memory, it maps a copy.
class MappedView {
 public:
  MappedView(const AnyBuffer& buffer, Access access)
      : buffer_(buffer), mapped_{bytes_in_root(buffer), access} {}
  MappedView(const MappedView&) = delete;
  MappedView& operator=(const MappedView&) = delete;
  ~MappedView() {
    if (Internal::allocation(buffer_).device->inherited()) return;
    try {
      if (copy_) copy_->write_back();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device is lost, and will say so.
    }
    if (!claimed_) return;
    const QueueLock lock;
    --lock.queue.mappings;
    std::erase(root().tracker.mappings, &mapped_);
  }

  // Keeps conflicting work out until it is destroyed.
  void claim() {
    const char* what = mapped_.access == Access::read ? "map" : "map_mut";
    QueueLock lock;
    if (work_in_the_way(lock) != nullptr) poll_frontier(lock);
    if (const Work* work = work_in_the_way(lock)) {
      fail(Errc::buffer_in_use, "{}: {} of {}, and has not finished; wait for it first", what,
           describe_conflict(*work, root(), mapped_), root().name());
    }
    Tracker& tracker = root().tracker;
    for (const Mapped* other : tracker.mappings) {
      if (schedule::conflict(other->access, mapped_.access) &&
          overlap(other->bytes, mapped_.bytes)) {
        fail(Errc::buffer_in_use, "{}: {} has {}; drop it first", what, root().name(),
             describe(*other));
      }
    }
    tracker.failed_bytes.forget_before({root().generation, 0});
    if (const auto failure = tracker.failed_bytes.find(mapped_.bytes)) failure->raise();
    tracker.mappings.push_back(&mapped_);
    ++lock.queue.mappings;
    claimed_ = true;
  }

  std::byte* through_copy() {
    return copy_.emplace(mapped_.bytes.begin, mapped_.bytes.end()).map(buffer_, mapped_.access);
  }

 private:
  Allocation& root() const { return *Internal::allocation(buffer_).root; }

  const Work* work_in_the_way(QueueLock& lock) const {
    lock.catch_up();
    schedule::Usage usage = {0, mapped_.bytes.begin, mapped_.bytes.end(), {}};
    usage.by_access[static_cast<std::size_t>(mapped_.access)] = {&mapped_.bytes, 1};
    const Work* found = nullptr;
    root().tracker.for_conflicts(usage, [&](const Work& work) {
      if (work.role != Work::Role::copy_in && (found == nullptr || work.role == Work::Role::user))
        found = &work;
    });
    return found;
  }

  AnyBuffer buffer_;
  Mapped mapped_;
  std::optional<MappedCopy> copy_;
  bool claimed_ = false;
};

struct RunningStep {
  const HostCall& step;
  std::map<const Allocation*, std::shared_ptr<MappedCopy>> copies = {};

  // One for all that the step declares of an allocation.
  const std::shared_ptr<MappedCopy>& copy_of(const Allocation& root) {
    auto& copy = copies[&root];
    if (copy) return copy;
    std::uint64_t begin = UINT64_MAX;
    std::uint64_t end = 0;
    for (const Use& use : step.uses) {
      if (BufferView(use.buffer).allocation.root != &root) continue;
      begin = std::min(begin, bytes_in_root(use.buffer).begin);
      end = std::max(end, bytes_in_root(use.buffer).end());
    }
    return copy = std::make_shared<MappedCopy>(begin, end);
  }

  bool declared(const BufferView& view, Access access) const {
    return std::any_of(step.uses.begin(), step.uses.end(), [&](const Use& use) {
      const BufferView own = use.buffer;
      return own.allocation.root == view.allocation.root &&
             (access == Access::read || use.access != Access::read) &&
             (view.layout.count == 0 || contains(bytes_in_root(own), bytes_in_root(view)));
    });
  }
};

thread_local RunningStep* running_step = nullptr;

}  // namespace

std::string describe(const Mapped& mapped) {
  return text("a mapping of bytes {} to {} for {}", mapped.bytes.begin, mapped.bytes.end(),
              mapped.access == Access::read ? "reading" : "writing");
}

std::shared_ptr<Failure> run_step(const HostCall& step) {
  const NoWaitScope scope("a host step");
  RunningStep running = {step};
  running_step = &running;
  std::shared_ptr<Failure> failure;
  const auto attempt = [&](const auto& call) {
    try {
      call();
    } catch (...) {
      if (!failure) failure = std::make_shared<Failure>(current_error(step.name));
    }
  };
  attempt([&] { (*step.body)(nullptr, step.uses); });
  for (const auto& entry : running.copies) {
    if (entry.second) attempt([&] { entry.second->write_back(); });
  }
  running_step = nullptr;
  return failure;
}

}  // namespace detail

std::shared_ptr<void> AnyBuffer::map_bytes(Access access) const {
  using namespace detail;
  const BufferView view = *this;
  const Allocation& allocation = view.allocation;
  allocation.device->check();
  const bool by_step = running_step != nullptr && running_step->declared(view, access);
  if (allocation.read_only && access != Access::read) {
    fail(Errc::read_only, "map_mut: {} is a mapped file or a read-only import", allocation.name());
  }
  if (!by_step && !allocation.mappable) {
    fail(Errc::invalid_argument,
         "map: {} is device memory; make it with Memory::shared, declare it to a host step, or use "
         "read and write",
         allocation.name());
  }
  if (!layout_.dense) {
    fail(Errc::invalid_argument,
         "map: the view of {} must be dense, but has shape {} and strides {}", allocation.name(),
         to_string(layout_.shape), to_string(layout_.strides));
  }
  if (by_step && allocation.host == nullptr && layout_.count != 0) {
    const auto& copy = running_step->copy_of(*allocation.root);
    return {copy, copy->map(*this, access)};
  }
  const auto mapping = std::make_shared<MappedView>(*this, access);
  if (!by_step) mapping->claim();
  if (Checker* checker = allocation.device->checker;
      checker != nullptr && !by_step && access == Access::read) {
    checker->open_lists.check_read("map", *allocation.root, bytes_in_root(view));
  }
  return {mapping, allocation.host != nullptr ? allocation.host + layout_.first_byte
                                              : mapping->through_copy()};
}

}  // namespace plait
