#include "backends/cpu/provider.hpp"

#include <plait/hal/direct.hpp>

#include "backends/cpu/execution.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "os/detection.hpp"
#include "os/pages.hpp"
#include "os/system.hpp"
#include "os/threads.hpp"

namespace plait::cpu {
namespace {

struct Memory final : hal::Memory {
  Memory(hal::Heap kind, void* start, std::size_t size) {
    heap = kind;
    bytes = size;
    host = static_cast<std::byte*>(start);
    address = address_of(start);
  }

  std::shared_ptr<std::byte> pages;
};

// The CPU has no native streams, and the core orders a stream's lists, so this holds nothing.
class Stream final : public hal::Stream {
 public:
  void* native() const override { return nullptr; }
};

DeviceInfo describe() {
  DeviceInfo info;
  info.adapter = text("{}, {} threads", processor_name(), processor_count());
  info.memory = info.max_buffer_bytes = info.max_binding_bytes = usable_memory();
  info.max_group_threads = 1024;
  info.subgroup_size = 32;
  info.capabilities.detected = detect_cpu();
  return info;
}

// The instruction set that Slang kernels are compiled for. A bundle's code may need at most this.
const char* instruction_set(Capabilities allowed) {
  if (allowed == detect_cpu()) return "native";
#if defined(PLAIT_X86_64)
  if (allowed.contains(Capability::avx512)) return kX86InstructionSets[3];
  return allowed.contains(Capability::avx2) ? kX86InstructionSets[2] : kX86InstructionSets[0];
#elif defined(__aarch64__)
  return kArmInstructionSet;
#else
  return "native";
#endif
}

class Device final : public hal::Device,
                     public hal::Interop,
                     public hal::Direct,
                     public hal::Timers {
 public:
  Device(Capabilities mask, bool timed)
      : allowed_(detect_cpu() & (mask | Capability::serial)), timed_(timed) {
    traits_.info = describe();
    traits_.target = {hal::Format::host, instruction_set(allowed_)};
    traits_.features = {Feature::float16,   Feature::bfloat16,      Feature::float64,
                        Feature::int8,      Feature::int16,         Feature::int64,
                        Feature::subgroups, Feature::native_interop};
    traits_.max_foreign_groups = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    traits_.shared_memory = true;
  }

  const hal::Traits& traits() const override { return traits_; }

  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override {
    auto pages = allocate_pages(bytes);
    if (!pages) return nullptr;
    auto memory = std::make_unique<Memory>(heap, pages.get(), bytes);
    memory->pages = std::move(pages);
    return memory;
  }

  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override {
    return std::make_unique<Kernel>(std::move(artifact));
  }

  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> /*after*/) override {
    return execute(batch, allowed_, timed_);
  }

  void run(const hal::Batch& batch, void* /*stream*/) override { execute_now(batch, allowed_); }

  void* family(std::string_view name) override {
    if (name == Direct::kName) return static_cast<Direct*>(this);
    if (name == Timers::kName && timed_) return static_cast<Timers*>(this);
    return name == Interop::kName ? static_cast<Interop*>(this) : nullptr;
  }

  std::vector<hal::Timing> timings(hal::Fence& fence) override { return timings_of(fence); }

  std::unique_ptr<hal::Stream> create_stream() override { return std::make_unique<Stream>(); }

  std::unique_ptr<hal::Stream> borrow_stream(void* native) override {
    if (native != nullptr)
      fail(Errc::invalid_argument, "the CPU has no native stream but the null one");
    return create_stream();
  }

  std::unique_ptr<hal::Memory> borrow_memory(void* native, std::size_t bytes) override {
    return std::make_unique<Memory>(hal::Heap::shared, native, bytes);
  }

  bool addresses_host() const override { return true; }

 private:
  Capabilities allowed_;
  bool timed_;
  hal::Traits traits_;
};

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override { return {describe()}; }
  std::unique_ptr<hal::Device> open(std::size_t /*ordinal*/,
                                    const DeviceOptions& options) override {
    return std::make_unique<Device>(options.capabilities, options.profile);
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::cpu
