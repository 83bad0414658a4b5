#include "backends/cuda/memory.hpp"

#include <array>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::cuda {
namespace {

struct OwnMemory final : hal::Memory {
  ~OwnMemory() override {
    if (address == 0) return;
    const Context::Scope scope(*context);
    host != nullptr ? driver().cuMemFreeHost(host) : driver().cuMemFree(address);
  }

  std::shared_ptr<Context> context;
};

}  // namespace

std::unique_ptr<hal::Memory> allocate(std::shared_ptr<Context> context, hal::Heap heap,
                                      std::size_t bytes) {
  auto memory = std::make_unique<OwnMemory>();
  memory->context = std::move(context);
  CUdeviceptr address = 0;
  void* host = nullptr;
  const CUresult result = heap == hal::Heap::device
                              ? driver().cuMemAlloc(&address, bytes)
                              : driver().cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "allocating memory");
  memory->heap = heap;
  memory->bytes = bytes;
  memory->host = static_cast<std::byte*>(host);
  memory->address = host != nullptr ? address_of(host) : address;
  return memory;
}

std::unique_ptr<hal::Memory> borrow(const Context& context, void* native, std::size_t bytes) {
  unsigned type = 0;
  int ordinal = -1;
  CUdeviceptr address = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  std::array which = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                      CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 5> answers = {&type, &ordinal, &address, &start, &size};
  check(driver().cuPointerGetAttributes(which.size(), which.data(), answers.data(),
                                        address_of(native)),
        "looking a pointer up");
  if (type == 0 || address == 0) {
    fail(Errc::invalid_argument,
         "import: CUDA cannot address {:#x}; take host memory from unified_memory(), or pin it",
         address_of(native));
  }
  if (type == CU_MEMORYTYPE_DEVICE && ordinal != context.device()) {
    fail(Errc::wrong_device, "import: {:#x} is memory of cuda:{}", address_of(native), ordinal);
  }
  if (address - start < size && bytes > size - (address - start)) {
    fail(Errc::invalid_argument,
         "import: {} bytes are asked for, but the allocation has {} from there", bytes,
         size - (address - start));
  }
  auto memory = std::make_unique<hal::Memory>();
  memory->heap = type == CU_MEMORYTYPE_HOST ? hal::Heap::shared : hal::Heap::device;
  memory->bytes = bytes;
  memory->address = address;
  if (type == CU_MEMORYTYPE_HOST) memory->host = static_cast<std::byte*>(native);
  return memory;
}

}  // namespace plait::cuda
