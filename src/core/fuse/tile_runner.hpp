// The C++ kernel that takes each tile through the stages of a chain.
#pragma once

#include <memory>
#include <vector>

#include "core/fuse/fusible.hpp"

namespace plait::detail {

/// Offsets count within its one value, which is the stages' blocks.
class TileRunner {
 public:
  void add_stage(std::shared_ptr<const hal::Artifact> artifact, std::size_t block,
                 const Slicing& slicing, std::uint64_t units_of_tile);
  /// Sets aside memory of each thread's own for one tile of a temporary, which lies at `address`.
  std::size_t add_room(std::uint64_t tile_bytes, std::uint64_t address);
  /// Has the buffer whose address is at `offset` use that room for every tile.
  void redirect(std::size_t offset, std::size_t room, std::uint64_t tile_bytes);

  void operator()(const CpuCall& tiles) const;

 private:
  struct Stage {
    std::shared_ptr<const hal::HostKernel> kernel;
    std::size_t block;
    std::uint64_t pieces, pieces_of_tile;
    std::uint32_t units_at;
    std::int64_t units;
  };
  struct Redirection {
    std::size_t offset, room;
    std::uint64_t tile_bytes;
  };

  void prepare(const CpuCall& tiles, std::byte* blocks) const;

  std::vector<Stage> stages_;
  std::vector<Redirection> redirections_;
  std::size_t room_bytes_ = 0;
};

}  // namespace plait::detail
