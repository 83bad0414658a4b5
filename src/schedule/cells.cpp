#include "schedule/cells.hpp"

#include <algorithm>
#include <tuple>

namespace plait::schedule {
namespace {

// Past these, a rectangle among others of another pitch counts as the range that bounds it.
constexpr std::uint64_t kMostRowsOfOne = 4096;
constexpr std::size_t kMostRowsOfAll = std::size_t{1} << 22;

// Past this many rows for each member, an island of one pitch is left uncut.
constexpr std::size_t kMostRowsOfEach = 16;

struct Member {
  std::uint64_t begin;
  std::uint32_t space, index;  // The second counts the listing's accesses.
  const Footprint* bytes;
};

class Cutter {
 public:
  explicit Cutter(Cells& cells) : cells_(cells) {}

  // An island of one cell, whose members are all the same.
  Cells::Slice add_plain_island() {
    cells_.ranges.push_back({add_island(1), 0, 1});
    return {static_cast<std::uint32_t>(cells_.ranges.size() - 1), 1};
  }

  // `members` are sorted by their beginnings.
  void cut(std::span<const Member> members) {
    const auto same = [&](const Member& member) { return *member.bytes == *members[0].bytes; };
    if (std::all_of(members.begin(), members.end(), same)) {
      const Cells::Slice slice = add_plain_island();
      for (const Member& member : members) cells_.slices[member.index] = slice;
      return;
    }

    std::uint64_t pitch = 0;
    bool one_pitch = true;
    for (const Member& member : members) {
      if (member.bytes->dense()) continue;
      one_pitch &= pitch == 0 || pitch == member.bytes->pitch;
      pitch = member.bytes->pitch;
    }
    ends_.clear();
    for (std::size_t at = 0; at < members.size(); ++at) {
      Cells::Slice& slice = cells_.slices[members[at].index];
      if (at > 0 && *members[at].bytes == *members[at - 1].bytes) {
        slice = cells_.slices[members[at - 1].index];
        continue;
      }
      const std::size_t before = ends_.size() / 2;
      add_rows(members.subspan(at), one_pitch);
      if (one_pitch && ends_.size() / 2 > kMostRowsOfEach * members.size()) {
        return leave_uncut(members);
      }
      slice = {static_cast<std::uint32_t>(cells_.ranges.size() + before),
               static_cast<std::uint32_t>(ends_.size() / 2 - before)};
    }
    number_cells();
  }

 private:
  std::uint32_t add_island(std::size_t size) {
    cells_.island_sizes.push_back(static_cast<std::uint32_t>(size));
    return static_cast<std::uint32_t>(cells_.island_sizes.size() - 1);
  }

  void leave_uncut(std::span<const Member> members) {
    for (const Member& member : members)
      cells_.slices[member.index] = {cells_.uncut_islands, 0, true};
    ++cells_.uncut_islands;
  }

  // Adds the rows of members[0] that matter.
  void add_rows(std::span<const Member> members, bool one_pitch) {
    const Footprint& bytes = *members[0].bytes;
    const auto add_row = [&](std::uint64_t row) {
      ends_.push_back(bytes.begin + row * bytes.pitch);
      ends_.push_back(ends_.back() + bytes.run);
    };
    if (bytes.dense() ||
        (!one_pitch && (bytes.rows > kMostRowsOfOne ||
                        cells_.ranges.size() + ends_.size() / 2 > kMostRowsOfAll))) {
      ends_.push_back(bytes.begin);
      ends_.push_back(bytes.end());
    } else if (!one_pitch) {
      for (std::uint64_t row = 0; row < bytes.rows; ++row) add_row(row);
    } else {
      // Two footprints of one pitch that meet at all do so within a pitch of where the later one
      // begins. So only the rows there are needed, however tall the tiles are.
      std::uint64_t next = 0;
      for (auto other = members.begin(); other != members.end() && other->begin < bytes.end();) {
        const std::uint64_t row = (other->begin - bytes.begin) / bytes.pitch;
        for (next = std::max(next, row); next < std::min(row + 2, bytes.rows); ++next) {
          add_row(next);
        }
        const std::uint64_t next_row = bytes.begin + (row + 1) * bytes.pitch;
        other = std::partition_point(other, members.end(),
                                     [&](const Member& member) { return member.begin < next_row; });
      }
    }
  }

  void number_cells() {
    cuts_ = ends_;
    std::sort(cuts_.begin(), cuts_.end());
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
    const std::uint32_t island = add_island(cuts_.size() - 1);
    const auto cell = [&](std::uint64_t byte) {
      const auto cut = std::lower_bound(cuts_.begin(), cuts_.end(), byte);
      return static_cast<std::uint32_t>(cut - cuts_.begin());
    };
    for (std::size_t at = 0; at < ends_.size(); at += 2) {
      cells_.ranges.push_back({island, cell(ends_[at]), cell(ends_[at + 1])});
    }
  }

  Cells& cells_;
  std::vector<std::uint64_t> ends_, cuts_;
};

}  // namespace

Cells cut_into_cells(const Listing& listing) {
  // Most buffers are only ever used whole, and need no sorting. One that is only read, or only
  // accumulated into, orders nothing and gets no cells. A few commands of a long list skip these
  // tests, since their table has a place for every buffer of the list.
  struct Space {
    const Footprint* first = nullptr;
    bool uniform = true;
    Access access = Access::read;  // Of the first, if the others have it too; else write.
    Cells::Slice slice = {};
  };
  std::size_t count = 0;
  for (const Item& item : listing.items) count += item.access_count;
  std::vector<Space> spaces(listing.spaces <= 4 * count ? listing.spaces : 0);
  for (const Item& item : spaces.empty() ? std::span<const Item>() : listing.items) {
    for (const RangeAccess& accessed : listing.accesses(item)) {
      Space& space = spaces[accessed.space];
      if (space.first == nullptr) space = {&accessed.bytes, true, accessed.access};
      if (space.access != accessed.access) space.access = Access::write;
      space.uniform &= accessed.bytes == *space.first;
    }
  }

  Cells cells;
  Cutter cutter(cells);
  cells.slices.resize(count);
  std::vector<Member> members;
  std::uint32_t index = 0;
  for (const Item& item : listing.items) {
    for (const RangeAccess& accessed : listing.accesses(item)) {
      const std::uint32_t own = index++;
      if (accessed.bytes.empty()) continue;
      if (!spaces.empty() && spaces[accessed.space].access != Access::write) continue;
      if (spaces.empty() || !spaces[accessed.space].uniform) {
        members.push_back({accessed.bytes.begin, accessed.space, own, &accessed.bytes});
        continue;
      }
      Space& space = spaces[accessed.space];
      if (space.slice.count == 0) space.slice = cutter.add_plain_island();
      cells.slices[own] = space.slice;
    }
  }

  std::sort(members.begin(), members.end(), [](const Member& a, const Member& b) {
    return std::tie(a.space, a.begin) < std::tie(b.space, b.begin);
  });
  for (std::size_t first = 0, last = 0; first < members.size(); first = last) {
    std::uint64_t end = members[first].bytes->end();
    for (last = first + 1; last < members.size(); ++last) {
      if (members[last].space != members[first].space || members[last].begin >= end) break;
      end = std::max(end, members[last].bytes->end());
    }
    cutter.cut(std::span(members).subspan(first, last - first));
  }
  return cells;
}

}  // namespace plait::schedule
