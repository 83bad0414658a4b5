// A whole back end from outside, on the installed headers alone. It runs each batch on the
// submitting thread, and has none of the optional parts: no shared memory and no interop.
#include <cstring>
#include <new>

#include <plait/hal/device.hpp>
#include <plait/memory.hpp>

namespace {

namespace hal = plait::hal;

constexpr std::align_val_t kAlignment{256};

struct Memory final : hal::Memory {
  ~Memory() override { operator delete(start, kAlignment); }
  void* start = nullptr;
};

struct Finished final : hal::Fence {
  bool done() override { return true; }
  void wait() override {}
};

std::byte* at(std::uint64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void run(const hal::Batch& batch, const hal::Command& command) {
  if (command.op == hal::Op::dispatch) {
    const auto& kernel = static_cast<const hal::HostKernel&>(*command.kernel);
    if (const std::uint64_t pieces = kernel.pieces(batch.data(command)))
      kernel.run(batch.data(command), 0, pieces);
    return;
  }
  const hal::Transfer& transfer = batch.transfer(command);
  const auto pattern = batch.pattern(command);
  transfer.for_each_run(0, transfer.runs(), [&](std::int64_t from, std::int64_t to) {
    if (command.op == hal::Op::copy)
      std::memcpy(at(transfer.to + to), at(transfer.from + from), transfer.run);
    for (std::uint64_t byte = 0; command.op == hal::Op::fill && byte < transfer.run; ++byte) {
      at(transfer.to + to)[byte] = pattern[byte % pattern.size()];
    }
  });
}

class Device final : public hal::Device {
 public:
  Device() {
    traits_.info.adapter = "one command at a time";
    traits_.info.memory = plait::physical_memory();
    traits_.info.max_buffer_bytes = traits_.info.max_binding_bytes = std::size_t{1} << 30;
    traits_.info.max_group_threads = 1024;
    traits_.target = {hal::Format::host, "native"};
  }

  const hal::Traits& traits() const override { return traits_; }

  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override {
    auto memory = std::make_unique<Memory>();
    memory->start = operator new(bytes, kAlignment, std::nothrow);
    if (memory->start == nullptr) return nullptr;
    memory->heap = heap;
    memory->bytes = bytes;
    memory->address = reinterpret_cast<std::uintptr_t>(memory->start);
    if (heap == hal::Heap::staging) memory->host = at(memory->address);
    return memory;
  }

  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override {
    return std::make_unique<hal::HostKernel>(std::move(artifact));
  }

  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> /*after*/) override {
    for (const hal::Graph::Node& node : batch.graph->nodes) {
      if (node.command != hal::Graph::kJoin) run(batch, batch.commands[node.command]);
    }
    return std::make_unique<Finished>();
  }

 private:
  hal::Traits traits_;
};

struct Provider final : hal::Provider {
  std::vector<plait::DeviceInfo> devices() override { return {Device().traits().info}; }
  std::unique_ptr<hal::Device> open(std::size_t /*ordinal*/,
                                    const plait::DeviceOptions& /*options*/) override {
    return std::make_unique<Device>();
  }
};

[[maybe_unused]] const bool kRegistered =
    (hal::register_provider("serial", std::make_shared<Provider>()), true);

}  // namespace
