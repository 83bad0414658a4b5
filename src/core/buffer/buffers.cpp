// The ways to make a buffer.
#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "core/buffer/host_access.hpp"
#include "core/buffer/staging.hpp"
#include "core/checked/poison.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/queue/queue.hpp"
#include "os/pages.hpp"
#include "os/paths.hpp"

namespace plait {

using namespace detail;

namespace {

// An import, a mapped file or an empty buffer. Its memory does not go to the allocator's cache.
class External final : public Allocation {
 public:
  External() : Allocation(Kind::external) {}
  ~External() override {
    if (mapped_charge != 0) {
      device->allocator.release_mapped(mapped_charge);
      const std::lock_guard lock(device->files_mutex);
      device->files.erase(address());
    }
    if (root == &device->imports) leave_imports();
  }

  static AllocationHandle make(const std::shared_ptr<DeviceState>& device, std::size_t bytes) {
    return (new External)->begin(device, bytes);
  }
  static External& of(const AllocationHandle& handle) {
    return static_cast<External&>(*handle.get());
  }

  void adopt(std::unique_ptr<hal::Memory> made) {
    memory = made.get();
    host = made->host;
    own_memory = own(std::move(made));
  }

  void join_imports(std::uint64_t at) {
    const QueueLock lock;
    device->imported.emplace(at, at + bytes);
    root = &device->imports;
    origin = at;
  }

  std::shared_ptr<void> owner;
  AllocationHandle parent;
  BackendPtr<hal::Memory> own_memory;
  std::size_t mapped_charge = 0;

 private:
  // Bytes that no other import covers may come back as other memory, so they stop counting as
  // failed.
  void leave_imports() {
    const QueueLock lock;
    const std::uint64_t end = origin + bytes;
    device->imported.erase(device->imported.find({origin, end}));
    FailedBytes& failed_bytes = root->tracker.failed_bytes;
    if (failed_bytes.empty()) return;
    std::uint64_t from = origin;
    for (const auto& [other_begin, other_end] : device->imported) {
      if (other_begin >= end) break;
      if (other_begin > from) failed_bytes.remove({from, other_begin - from});
      from = std::max(from, other_end);
    }
    if (from < end) failed_bytes.remove({from, end - from});
  }
};

AllocationHandle empty_allocation(const std::shared_ptr<DeviceState>& device) {
  AllocationHandle handle = External::make(device, 0);
  handle.get()->memory = &device->memory_for_empty_buffers();
  return handle;
}

AnyBuffer new_buffer(const std::shared_ptr<DeviceState>& device, const Layout& layout,
                     const BufferOptions& options) {
  device->check();
  const std::size_t bytes = bytes_in(layout);
  check_buffer_size(*device, bytes);
  const bool shared = options.memory == Memory::shared;
  const hal::Heap heap =
      shared && device->traits.shared_memory ? hal::Heap::shared : hal::Heap::device;
  // Shared memory must not inherit an earlier owner's work, which would be in the way of mapping.
  AllocationHandle handle =
      bytes != 0 ? allocate_block(*device, heap, bytes, shared) : empty_allocation(device);
  handle.get()->mappable = shared;
  if (!options.label.empty()) handle.get()->label = options.label;
  if (bytes != 0 && (options.zeroed || device->checker != nullptr)) {
    initialise(*handle.get(), options.zeroed ? std::byte{} : kPoison);
  }
  return Internal::buffer(std::move(handle), layout);
}

// The caller's lock keeps the object alive, but another thread may be dropping its last hold. So
// this adds a hold only if there is one still.
AllocationHandle share_if_held(Allocation& allocation) {
  for (std::uint32_t holds = allocation.holds; holds != 0;) {
    if (!allocation.holds.compare_exchange_weak(holds, holds + 1)) continue;
    AllocationHandle handle = allocation.share();
    --allocation.holds;
    return handle;
  }
  fail(Errc::invalid_argument, "import: the pointer is into a buffer that has been released");
}

// The device's own buffer that contains that address, or an empty handle.
AllocationHandle own_allocation_at(DeviceState& device, const void* pointer) {
  const std::uint64_t address = address_of(pointer);
  AllocationHandle found;
  device.allocator.visit_block_at(address, [&](memory::Block& block) {
    found = share_if_held(static_cast<Allocation&>(block));
  });
  const std::lock_guard lock(device.files_mutex);
  if (const auto after = device.files.upper_bound(address); after != device.files.begin()) {
    const auto [start, file] = *std::prev(after);
    if (address - start < file->bytes) found = share_if_held(*file);
  }
  return found;
}

void make_alias(External& alias, AllocationHandle handle, std::size_t offset) {
  Allocation& parent = *handle.get();
  if (saturating_add(offset, alias.bytes) > parent.bytes) {
    fail(Errc::invalid_argument, "import: {} bytes from byte {} of {} are past its end, at {}",
         alias.bytes, offset, parent.name(), parent.bytes);
  }
  alias.root = &parent;
  alias.origin = offset;
  alias.memory = parent.memory;
  alias.offset = parent.offset + offset;
  alias.host = parent.host != nullptr ? parent.host + offset : nullptr;
  alias.mappable = parent.mappable;
  alias.read_only = parent.read_only;
  alias.label = parent.label;
  alias.parent = std::move(handle);
}

}  // namespace

AnyBuffer Device::allocate(DType dtype, std::size_t element_bytes, std::size_t count,
                           const BufferOptions& options) const {
  const auto& device = Internal::state(*this, "device");
  check_buffer_size(*device, to_size(saturating_multiply(count, element_bytes)));
  return new_buffer(device, {dtype, true, element_bytes, count, 0, {count}, {1}}, options);
}

AnyBuffer Device::buffer(DType dtype, Shape shape, BufferOptions options) const {
  return new_buffer(Internal::state(*this, "device"),
                    dense_layout(dtype, size_of(dtype), shape, Errc::out_of_memory), options);
}

AnyBuffer Device::import(void* native, DType dtype, Shape shape,
                         std::shared_ptr<void> owner) const {
  check();
  const Layout layout = dense_layout(dtype, size_of(dtype), shape);
  if (layout.count == 0) return buffer(dtype, shape, {.memory = Memory::shared});
  if (native == nullptr || address_of(native) % size_of(dtype) != 0) {
    fail(Errc::invalid_argument, "import: the pointer {:#x} is null, or not aligned for {}",
         address_of(native), to_string(dtype));
  }
  AllocationHandle handle = External::make(state_, bytes_in(layout));
  External& external = External::of(handle);
  if (AllocationHandle unified = state_->unified.find(native); unified.get() != nullptr) {
    const std::size_t offset = address_of(native) - address_of(unified.get()->host);
    make_alias(external, std::move(unified), offset);
  } else {
    hal::Interop& interop =
        state_->require_interop("importing memory that is not unified_memory()'s");
    if (AllocationHandle own = own_allocation_at(*state_, native); own.get() != nullptr) {
      const std::size_t offset = address_of(native) - own.get()->address();
      make_alias(external, std::move(own), offset);
    } else {
      external.adopt(state_->noting([&] { return interop.borrow_memory(native, external.bytes); }));
      external.join_imports(address_of(native));
      external.mappable = external.host != nullptr;
    }
  }
  external.owner = std::move(owner);
  return Internal::buffer(std::move(handle), layout);
}

AnyBuffer Device::import_read_only(const void* native, DType dtype, Shape shape,
                                   std::shared_ptr<void> owner) const {
  AnyBuffer buffer = import(pointer_at<void>(address_of(native)), dtype, shape, std::move(owner));
  Internal::allocation(buffer).read_only = true;
  return buffer;
}

AnyBuffer Device::map_elements(const std::filesystem::path& path, DType dtype,
                               std::size_t element_bytes, std::size_t byte_offset,
                               std::optional<std::size_t> count) const {
  check();
  const InputFile file(to_text(path));
  const std::size_t rest = file.size() - std::min(file.size(), byte_offset);
  const std::size_t bytes = count ? to_size(saturating_multiply(*count, element_bytes)) : rest;
  if (byte_offset > file.size() || bytes > rest) {
    fail(Errc::invalid_argument, "map_file: {} bytes from byte {} are past the end of '{}', at {}",
         bytes, byte_offset, to_text(path), file.size());
  }
  if (bytes % element_bytes != 0) {
    fail(Errc::invalid_argument,
         "map_file: the {} bytes of '{}' from byte {} are no whole number of {}; give a count",
         bytes, to_text(path), byte_offset, element_name(dtype, element_bytes));
  }
  check_buffer_size(*state_, bytes);
  const Layout layout = dense_layout(dtype, element_bytes, {bytes / element_bytes});
  AllocationHandle handle = bytes != 0 ? External::make(state_, bytes) : empty_allocation(state_);
  External& external = External::of(handle);
  external.label = to_text(path.filename());
  if (bytes != 0) {
    const std::size_t alignment = std::min<std::size_t>(element_bytes & (0 - element_bytes), 16);
    const bool in_place = state_->interop != nullptr && state_->interop->addresses_host() &&
                          byte_offset % alignment == 0;
    auto copy =
        state_->allocator.acquire_mapped(mapping_size(bytes, byte_offset), in_place ? 0 : bytes);
    external.mapped_charge = mapping_size(bytes, byte_offset);
    if (in_place) {
      external.owner = file.map(byte_offset, bytes);
      external.adopt(state_->noting(
          [&] { return state_->interop->borrow_memory(external.owner.get(), bytes); }));
    } else {
      external.adopt(std::move(copy));
      const auto read = [&](std::size_t at, std::span<std::byte> to) {
        file.read(byte_offset + at, to);
      };
      move_in(read, {external, layout});
    }
  }
  external.read_only = true;
  if (bytes != 0) {
    const std::lock_guard lock(state_->files_mutex);
    state_->files[external.address()] = &external;
  }
  return Internal::buffer(std::move(handle), layout);
}

}  // namespace plait
