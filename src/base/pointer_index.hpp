#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/math.hpp"

namespace plait {

/// A hash table from pointers to numbers that keeps its memory, and empties in constant time.
class PointerIndex {
 public:
  static constexpr std::uint32_t kMissing = 0xffffffff;

  std::uint32_t find(const void* key) const {
    const Cell& cell = cells_[position(key)];
    return cell.epoch == epoch_ ? cell.value : kMissing;
  }

  /// `key` must be missing.
  void insert(const void* key, std::uint32_t value) {
    if (++size_ * 2 > cells_.size()) grow();
    cells_[position(key)] = {key, value, epoch_};
  }

  void clear() {
    size_ = 0;
    if (++epoch_ == 0) *this = {};
  }

 private:
  struct Cell {
    const void* key = nullptr;
    std::uint32_t value = 0, epoch = 0;
  };

  std::size_t position(const void* key) const {
    std::size_t at = (address_of(key) * 0x9e3779b97f4a7c15 >> 32) & mask_;
    while (cells_[at].epoch == epoch_ && cells_[at].key != key) at = (at + 1) & mask_;
    return at;
  }

  void grow() {
    std::vector<Cell> old(cells_.size() * 2);
    old.swap(cells_);
    mask_ = cells_.size() - 1;
    for (const Cell& cell : old) {
      if (cell.epoch == epoch_) cells_[position(cell.key)] = cell;
    }
  }

  std::vector<Cell> cells_ = std::vector<Cell>(16);
  std::size_t size_ = 0, mask_ = 15;
  std::uint32_t epoch_ = 1;
};

}  // namespace plait
