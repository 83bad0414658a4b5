#include "backends/cuda_like/memory.hpp"

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::cuda_like {
namespace {

struct OwnMemory final : hal::Memory {
  ~OwnMemory() override {
    if (address == 0) return;
    const Context::Scope scope(*context);
    context->release(host != nullptr, address);
  }

  std::shared_ptr<Context> context;
};

}  // namespace

std::unique_ptr<hal::Memory> allocate(std::shared_ptr<Context> context, hal::Heap heap,
                                      std::size_t bytes) {
  auto memory = std::make_unique<OwnMemory>();
  memory->context = std::move(context);
  const bool on_host = heap != hal::Heap::device;
  memory->address = memory->context->allocate(on_host, bytes);
  if (memory->address == 0) return nullptr;
  memory->heap = heap;
  memory->bytes = bytes;
  if (on_host) memory->host = pointer_at<std::byte>(memory->address);
  return memory;
}

std::unique_ptr<hal::Memory> borrow(const Context& context, void* native, std::size_t bytes) {
  const auto [address, on_host, ordinal, start, size] = context.locate(native);
  if (address == 0) {
    fail(Errc::invalid_argument,
         "import: {} cannot address {:#x}; take host memory from unified_memory(), or pin it",
         context.platform.name, address_of(native));
  }
  if (ordinal && *ordinal != context.ordinal) {
    fail(Errc::wrong_device, "import: {:#x} is memory of {}:{}", address_of(native),
         context.platform.backend, *ordinal);
  }
  if (address - start < size && bytes > size - (address - start)) {
    fail(Errc::invalid_argument,
         "import: {} bytes are asked for, but the allocation has {} from there", bytes,
         size - (address - start));
  }
  auto memory = std::make_unique<hal::Memory>();
  memory->heap = on_host ? hal::Heap::shared : hal::Heap::device;
  memory->bytes = bytes;
  memory->address = address;
  if (on_host) memory->host = static_cast<std::byte*>(native);
  return memory;
}

}  // namespace plait::cuda_like
