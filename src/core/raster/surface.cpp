// A frame is presented in two steps. The user's thread waits for an image of the swapchain, so that
// vsync holds up nobody else. Then one command, ordered like any other, fills and shows it.
#include <atomic>
#include <mutex>

#include <plait/device.hpp>
#include <plait/surface.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/queue/submit.hpp"
#include "core/queue/waiting.hpp"
#include "core/state/texture_state.hpp"
#include "os/page.hpp"

namespace plait {
namespace detail {

class SurfaceState {
 public:
  using Size = hal::Surface::Size;

  SurfaceState(const std::shared_ptr<DeviceState>& device, const SurfaceDesc& desc)
      : vsync(desc.vsync),
        handle_((new Resource(ObjectKind::none, "surface"))->begin(device, 1)),
        resource_(static_cast<Resource&>(*handle_.get())) {
    resource_.adopt(device->noting([&] { return device->raster->create_surface(desc); }));
  }
  SurfaceState(const SurfaceState&) = delete;
  SurfaceState& operator=(const SurfaceState&) = delete;
  ~SurfaceState() {
    if (!last_ || resource_.device->inherited() || exit_has_begun ||
        NoWaitScope::place() != nullptr) {
      return;
    }
    const bool held = [&] {
      const QueueLock lock;
      return last_->stalled();
    }();
    if (!held) await(*last_, Work::State::settled);
  }

  bool present(const Subtexture& frame) {
    const auto lock = this->lock();
    const auto list = record(frame);
    // Code of a page that cannot wait is paced by the browser.
    const bool waits = can_block();
    if (const char* place = NoWaitScope::place(); waits && place != nullptr) {
      refuse_wait("present", place);
    }
    return noting_loss([&] {
      if (waits || (last_ && last_->retired())) finish_last();
      const Size size = told_.value_or(Size{frame.extent()[0], frame.extent()[1]});
      const Format format = frame.whole().format;
      const bool linear = frame.texture->format.srgb || to_string(format).ends_with("_float");
      if (is_empty(size) || !backend().acquire({size, vsync, linear})) return false;
      last_ = submit_once(list, {.what = "present"}).work;
      return true;
    });
  }

  Size size() {
    const auto lock = this->lock();
    if (told_ && is_empty(*told_)) return {};
    return noting_loss([&] { return backend().size().value_or(told_.value_or(Size{})); });
  }

  void resize(const Size& size) {
    const auto lock = this->lock();
    told_ = size;
  }

  std::atomic<bool> vsync;

 private:
  static bool is_empty(const Size& size) { return size[0] == 0 || size[1] == 0; }
  hal::Surface& backend() const { return static_cast<hal::Surface&>(resource_.object()); }

  // In a forked child the mutex may be held by a thread that is gone.
  std::unique_lock<std::mutex> lock() {
    resource_.device->check();
    return std::unique_lock(mutex_);
  }

  template <class Call>
  std::invoke_result_t<Call> noting_loss(const Call& call) {
    if (!why_lost_.empty()) throw Error(Errc::surface_lost, why_lost_);
    try {
      return call();
    } catch (const Error& error) {
      if (error.code() == Errc::surface_lost) why_lost_ = error.what();
      resource_.device->note(error);
      throw;
    }
  }

  // Throws its failure, once.
  void finish_last() {
    if (!last_) return;
    const std::shared_ptr<Work> last = last_;  // Another task of a page may come in meanwhile.
    try {
      wait(*last, "present");
    } catch (const Error&) {
      if (last->retired()) last_ = nullptr;
      throw;
    }
    last_ = nullptr;
  }

  std::shared_ptr<Recording> record(const Subtexture& frame) const {
    const FormatInfo& format = frame.texture->format;
    if (format.depth || format.scalar != DType::f32 || frame.info.dimension == Dimension::d3 ||
        frame.info.layers != 1 || frame.info.mips != 1 || frame.whole().samples != 1) {
      fail(Errc::invalid_argument,
           "present: {} is {}, but a frame is one level and layer of colours, with one sample",
           frame.name(), describe(frame));
    }
    auto list = RecordingPool::take(*resource_.device);
    Draft& draft = list->draft();
    draft.begin(Kind::batch, hal::Op::present, sizeof(hal::TextureTransfer));
    draft.store(0, hal::TextureTransfer{.to = {0, &backend()}, .extent = frame.extent()});
    add_operand(*list, draft,
                place_texture(draft, frame, offsetof(hal::TextureTransfer, from),
                              hal::ViewUse::transfer, Access::read));
    Operand window = resource_.whole(Access::write);
    window.flags = Operand::kOverwrites;
    draft.operands.push_back(window);
    list->append(draft);
    return list;
  }

  AllocationHandle handle_;
  Resource& resource_;
  std::mutex mutex_;
  std::optional<Size> told_;
  std::shared_ptr<Work> last_;
  std::string why_lost_;
};

}  // namespace detail

using namespace detail;

namespace {

bool is_there(const XlibWindow& own) { return own.display != nullptr && own.window != 0; }
bool is_there(const XcbWindow& own) { return own.connection != nullptr && own.window != 0; }
bool is_there(const WaylandWindow& own) { return own.display != nullptr && own.surface != nullptr; }
bool is_there(const Win32Window& own) { return own.window != nullptr; }
bool is_there(const Canvas& own) { return !own.selector.empty(); }
bool is_there(const VulkanWindow& own) { return own.create_surface != nullptr; }

}  // namespace

Surface Device::surface(const SurfaceDesc& desc) const {
  require_raster(*Internal::state(*this, "device"), "a surface");
  if (!std::visit([](const auto& window) { return is_there(window); }, desc.window)) {
    fail(Errc::surface_lost, "surface: there is no window, as one of its handles is null");
  }
  return Internal::make<Surface>(std::make_shared<SurfaceState>(state_, desc));
}

bool Surface::present(const Texture& frame) const {
  return Internal::state(*this, "surface")->present(subtexture(frame));
}

std::array<std::uint32_t, 2> Surface::size() const {
  return Internal::state(*this, "surface")->size();
}

void Surface::resize(std::size_t width, std::size_t height) const {
  if (std::max(width, height) > INT32_MAX) {
    fail(Errc::invalid_argument, "resize: no window is {} x {}", width, height);
  }
  Internal::state(*this, "surface")
      ->resize({static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height)});
}

void Surface::set_vsync(bool vsync) const { Internal::state(*this, "surface")->vsync = vsync; }

}  // namespace plait
