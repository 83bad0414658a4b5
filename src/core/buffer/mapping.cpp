// AnyBuffer::map: host access in place. Conflicting work is refused while the mapping lives.
#include <optional>

#include "base/error.hpp"
#include "core/buffer/mapped_copy.hpp"
#include "core/buffer/step_mappings.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/list/transfers.hpp"
#include "core/list/unsubmitted_writes.hpp"
#include "core/queue/refusals.hpp"
#include "core/queue/waiting.hpp"

namespace plait {
namespace detail {
namespace {

// The state behind a Mapping. If the host cannot address the memory, it maps a copy.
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
    root().tracker.mappings.remove(mapped_);
  }

  // Keeps conflicting work out until it is destroyed.
  void claim() {
    const char* what = mapped_.access == Access::read ? "map" : "map_mut";
    QueueLock lock;
    if (work_in_the_way(lock) != nullptr) lock.poll_frontier();
    if (const Work* work = work_in_the_way(lock)) {
      fail(Errc::buffer_in_use, "{}: {} of {}, and has not finished; wait for it first", what,
           describe_conflict(*work, root(), mapped_), root().name());
    }
    Tracker& tracker = root().tracker;
    if (const Mapped* other = tracker.mappings.find_conflict(usage())) {
      fail(Errc::buffer_in_use, "{}: {} has {}; drop it first", what, root().name(),
           describe(*other));
    }
    tracker.failed_bytes.forget_before({root().generation, 0});
    if (const auto failure = tracker.failed_bytes.find(mapped_.bytes)) failure->raise();
    tracker.mappings.add(mapped_);
    ++lock.queue.mappings;
    claimed_ = true;
  }

  std::byte* through_copy() {
    return copy_.emplace(mapped_.bytes.begin, mapped_.bytes.end()).map(buffer_, mapped_.access);
  }

 private:
  Allocation& root() const { return *Internal::allocation(buffer_).root; }

  schedule::Usage usage() const {
    schedule::Usage usage = {0, mapped_.bytes.begin, mapped_.bytes.end(), {}};
    usage.by_access[static_cast<std::size_t>(mapped_.access)] = {&mapped_.bytes, 1};
    return usage;
  }

  const Work* work_in_the_way(QueueLock& lock) const {
    lock.catch_up();

    const Work* found = nullptr;
    root().tracker.for_conflicts(usage(), {}, [&](const Work& work) {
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

}  // namespace

}  // namespace detail

std::shared_ptr<void> AnyBuffer::map_bytes(Access access) const {
  using namespace detail;
  const BufferView view = *this;
  const Allocation& allocation = view.allocation;
  allocation.device->check();
  const bool by_step = step_has_declared(view, access);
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
  if (by_step && allocation.host == nullptr && layout_.count != 0)
    return map_step_copy(*this, access);
  const auto mapping = std::make_shared<MappedView>(*this, access);
  if (!by_step) mapping->claim();
  if (allocation.device->open_lists && !by_step && access == Access::read) {
    allocation.device->open_lists->check_read("map", *allocation.root, bytes_in_root(view));
  }
  return {mapping, allocation.host != nullptr ? allocation.host + layout_.first_byte
                                              : mapping->through_copy()};
}

}  // namespace plait
