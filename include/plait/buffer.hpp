// Buffers are handles to strided views of one allocation. Making a view copies nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/api.hpp>
#include <plait/data_type.hpp>
#include <plait/dtype.hpp>
#include <plait/parameter.hpp>
#include <plait/shape.hpp>

namespace plait {

class Device;
template <class T>
class Buffer;

namespace detail {
struct Internal;
class Allocation;

/// One user's share of an allocation.
class PLAIT_API AllocationHandle {
 public:
  AllocationHandle() = default;
  explicit AllocationHandle(Allocation* adopted) : allocation_(adopted) {}
  AllocationHandle(const AllocationHandle& other) noexcept;
  AllocationHandle(AllocationHandle&& other) noexcept
      : allocation_(std::exchange(other.allocation_, nullptr)) {}
  AllocationHandle& operator=(AllocationHandle other) noexcept {
    std::swap(allocation_, other.allocation_);
    return *this;
  }
  ~AllocationHandle() {
    if (allocation_ != nullptr) release();
  }
  Allocation* get() const { return allocation_; }

 private:
  void release() noexcept;
  Allocation* allocation_ = nullptr;
};

/// Where a view's elements lie in its allocation. Counts, strides and the offset are in elements.
struct Layout {
  DType dtype = DType::opaque;
  bool dense = true;  ///< Row-major, without gaps.
  std::size_t element_bytes = 1;
  std::size_t count = 0;
  std::int64_t first_byte = 0;
  Shape shape, strides;
  DataType type = {};  ///< Of opaque elements, if their parts are known.
};
}  // namespace detail

enum class Memory {
  device,
  shared,  ///< The host can map it and read results in place.
};

struct BufferOptions {
  Memory memory = Memory::device;
  /// Costs a fill; turn it off for outputs and temporaries. The fill is ordered at creation,
  /// outside any list, so a Program does not repeat it.
  bool zeroed = true;
  std::string_view label = {};  ///< Names the buffer in errors and in Schedule::explain.
};

/// A counted handle to a strided window on one allocation. Views share the allocation.
/// Like every handle here it is empty when default-constructed, and using an empty one throws.
/// A view that would reach outside the one it is made from is invalid_argument.
class PLAIT_API AnyBuffer {
 public:
  AnyBuffer() = default;

  DType dtype() const;
  /// The fields or lanes of opaque elements, which are compared with a kernel's. Empty if unknown.
  DataType type() const;
  std::size_t size() const;  ///< Elements, as are strides and offsets.
  std::size_t element_bytes() const;
  std::size_t size_bytes() const { return size() * element_bytes(); }
  Shape shape() const;
  Shape strides() const;
  std::int64_t offset() const;  ///< Of the first element, from the start of the allocation.
  bool dense() const;           ///< Row-major, without gaps.
  std::string_view label() const;
  Device device() const;
  /// The first element, for native commands. Access through it is not checked.
  void* native() const;
  /// No other handle and no Program shares the allocation, so it may be overwritten. It is false
  /// for imports and mapped files.
  bool unique() const;
  bool read_only() const;  ///< It is a view of a mapped file, or of a read-only import.
  explicit operator bool() const { return allocation_.get() != nullptr; }

  AnyBuffer slice(std::size_t first, std::size_t count) const;  ///< Along the first axis.
  AnyBuffer subview(Shape origin, Shape shape) const;
  /// The same elements in row-major order. Throws where that would take a copy.
  AnyBuffer reshape(Shape shape) const;
  /// Axis i of the result is axis axes[i] of this view.
  AnyBuffer transpose(Shape axes) const;
  /// By NumPy's rules. The result can be read but not written.
  AnyBuffer broadcast(Shape shape) const;
  /// Any strides, negative too. `offset` counts from this view's first element. The result must
  /// lie between this view's lowest and highest element, and may take in the gaps.
  AnyBuffer view(Shape shape, Shape strides, std::int64_t offset = 0) const;
  /// The same bytes as another type. A change of size rescales the last axis.
  AnyBuffer reinterpret(DType dtype) const { return retyped(dtype, size_of(dtype)); }
  /// The same bytes with these fields, in place of any that the view had.
  AnyBuffer reinterpret(DataType type) const;
  template <class T>
  Buffer<T> reinterpret() const {
    return retyped(dtype_of<T>(), sizeof(T)).template as<T>();
  }
  /// Throws unless T is the element type.
  template <class T>
  Buffer<T> as() const {
    require_element(dtype_of<T>(), sizeof(T));
    Buffer<T> typed;
    static_cast<AnyBuffer&>(typed) = *this;
    if constexpr (detail::kHasParts<T>) typed.describe_elements(detail::parts_of<T>());
    return typed;
  }

  /// Waits for the work that writes this view, and throws its error. Packed in row-major order.
  void read_bytes(std::span<std::byte> to) const;
  /// Ordered like a submitted command. `from` may be reused when this returns. From 4 MiB up it
  /// waits for earlier work on these bytes, unless that is held behind an event or a commit.
  void write_bytes(std::span<const std::byte> from) const;

 protected:
  /// The first byte, and the claim on the view that lasts as long as the pointer's copies do.
  std::shared_ptr<void> map_bytes(Access access) const;
  /// Throws if they are known to have other fields.
  void describe_elements(DataType type);

 private:
  friend struct detail::Internal;
  AnyBuffer(detail::AllocationHandle allocation, const detail::Layout& layout)
      : allocation_(std::move(allocation)), layout_(layout) {}
  void require_element(DType dtype, std::size_t bytes) const;
  AnyBuffer retyped(DType dtype, std::size_t bytes) const;

  detail::AllocationHandle allocation_;
  detail::Layout layout_;
};

/// Host access in place. While it lives, submitting work that conflicts with it is refused.
template <class T>
class Mapping {
 public:
  Mapping() = default;
  std::span<T> span() const& { return {static_cast<T*>(claim_.get()), claim_ ? size_ : 0}; }
  std::span<T> span() const&& = delete;

 private:
  friend class Buffer<std::remove_const_t<T>>;
  Mapping(std::shared_ptr<void> claim, std::size_t size) : claim_(std::move(claim)), size_(size) {}

  std::shared_ptr<void> claim_;
  std::size_t size_ = 0;
};

template <class T>
class Buffer : public AnyBuffer {
 public:
  using value_type = T;

  Buffer slice(std::size_t first, std::size_t count) const {
    return Buffer(AnyBuffer::slice(first, count));
  }
  Buffer subview(Shape origin, Shape shape) const {
    return Buffer(AnyBuffer::subview(origin, shape));
  }
  Buffer reshape(Shape shape) const { return Buffer(AnyBuffer::reshape(shape)); }
  Buffer transpose(Shape axes) const { return Buffer(AnyBuffer::transpose(axes)); }
  Buffer broadcast(Shape shape) const { return Buffer(AnyBuffer::broadcast(shape)); }
  Buffer view(Shape shape, Shape strides, std::int64_t offset = 0) const {
    return Buffer(AnyBuffer::view(shape, strides, offset));
  }

  /// Waits for the work that writes this view, and throws its error. In row-major order.
  std::vector<T> read() const {
    // std::vector<bool> packs its elements into bits.
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(size());
    read_bytes(std::as_writable_bytes(std::span(values)));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// Ordered like a submitted command. `values` may be reused when this returns.
  void write(std::span<const T> values) const { write_bytes(std::as_bytes(values)); }
  /// For dense views of shared memory, or in a host step of what it declared. Never waits:
  /// buffer_in_use if a write is pending. A device that cannot share memory copies the view now,
  /// and back when a writable mapping ends.
  Mapping<const T> map() const { return {map_bytes(Access::read), size()}; }
  /// The same, but buffer_in_use if any use is pending.
  Mapping<T> map_mut() const { return {map_bytes(Access::write), size()}; }

  Buffer() = default;

 private:
  friend class Device;
  explicit Buffer(AnyBuffer&& checked) : AnyBuffer(std::move(checked)) {
    if constexpr (detail::kHasParts<T>) describe_elements(detail::parts_of<T>());
  }
};

/// A buffer that a host step or a native command touches, and how.
struct Use {
  AnyBuffer buffer;
  Access access = Access::read;
};

}  // namespace plait
