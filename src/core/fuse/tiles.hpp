// On the CPU, dependent launches that cannot be one loop run tile by tile: a thread takes one
// stretch of their views through all of them, while it is in the cache.
#pragma once

#include <span>
#include <vector>

#include "core/fuse/design.hpp"

namespace plait::detail {

/// A command whose piece has a pass, as a stage.
Design design_pass(const Sketch& sketch, const Piece& piece,
                   std::span<const std::uint32_t> command);

class TileChain {
 public:
  TileChain(const Sketch& sketch, std::span<const Piece> pieces)
      : sketch_(sketch), pieces_(pieces) {}

  /// Returns false, and changes nothing, if the launch cannot follow those before it.
  bool add(const Design& design);
  /// Whether there are several stages, and tiles enough for the threads.
  bool pays() const;
  /// Each stage's dispatch must have its artifact by now.
  FusedDispatch dispatch(const std::string& name) const;

 private:
  struct Stage {
    const Design* design;
    std::uint64_t units;  ///< In the smallest tile.
  };

  std::uint64_t tiles(std::uint64_t scale) const;
  std::uint64_t best_scale() const;
  bool stays_in_cache(std::uint32_t space) const;

  const Sketch& sketch_;
  std::span<const Piece> pieces_;
  std::vector<Stage> stages_;
  std::uint64_t tile_bytes_ =
      0;  // The most that the smallest tile has of a view that stages share.
};

}  // namespace plait::detail
