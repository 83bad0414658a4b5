// Which bytes a view touches. A Strided says it exactly. A Footprint, which dependencies go by, is
// a rectangle: exact for slices, tiles and column blocks, and a superset of anything else.
#pragma once

#include <array>
#include <cstdint>

#include <plait/parameter.hpp>
#include <plait/shape.hpp>

namespace plait::schedule {

/// `rows` runs of `run` bytes, `pitch` apart. With several rows there are gaps: run < pitch.
struct Footprint {
  std::uint64_t begin = 0, run = 0, pitch = 0, rows = 1;

  std::uint64_t end() const { return begin + (rows - 1) * pitch + run; }
  bool empty() const { return run == 0; }
  bool dense() const { return rows == 1; }
  friend bool operator==(const Footprint&, const Footprint&) = default;
};

/// Exact, except that it says yes for very tall rectangles of different pitches that interleave.
bool overlap(const Footprint& a, const Footprint& b);
/// Whether every byte of `inner` is one of `outer`. May miss it where the pitches differ.
bool contains(const Footprint& outer, const Footprint& inner);

inline constexpr std::array kAccesses = {Access::read, Access::write, Access::accumulate};

constexpr bool conflict(Access a, Access b) { return a != b || a == Access::write; }

/// One run of bytes for each index within `extent`, outermost axis first. No extent is zero.
struct Strided {
  std::int64_t first = 0;  ///< Of the run whose indices are all zero.
  std::uint64_t run = 0;
  std::uint32_t rank = 0;
  std::array<std::int64_t, kMaxRank> extent = {}, stride = {};

  void add_axis(std::int64_t count, std::int64_t step) {
    extent[rank] = count;
    stride[rank++] = step;
  }
  /// The same bytes in the same order, with as few axes as that allows.
  Strided simplified() const;
  friend bool operator==(const Strided&, const Strided&) = default;
};

struct Cover {
  Footprint footprint;
  bool exact = true;
};
Cover cover(const Strided& bytes);

/// These two search, and say yes if that takes too long.
bool overlap(const Strided& a, const Strided& b);
bool overlaps_itself(const Strided& bytes);
/// Exact. It may visit each of `inner`'s runs, which are not empty.
bool contains(const Strided& outer, const Strided& inner);

}  // namespace plait::schedule
