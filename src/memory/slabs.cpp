#include "memory/slabs.hpp"

namespace plait::memory {

void Slabs::add(std::unique_ptr<hal::Memory> slab) {
  hal::Memory* memory = slab.get();
  slabs_[memory] = std::move(slab);
  add_gap({memory, 0}, kBytes);
}

std::optional<Slabs::Piece> Slabs::take(std::size_t bytes) {
  const auto best = gaps_by_size_.lower_bound({bytes, {}});
  if (best == gaps_by_size_.end()) return std::nullopt;
  const auto [size, place] = *best;
  remove_gap(gaps_.find(place));
  if (size > bytes) add_gap({place.first, place.second + bytes}, size - bytes);
  return Piece{place.first, place.second};
}

std::unique_ptr<hal::Memory> Slabs::give_back(Piece piece, std::size_t bytes) {
  Place place = {piece.memory, piece.offset};
  if (const auto next = gaps_.find({piece.memory, piece.offset + bytes}); next != gaps_.end()) {
    bytes += next->second;
    remove_gap(next);
  }
  if (auto before = gaps_.lower_bound(place); before != gaps_.begin()) {
    --before;
    if (Place(before->first.first, before->first.second + before->second) == place) {
      place = before->first;
      bytes += before->second;
      remove_gap(before);
    }
  }
  if (bytes == kBytes) return std::move(slabs_.extract(piece.memory).mapped());
  add_gap(place, bytes);
  return nullptr;
}

void Slabs::add_gap(Place place, std::size_t bytes) {
  gaps_[place] = bytes;
  gaps_by_size_.insert({bytes, place});
}

void Slabs::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace plait::memory
