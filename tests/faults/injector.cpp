#include "faults/injector.hpp"

#include <plait/hal/raster.hpp>
#include <plait/hal/rays.hpp>
#include <plait/hal/timers.hpp>

#include "core/common/internal.hpp"
#include "core/state/device_state.hpp"

namespace plait::test {
namespace {

bool is_null(Fault fault) { return fault == Fault::null_once || fault == Fault::null_for_good; }

bool is_lost(const Injector& injector) {
  return injector.fired && injector.fault == Fault::device_lost;
}

// Whether this call is to fail.
bool strikes(Injector& injector, bool allocates = false) {
  if (is_null(injector.fault) && !allocates) return false;
  if (injector.countdown-- == 0) return injector.fired = true;
  return is_lost(injector) || (injector.fired && injector.fault == Fault::null_for_good);
}

[[noreturn]] void raise(Fault fault) {
  if (fault == Fault::bad_alloc) throw std::bad_alloc();
  if (fault == Fault::out_of_memory) throw Error(Errc::out_of_memory, kInjected);
  throw Error(fault == Fault::device_lost ? Errc::device_lost : Errc::execution_failed, kInjected);
}

// False if it is to return null.
bool pass(Injector& injector, bool allocates = false) {
  if (!strikes(injector, allocates)) return true;
  if (!is_null(injector.fault)) raise(injector.fault);
  return false;
}

class Fence final : public hal::Fence {
 public:
  Fence(std::shared_ptr<Injector> injector, std::unique_ptr<hal::Fence> made, bool polled)
      : real(std::move(made)),
        injector_(std::move(injector)),
        doomed_(strikes(*injector_)),
        fault_(injector_->fault),
        polled_(polled) {
    ++injector_->alive;
  }
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() override {
    if (!ended_ && !real->done()) {
      if (!is_lost(*injector_)) ++injector_->dropped_early;
      real->wait();
    }
    --injector_->alive;
  }

  bool done() override {
    if (injector_->on_poll) injector_->on_poll();
    return real->done() && end();
  }
  void wait() override {
    real->wait();
    end();
  }
  bool notify(const std::function<void()>& ended) override {
    return !polled_ && pass(*injector_) && real->notify(ended);
  }

  const std::unique_ptr<hal::Fence> real;

 private:
  bool end() {
    ended_ = true;
    if (doomed_) raise(fault_);
    return true;
  }

  std::shared_ptr<Injector> injector_;
  bool doomed_;
  Fault fault_;
  bool polled_;
  std::atomic<bool> ended_ = false;
};

struct Setup {
  Device real;
  std::shared_ptr<Injector> injector;
  bool discrete = false;
};

template <class Family>
class Forwarding : public Family {
 public:
  Forwarding(hal::Device& device, Injector& injector)
      : real_(static_cast<Family*>(device.family(Family::kName))), injector_(injector) {}

 protected:
  ~Forwarding() = default;
  Family& next() const {
    pass(injector_);
    return *real_;
  }

  Family* real_;
  Injector& injector_;
};

struct Interop final : Forwarding<hal::Interop> {
  using Forwarding::Forwarding;
  std::unique_ptr<hal::Stream> create_stream() override { return next().create_stream(); }
  std::unique_ptr<hal::Stream> borrow_stream(void* native) override {
    return next().borrow_stream(native);
  }
  std::unique_ptr<hal::Memory> borrow_memory(void* native, std::size_t bytes) override {
    return next().borrow_memory(native, bytes);
  }
  bool addresses_host() const override { return real_->addresses_host(); }
};

struct Raster final : Forwarding<hal::Raster> {
  using Forwarding::Forwarding;
  hal::RasterLimits limits() const override { return real_->limits(); }
  FormatSupport support(Format format) const override { return real_->support(format); }
  std::unique_ptr<hal::Texture> create_texture(const hal::TextureInfo& info) override {
    return pass(injector_, true) ? real_->create_texture(info) : nullptr;
  }
  std::unique_ptr<hal::TextureView> create_view(hal::Texture& texture,
                                                const hal::ViewInfo& info) override {
    return next().create_view(texture, info);
  }
  std::unique_ptr<hal::Object> create_sampler(const SamplerDesc& desc) override {
    return next().create_sampler(desc);
  }
  std::unique_ptr<hal::Kernel> create_pipeline(const hal::RenderPipelineInfo& info) override {
    return next().create_pipeline(info);
  }
  std::unique_ptr<hal::Surface> create_surface(const SurfaceDesc& desc) override {
    return next().create_surface(desc);
  }
};

struct Rays final : Forwarding<hal::Rays> {
  using Forwarding::Forwarding;
  const hal::RayLimits& limits() const override { return real_->limits(); }
  hal::StructureSizes measure(const hal::StructureInfo& info) const override {
    return real_->measure(info);
  }
  std::unique_ptr<hal::Structure> create_structure(const hal::StructureInfo& info) override {
    return pass(injector_, true) ? real_->create_structure(info) : nullptr;
  }
  std::unique_ptr<hal::RayPipeline> create_pipeline(const hal::RayPipelineInfo& info) override {
    return next().create_pipeline(info);
  }
};

// A list that cannot be timed has still run, so a fault here would show nowhere.
struct Timers final : Forwarding<hal::Timers> {
  using Forwarding::Forwarding;
  std::vector<hal::Timing> timings(hal::Fence& fence) override {
    return real_->timings(*static_cast<Fence&>(fence).real);
  }
};

class Faulty final : public hal::Device {
 public:
  explicit Faulty(Setup setup)
      : setup_(std::move(setup)),
        injector_(*setup_.injector),
        real_(*detail::Internal::state(setup_.real, "device")->backend),
        traits_(real_.traits()) {
    if (setup_.discrete) {
      traits_.shared_memory = false;
      traits_.features.bits &= ~hal::Features{Feature::native_interop}.bits;
    }
    ++injector_.alive;
  }
  Faulty(const Faulty&) = delete;
  Faulty& operator=(const Faulty&) = delete;
  ~Faulty() override { --injector_.alive; }

  const hal::Traits& traits() const override { return traits_; }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override {
    auto memory = pass(injector_, true) ? real_.allocate(heap, bytes) : nullptr;
    if (memory && setup_.discrete && heap == hal::Heap::device) memory->host = nullptr;
    return memory;
  }
  std::unique_ptr<hal::Kernel> create_kernel(std::shared_ptr<const hal::Artifact> code) override {
    return next().create_kernel(std::move(code));
  }
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override {
    if (injector_.on_submit) injector_.on_submit();
    std::vector<hal::Fence*> real;
    for (hal::Fence* fence : after) real.push_back(static_cast<Fence*>(fence)->real.get());
    return std::make_unique<Fence>(setup_.injector, next().submit(batch, real), setup_.discrete);
  }
  void* family(std::string_view name) override {
    void* real = setup_.discrete ? nullptr : real_.family(name);
    if (real != nullptr && name == Interop::kName) return static_cast<hal::Interop*>(&interop_);
    if (real != nullptr && name == Raster::kName) return static_cast<hal::Raster*>(&raster_);
    if (real != nullptr && name == Timers::kName) return static_cast<hal::Timers*>(&timers_);
    return real != nullptr && name == Rays::kName ? static_cast<hal::Rays*>(&rays_) : real;
  }

 private:
  hal::Device& next() const {
    pass(injector_);
    return real_;
  }

  Setup setup_;
  Injector& injector_;
  hal::Device& real_;
  hal::Traits traits_;
  Interop interop_{real_, injector_};
  Raster raster_{real_, injector_};
  Rays rays_{real_, injector_};
  Timers timers_{real_, injector_};
};

// What the next open() makes.
thread_local Setup coming;

struct Provider final : hal::Provider {
  std::vector<DeviceInfo> devices() override { return {DeviceInfo()}; }
  std::unique_ptr<hal::Device> open(std::size_t /*ordinal*/,
                                    const DeviceOptions& /*options*/) override {
    Setup setup = std::exchange(coming, {});
    pass(*setup.injector);
    return std::make_unique<Faulty>(std::move(setup));
  }
};

}  // namespace

Device open_faulty(const Device& real, const std::shared_ptr<Injector>& injector, bool discrete,
                   const DeviceOptions& options) {
  [[maybe_unused]] static const bool registered =
      (hal::register_provider("faulty", std::make_shared<Provider>()), true);
  coming = {real, injector, discrete};
  return Device::open("faulty", options);
}

}  // namespace plait::test
