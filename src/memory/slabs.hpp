#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include <plait/hal/batch.hpp>

namespace plait::memory {

/// Cuts small blocks out of large allocations, by best fit. Not thread-safe.
class Slabs {
 public:
  static constexpr std::size_t kBytes = std::size_t{2} << 20;
  static constexpr std::size_t kLargestPiece = kBytes / 4;

  struct Piece {
    hal::Memory* memory;
    std::uint64_t offset;
  };

  void add(std::unique_ptr<hal::Memory> slab);
  std::optional<Piece> take(std::size_t bytes);
  /// Returns the slab if nothing of it is in use any more.
  std::unique_ptr<hal::Memory> give_back(Piece piece, std::size_t bytes);

 private:
  using Place = std::pair<hal::Memory*, std::uint64_t>;
  using Gaps = std::map<Place, std::size_t>;

  void add_gap(Place place, std::size_t bytes);
  void remove_gap(Gaps::iterator gap);

  std::map<hal::Memory*, std::unique_ptr<hal::Memory>> slabs_;
  Gaps gaps_;
  std::set<std::pair<std::size_t, Place>> gaps_by_size_;
};

}  // namespace plait::memory
