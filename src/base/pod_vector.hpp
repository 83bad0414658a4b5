#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace plait {

/// A vector of plain data for the recording path. Growing it initialises nothing and, while there
/// is room, is one comparison; elements are then written in place.
template <class T>
class PodVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  PodVector() = default;
  PodVector(const PodVector& other) { *this = other; }
  PodVector& operator=(const PodVector& other) {
    if (this == &other) return *this;
    clear();
    std::copy(other.begin(), other.end(), grow(other.size_));
    return *this;
  }

  /// Returns the first of the new elements.
  T* grow(std::size_t count) {
    make_room(count);
    return grow_into_room(count);
  }
  /// The same, for elements that make_room has made room for.
  T* grow_into_room(std::size_t count) {
    size_ += count;
    return end() - count;
  }
  /// After this, growing by `count` does not throw.
  void make_room(std::size_t count) {
    if (size_ + count > capacity_) reallocate(size_ + count);
  }
  void push_back(const T& value) { *grow(1) = value; }
  void shrink(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }

 private:
  [[gnu::noinline]] void reallocate(std::size_t least) {
    const std::size_t capacity = std::max(least, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<T[]>(capacity);
    std::copy(begin(), end(), larger.get());
    items_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<T[]> items_;
  std::size_t size_ = 0, capacity_ = 0;
};

}  // namespace plait
