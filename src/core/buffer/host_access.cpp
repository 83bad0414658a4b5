// read and write. A small transfer is a list like any other. For a large one, or for memory that
// the host can address, the calling thread takes a place in the order and moves the bytes itself.
#include "core/buffer/host_access.hpp"

#include "base/error.hpp"
#include "core/buffer/staging.hpp"
#include "core/common/layout.hpp"
#include "core/lower/pipeline.hpp"
#include "core/queue/queue.hpp"
#include "core/queue/submit.hpp"
#include "core/queue/waiting.hpp"
#include "os/page.hpp"

namespace plait {
namespace detail {
namespace {

constexpr std::size_t kLargeTransfer = std::size_t{4} << 20;

// Takes a place in the order for that access to the view, and runs `body` when its turn comes.
// Returns false if the wait policy declines it.
template <class Body>
bool with_claim(const BufferView& view, Access access, WaitPolicy wait_policy, const Body& body) {
  const char* what = access == Access::read ? "read" : "write";
  const auto list = RecordingPool::take(*view.allocation.device);
  list->append(draft_claim(*list, view, access));
  const auto work = submit(lower(list), {.wait_policy = wait_policy, .what = what}).work;
  if (!work) return false;
  await(*work, Work::State::running);
  if (work->state == Work::State::running) {
    std::shared_ptr<Failure> failure;
    try {
      const NoWaitScope scope(what);
      body();
    } catch (...) {
      failure = std::make_shared<Failure>(current_error(what));
      failure->see();
    }
    QueueLock().end(*work, std::move(failure));
  }
  await(*work, Work::State::settled);
  if (work->failure) work->failure->raise();
  return true;
}

}  // namespace

void read_back(const std::shared_ptr<Recording>& list) {
  require_means_to_wait("read");
  const auto work =
      submit(lower(list), {.wait_policy = WaitPolicy::will_wait, .what = "read"}).work;
  await(*work, Work::State::settled);
  if (work->failure) work->failure->raise();
}

void initialise(Allocation& allocation, std::byte value) {
  if (allocation.host != nullptr && allocation.pending == 0 &&
      (allocation.mappable || allocation.bytes < kLargeTransfer)) {
    std::memset(allocation.host, static_cast<int>(value), allocation.bytes);
    return;
  }
  const Layout all = byte_layout(allocation.bytes);
  const auto list = RecordingPool::take(*allocation.device);
  list->append(draft_fill(*list, {allocation, all}, std::array{value}));
  const auto work = submit_once(list, {}).work;
  // The user may map a new shared buffer at once, which unfinished work would forbid.
  if (allocation.mappable) await(*work, Work::State::settled);
}

}  // namespace detail

void AnyBuffer::read_bytes(std::span<std::byte> to) const {
  using namespace detail;
  const BufferView view = *this;
  DeviceState& device = *view.allocation.device;
  device.check();
  check_size("read", to.size(), view);
  if (view.allocation.host == nullptr && !to.empty()) require_means_to_wait("read");
  if (view.allocation.host != nullptr || to.size() >= kLargeTransfer || to.empty()) {
    with_claim(view, Access::read, WaitPolicy::will_wait, [&] { move_out(view, to); });
    return;
  }
  const auto list = RecordingPool::take(device);
  const auto [staging, offset] = list->stage(to.size());
  const Layout layout = packed(layout_, offset);
  list->append(draft_copy(*list, view, {*staging, layout}));
  read_back(list);
  std::memcpy(to.data(), staging->host + offset, to.size());
}

void AnyBuffer::write_bytes(std::span<const std::byte> from) const {
  using namespace detail;
  const BufferView view = *this;
  view.allocation.device->check();
  check_size("write", from.size(), view);
  // Waiting for earlier work costs a large write less than a second copy of its data would.
  const bool large = from.size() >= kLargeTransfer && can_block();
  const bool may_wait = large && NoWaitScope::place() == nullptr;
  if ((large || view.allocation.mappable || view.allocation.host != nullptr) &&
      with_claim(view, Access::write, may_wait ? WaitPolicy::if_not_stalled : WaitPolicy::if_free,
                 [&] { move_in(from, view); })) {
    return;
  }
  const auto list = RecordingPool::take(*view.allocation.device);
  list->append(draft_upload(*list, from, view));
  submit_once(list, {.what = "write"});
}

}  // namespace plait
