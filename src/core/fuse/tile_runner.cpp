#include "core/fuse/tile_runner.hpp"

#include <algorithm>
#include <cstring>

#include "base/math.hpp"
#include "os/thread_storage.hpp"

namespace plait::detail {
namespace {

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

}  // namespace

void TileRunner::add_stage(std::shared_ptr<const hal::Artifact> artifact, std::size_t block,
                           const Slicing& slicing, std::uint64_t units_of_tile) {
  const bool is_one_piece = slicing.units_at != 0;
  stages_.push_back({std::make_shared<hal::HostKernel>(std::move(artifact)), block,
                     is_one_piece ? divide_up(slicing.units, units_of_tile)
                                  : slicing.units * slicing.pieces_of_unit,
                     is_one_piece ? 1 : units_of_tile * slicing.pieces_of_unit, slicing.units_at,
                     static_cast<std::int64_t>(units_of_tile)});
}

// Rooms are some lines apart, so that their addresses differ in the low bits.
std::size_t TileRunner::add_room(std::uint64_t tile_bytes, std::uint64_t address) {
  const std::size_t room = room_bytes_ + address % 16;
  room_bytes_ += round_up(tile_bytes, sizeof(CacheLine)) + 5 * sizeof(CacheLine);
  return room;
}

void TileRunner::redirect(std::size_t offset, std::size_t room, std::uint64_t tile_bytes) {
  redirections_.push_back({offset, room, tile_bytes});
}

void TileRunner::prepare(const CpuCall& tiles, std::byte* blocks) const {
  const hal::Signature& signature = *tiles.signature;
  std::memcpy(blocks, tiles.arguments + signature.placements[0].offset,
              signature.parameters[0].size);
  for (const Stage& stage : stages_) {
    std::byte* const block = blocks + stage.block;
    if (const std::uint32_t report = stage.kernel->signature().report) {
      std::memcpy(block + report, tiles.arguments + signature.report, sizeof(hal::ReportArgument));
    }
    if (stage.units_at == 0) continue;
    const hal::GridHeader header = {.threads = {static_cast<std::uint32_t>(stage.pieces), 1, 1}};
    std::memcpy(block, &header, sizeof header);
    std::memcpy(block + stage.units_at, &stage.units, sizeof stage.units);
  }
}

void TileRunner::operator()(const CpuCall& tiles) const {
  auto& memory = thread_own<std::vector<CacheLine>>();
  const std::size_t lines =
      divide_up(room_bytes_ + tiles.signature->block_bytes, sizeof(CacheLine));
  if (memory.size() < lines) memory.resize(lines);
  auto* const rooms = reinterpret_cast<std::byte*>(memory.data());
  std::byte* const blocks = rooms + room_bytes_;
  prepare(tiles, blocks);
  for (std::uint64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    for (const auto& [offset, room, tile_bytes] : redirections_) {
      const std::uint64_t address = address_of(rooms + room) - tile * tile_bytes;
      std::memcpy(blocks + offset, &address, sizeof address);
    }
    for (const Stage& stage : stages_) {
      const std::uint64_t first = tile * stage.pieces_of_tile;
      if (first >= stage.pieces) continue;
      stage.kernel->run(blocks + stage.block, first,
                        std::min(first + stage.pieces_of_tile, stage.pieces));
    }
  }
}

}  // namespace plait::detail
