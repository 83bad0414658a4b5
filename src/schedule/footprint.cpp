#include "schedule/footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace plait::schedule {
namespace {

constexpr std::uint64_t kMostRowsCompared = 1 << 16;

// Whether the bytes [begin, end) hold one of `shape`.
bool meets(const Footprint& shape, std::uint64_t begin, std::uint64_t end) {
  if (end <= shape.begin || begin >= shape.end()) return false;
  if (shape.dense() || begin <= shape.begin) return true;
  const std::uint64_t into_row = (begin - shape.begin) % shape.pitch;
  return into_row < shape.run || end - begin > shape.pitch - into_row;
}

// The same set of bytes, with positive strides that fall from the first axis to the last.
Strided sorted(const Strided& bytes) {
  std::array<std::pair<std::int64_t, std::int64_t>, kMaxRank> axes = {};
  Strided result = {bytes.first, bytes.run};
  for (std::uint32_t axis = 0; axis < bytes.rank; ++axis) {
    axes[axis] = {std::abs(bytes.stride[axis]), bytes.extent[axis]};
    result.first += std::min<std::int64_t>(bytes.stride[axis], 0) * (bytes.extent[axis] - 1);
  }
  std::sort(axes.rbegin(), axes.rend());
  for (const auto& [stride, extent] : axes) {
    if (extent > 1) result.add_axis(extent, stride);
  }
  return result;
}

// Can multiples of some steps, each at most so many, add up to a target? This is a bounded
// knapsack, but the strides of real views nest, which leaves one or two choices for each.
class SumSearch {
 public:
  void allow(std::int64_t step, std::int64_t most) {
    if (step == 0 || most == 0) return;
    for (Term& term : terms_) {
      if (term.step != step) continue;
      term.most += most;
      return;
    }
    terms_.push_back({step, most});
  }

  bool reaches(std::int64_t target) {
    std::sort(terms_.begin(), terms_.end(), [](auto& a, auto& b) { return a.step < b.step; });
    for (std::size_t at = 1; at < terms_.size(); ++at) {
      const Term& smaller = terms_[at - 1];
      terms_[at].reach_below = smaller.reach_below + smaller.step * smaller.most;
      terms_[at].divisor_below = std::gcd(smaller.divisor_below, smaller.step);
    }
    return target >= 0 && search(terms_.size(), target);
  }

 private:
  struct Term {
    std::int64_t step, most, reach_below = 0, divisor_below = 0;
  };

  bool search(std::size_t count, std::int64_t target) {
    if (count == 0) return target == 0;
    const Term& term = terms_[count - 1];
    if (target % std::gcd(term.divisor_below, term.step) != 0) return false;
    for (std::int64_t times = std::min(term.most, target / term.step); times >= 0; --times) {
      const std::int64_t rest = target - times * term.step;
      if (rest > term.reach_below) break;
      if (--budget_ < 0 || search(count - 1, rest)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int budget_ = 1 << 20;
};

}  // namespace

bool overlap(const Footprint& a, const Footprint& b) {
  if (a.empty() || b.empty() || a.end() <= b.begin || b.end() <= a.begin) return false;
  if (a.dense()) return meets(b, a.begin, a.end());
  if (b.dense()) return meets(a, b.begin, b.end());
  // Both patterns repeat, so if they meet at all they do within one common period.
  const Footprint& later = a.begin >= b.begin ? a : b;
  const Footprint& earlier = a.begin >= b.begin ? b : a;
  const std::uint64_t rows = std::min(later.rows, earlier.pitch / std::gcd(a.pitch, b.pitch));
  for (std::uint64_t row = 0; row < rows; ++row) {
    const std::uint64_t begin = later.begin + row * later.pitch;
    if (begin >= earlier.end()) break;
    if (row == kMostRowsCompared || meets(earlier, begin, begin + later.run)) return true;
  }
  return false;
}

bool contains(const Footprint& outer, const Footprint& inner) {
  if (inner.begin < outer.begin || inner.end() > outer.end()) return false;
  if (outer.dense()) return true;
  return inner.pitch % outer.pitch == 0 &&
         (inner.begin - outer.begin) % outer.pitch + inner.run <= outer.run;
}

Strided Strided::simplified() const {
  Strided result = {first, run};
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    if (extent[axis] == 1) continue;
    if (result.rank > 0 && result.stride[result.rank - 1] == stride[axis] * extent[axis]) {
      result.extent[result.rank - 1] *= extent[axis];
      result.stride[result.rank - 1] = stride[axis];
    } else {
      result.add_axis(extent[axis], stride[axis]);
    }
  }
  if (result.rank > 0 && result.stride[result.rank - 1] == static_cast<std::int64_t>(run)) {
    --result.rank;
    result.run *= result.extent[result.rank];
    result.extent[result.rank] = result.stride[result.rank] = 0;
  }
  return result;
}

Cover cover(const Strided& bytes) {
  Strided rest = sorted(bytes).simplified();
  const auto reach = [&](std::uint32_t axis) -> std::uint64_t {
    return rest.stride[axis] * (rest.extent[axis] - 1);
  };
  while (rest.rank > 0 && static_cast<std::uint64_t>(rest.stride[rest.rank - 1]) <= rest.run) {
    rest.run += reach(--rest.rank);
  }
  const auto begin = static_cast<std::uint64_t>(rest.first);
  if (rest.rank == 0) return {{begin, rest.run}};

  // Every choice of one axis for the rows gives a superset: inner axes widen the run, and outer
  // ones, if they are in step with it, add rows. The smallest is the best.
  std::uint64_t span = rest.run;
  for (std::uint32_t axis = 0; axis < rest.rank; ++axis) span += reach(axis);
  Footprint best = {begin, span};
  std::uint64_t run = rest.run;
  for (std::uint32_t axis = rest.rank; axis-- > 0; run += reach(axis)) {
    const auto pitch = static_cast<std::uint64_t>(rest.stride[axis]);
    const bool in_step = std::all_of(rest.stride.begin(), rest.stride.begin() + axis,
                                     [&](std::uint64_t stride) { return stride % pitch == 0; });
    const std::uint64_t rows = (span - run) / pitch + 1;
    if (in_step && run < pitch && rows * run < best.rows * best.run) {
      best = {begin, run, pitch, rows};
    }
  }
  return {best, rest.rank == 1};
}

bool overlap(const Strided& a, const Strided& b) {
  if (a.run == 0 || b.run == 0) return false;
  // Counting up from a's first byte and down from b's last, the two meet where the counts add up.
  SumSearch search;
  const Strided up = sorted(a);
  const Strided down = sorted(b);
  std::int64_t distance = down.first + static_cast<std::int64_t>(down.run) - 1 - up.first;
  search.allow(1, static_cast<std::int64_t>(up.run + down.run) - 2);
  for (std::uint32_t axis = 0; axis < up.rank; ++axis) {
    search.allow(up.stride[axis], up.extent[axis] - 1);
  }
  for (std::uint32_t axis = 0; axis < down.rank; ++axis) {
    search.allow(down.stride[axis], down.extent[axis] - 1);
    distance += down.stride[axis] * (down.extent[axis] - 1);
  }
  return search.reaches(distance);
}

bool contains(const Strided& outer, const Strided& inner) {
  const Cover around = cover(outer);
  const Footprint own = cover(inner).footprint;
  if (own.begin < around.footprint.begin || own.end() > around.footprint.end()) return false;
  if (around.exact && contains(around.footprint, own)) return true;
  if (inner.rank == 0) {
    for (std::uint64_t byte = 0; !around.exact && byte < inner.run; ++byte) {
      if (!overlap(outer, Strided{inner.first + static_cast<std::int64_t>(byte), 1})) return false;
    }
    return !around.exact;
  }
  Strided part = inner;
  --part.rank;
  for (std::int64_t index = 0; index < inner.extent[part.rank]; ++index) {
    if (!contains(outer, part)) return false;
    part.first += inner.stride[part.rank];
  }
  return true;
}

bool overlaps_itself(const Strided& bytes) {
  // Grow the view an axis at a time: does what there is so far meet its own copies?
  const Strided all = sorted(bytes);
  Strided inner = {0, all.run};
  auto span = static_cast<std::int64_t>(all.run);
  for (std::uint32_t axis = all.rank; axis-- > 0;) {
    if (all.stride[axis] < span) {
      Strided copies = inner;
      copies.first = all.stride[axis];
      copies.add_axis(all.extent[axis] - 1, all.stride[axis]);
      if (overlap(inner, copies)) return true;
    }
    inner.add_axis(all.extent[axis], all.stride[axis]);
    span += all.stride[axis] * (all.extent[axis] - 1);
  }
  return false;
}

}  // namespace plait::schedule
