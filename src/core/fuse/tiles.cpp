#include "core/fuse/tiles.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/math.hpp"
#include "core/fuse/tile_runner.hpp"
#include "os/threads.hpp"
#include "shader/checked.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostStages = 32;
// Of one view.
constexpr std::uint64_t kLeastTileBytes = 4 << 10, kBestTileBytes = 32 << 10,
                        kMostTileBytes = 1 << 20;

}  // namespace

Design design_pass(const Sketch& sketch, const Piece& piece,
                   std::span<const std::uint32_t> command) {
  const hal::Signature& signature = piece.pass->signature;
  const schedule::Item& item = sketch.items[command[0]];
  Design design = {.commands = command, .slicing = piece.slicing};
  design.dispatch.artifact = piece.pass;
  design.dispatch.threads = piece.grid;
  for (std::uint32_t operand = 0; operand < item.access_count; ++operand) {
    design.dispatch.buffers.push_back(
        {command[0], operand, 0, sketch.accesses[item.first_access + operand]});
  }
  const std::uint32_t values = signature.placements[item.access_count].offset;
  design.dispatch.values = {{command[0], values, 0, signature.block_bytes - values}};
  return design;
}

// Wherever it depends on a stage, tile t of both must be the same stretch of bytes.
bool TileChain::add(const Design& design) {
  if (design.slicing.units == 0 || stages_.size() == kMostStages) return false;
  std::uint64_t scale = 1, units = stages_.empty() ? 1 : 0, bytes = 0;
  for (const Stage& stage : stages_) {
    const FusedDispatch& earlier = stage.design->dispatch;
    for (std::size_t theirs = 0; theirs < earlier.buffers.size(); ++theirs) {
      for (std::size_t own = 0; own < design.dispatch.buffers.size(); ++own) {
        if (!conflict(earlier.buffers[theirs].access, design.dispatch.buffers[own].access))
          continue;
        const std::uint64_t tile = stage.units * stage.design->slicing.steps[theirs];
        const std::uint64_t step = design.slicing.steps[own];
        if (tile == 0 || step == 0 || std::max(tile, step) > kMostTileBytes ||
            earlier.address_of(sketch_, theirs) != design.dispatch.address_of(sketch_, own)) {
          return false;
        }
        if (units == 0) {
          scale = step / std::gcd(tile, step);
          units = tile * scale / step;
        }
        if (units * step != tile * scale) return false;
        bytes = std::max(bytes, units * step);
      }
    }
  }
  bytes = std::max(bytes, tile_bytes_ * scale);
  if (units == 0 || bytes > kMostTileBytes) return false;
  tile_bytes_ = bytes;
  for (Stage& stage : stages_) stage.units *= scale;
  stages_.push_back({&design, units});
  return true;
}

std::uint64_t TileChain::tiles(std::uint64_t scale) const {
  std::uint64_t most = 0;
  for (const Stage& stage : stages_) {
    most = std::max(most, divide_up(stage.design->slicing.units, stage.units * scale));
  }
  return most;
}

std::uint64_t TileChain::best_scale() const {
  return std::clamp(tiles(1) / (2 * processor_count()), divide_up(kLeastTileBytes, tile_bytes_),
                    divide_up(kBestTileBytes, tile_bytes_));
}

// A pass has chosen its pieces by their cost, and nothing is known of the cost of a loop.
bool TileChain::pays() const {
  if (stages_.size() < 2) return false;
  std::uint64_t wanted = 0;
  for (const Stage& stage : stages_) {
    const Design& design = *stage.design;
    const auto loops = [&](std::uint32_t command) { return pieces_[command].code->body.loops; };
    if (!design.recipe || std::ranges::any_of(design.commands, loops)) {
      wanted = std::max<std::uint64_t>(wanted, design.dispatch.threads[0]);
    }
  }
  return tiles(best_scale()) >=
         std::max<std::uint64_t>(std::min<std::uint64_t>(wanted, processor_count()), 2);
}

// Whether the space holds only temporaries that begin and end in the chain, in tiles that are
// alike. In a loop, the next turn might read them.
bool TileChain::stays_in_cache(std::uint32_t space) const {
  if (sketch_.commands[stages_[0].design->commands[0]].in_loop) return false;
  std::map<std::uint32_t, std::uint32_t> uses;  // By temporary.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> tile;
  for (const auto& [design, units] : stages_) {
    for (std::size_t index = 0; index < design->dispatch.buffers.size(); ++index) {
      const schedule::RangeAccess& access = design->dispatch.buffers[index].access;
      if (access.space != space || access.bytes.empty()) continue;
      const std::uint64_t step = design->slicing.steps[index];
      const auto own = std::pair(design->dispatch.address_of(sketch_, index), units * step);
      if (step == 0 || own.second > kMostTileBytes || own != tile.value_or(own)) return false;
      tile = own;
    }
    for (const std::uint32_t command : design->commands) {
      const schedule::Item& item = sketch_.items[command];
      for (std::uint32_t at = item.first_access; at < item.first_access + item.access_count; ++at) {
        if (sketch_.accesses[at].space == space) ++uses[sketch_.uses[at].temporary];
      }
    }
  }
  return std::ranges::all_of(uses, [&](const auto& entry) {
    return entry.first != 0 && entry.second == sketch_.lifetimes[entry.first].uses;
  });
}

FusedDispatch TileChain::dispatch(const std::string& name) const {
  const std::uint64_t scale = best_scale();
  FusedDispatch whole = {.threads = {static_cast<std::uint32_t>(tiles(scale)), 1, 1}};
  TileRunner runner;
  std::map<std::uint32_t, std::optional<std::size_t>> rooms;  // By space.
  std::size_t bytes = 0;
  bool reports = false;
  for (const auto& [design, units] : stages_) {
    const FusedDispatch& stage = whole.stages.emplace_back(design->dispatch);
    const hal::Signature& signature = stage.artifact->signature;
    runner.add_stage(stage.artifact, bytes, design->slicing, units * scale);
    for (std::size_t index = 0; index < stage.buffers.size(); ++index) {
      const schedule::RangeAccess& access = stage.buffers[index].access;
      if (access.bytes.empty()) continue;
      const std::uint64_t tile = units * scale * design->slicing.steps[index];
      const auto [room, is_new] = rooms.try_emplace(access.space);
      if (is_new && stays_in_cache(access.space)) {
        room->second = runner.add_room(tile, stage.address_of(sketch_, index));
      }
      if (room->second)
        runner.redirect(bytes + signature.placements[index].offset, *room->second, tile);
    }
    bytes += signature.block_bytes;
    reports |= signature.report != 0;
  }
  hal::Artifact artifact = {
      .target = sketch_.target,
      .name = name,
      .signature = {.parameters = {{"stages", std::nullopt, DType::opaque, bytes}}},
      .generated = false,
      .callable = std::move(runner)};
  hal::lay_out(artifact.signature);
  if (reports) shader::add_report(artifact.signature);
  whole.artifact = std::make_shared<hal::Artifact>(std::move(artifact));
  return whole;
}

}  // namespace plait::detail
