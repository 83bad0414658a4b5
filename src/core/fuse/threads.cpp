#include "core/fuse/threads.hpp"

#include <algorithm>
#include <bit>

#include "base/math.hpp"

namespace plait::detail {
namespace {

using shader::Recipe;
using shader::Word;

constexpr std::size_t kMostWidened = 1024;  // In instructions.
constexpr Word kGroupThreads = 256, kWaveThreads = 32, kWidestAccess = 16;
constexpr Word kMostSpreadElements = 8, kMostGatheredElements = 4, kTileThreads = 8;

bool is_own(const Recipe::View& view) { return !view.fields.empty() && view.in_memory(); }

Word bytes_of(const Recipe::View& view) { return shader::word(view.parameter.size); }

// The axis of the grid along which some view lies in memory, if that is not x, and else zero.
std::size_t crossing_axis(const Recipe& recipe) {
  for (const Recipe::View& view : recipe.views) {
    for (std::size_t axis = 1; axis < 3 && is_own(view); ++axis) {
      const std::int64_t step = std::abs(view.strides[axis]);
      if (step != 0 && step < std::abs(view.strides[0])) return axis;
    }
  }
  return 0;
}

// Whether `width` neighbours are moved by wide accesses wherever that matters. What is broadcast
// comes from a cache. WGSL has only words, and needs neighbours to store whole ones.
bool moves_neighbours_together(const Sketch& sketch, const Recipe& recipe, Word width) {
  const bool has_only_words = hal::has_only_words(sketch.target.format);
  const auto& extents = recipe.chains.back().extents;
  return std::ranges::all_of(recipe.views, [&](const Recipe::View& view) {
    bool is_broadcast = std::ranges::count(view.axes, 0, &Recipe::Axis::stride) != 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      is_broadcast |= extents[axis] > 1 && view.strides[axis] == 0;
    }
    if (!is_own(view) || is_broadcast || (has_only_words && !view.stored)) return true;
    const Word wanted =
        std::min(std::bit_floor(bytes_of(view)) * width, has_only_words ? 4 : kWidestAccess);
    return view.strides[0] == bytes_of(view) && view.has_whole_rows(width) &&
           view.alignment_of(width) >= wanted;
  });
}

// A thread takes as many elements as make one wide access. They are neighbours if they can be moved
// together. Narrow accesses are quick only if neighbouring threads are neighbours in memory too, so
// then a thread's elements are `spread` apart.
void choose_width(const Sketch& sketch, std::size_t size, Word spread, Recipe& recipe) {
  Word width = 1, widest_stored = 1;
  bool indexes = false;
  for (const Recipe::View& view : recipe.views) {
    indexes |= view.fields.empty();
    if (!is_own(view) || view.strides[0] == 0) continue;
    width = std::max(width, std::bit_floor(kWidestAccess / bytes_of(view)));
    if (view.stored && bytes_of(view) <= 8) widest_stored = std::max(widest_stored, bytes_of(view));
  }
  while (width > 1 && size * width > kMostWidened) width /= 2;
  Word together = std::min(width, std::bit_floor(kWidestAccess / widest_stored));
  if (together >= 4 && !moves_neighbours_together(sketch, recipe, together)) together /= 2;
  const bool is_spread = indexes || !moves_neighbours_together(sketch, recipe, together);
  width = !is_spread ? together
                     : std::min(width, indexes ? kMostGatheredElements : kMostSpreadElements);
  const Word gap = is_spread ? spread : 1;

  // A row's last threads may take fewer elements, one by one. In a short row they would be many.
  const Word row = recipe.chains.back().extents[0];
  const bool has_room = recipe.value_bytes + 8 <= kMaxValueBytes;
  while (width > 1 && row % (width * gap) != 0 && (!has_room || row < 4 * width * spread))
    width /= 2;
  recipe.width = width;
  recipe.gap = width > 1 ? gap : 1;
  if (row % (width * recipe.gap) == 0) return;
  recipe.row_length_at = recipe.value_bytes;
  recipe.value_bytes += 8;
}

}  // namespace

std::array<std::uint32_t, 3> lay_out_threads(const Sketch& sketch, const Group& group,
                                             std::size_t size, Recipe& recipe) {
  std::array<std::uint32_t, 3> threads = recipe.chains.back().extents;
  if (const Piece* leader = group.leader()) {
    recipe.group_size = leader->code->body.form.signature.group_size;
    return threads;
  }
  const bool on_gpu = sketch.target.format != hal::Format::host;
  const Word room = std::min(kGroupThreads, sketch.most_group_threads);
  // Where a view lies across the others, a group is a tile that has whole memory sectors of both.
  const std::size_t across = on_gpu ? crossing_axis(recipe) : 0;
  const Word tall = across != 0 ? std::min(room / kTileThreads, std::bit_ceil(threads[across])) : 1;
  if (on_gpu && group.threads() >= kWidenedThreads && !group.loops()) {
    choose_width(sketch, size, std::min(kWaveThreads, room / tall), recipe);
  }
  threads[0] = shader::word(divide_up(threads[0], recipe.width * recipe.gap)) * recipe.gap;
  // Other groups are flat. In a stencil, rows share their loads.
  const bool shares_rows = across == 0 && recipe.gap > 1 && threads[1] >= room / kWaveThreads;
  recipe.group_size[0] =
      std::min(shares_rows ? kWaveThreads : room / tall, std::bit_ceil(threads[0]));
  const std::size_t second = std::max<std::size_t>(across, 1);
  recipe.group_size[second] =
      std::min(across != 0 ? tall : room / recipe.group_size[0], std::bit_ceil(threads[second]));
  return threads;
}

Slicing slicing_of(const Recipe& recipe) {
  const std::array<Word, 3>& extents = recipe.chains.back().extents;
  const std::size_t slowest = extents[2] > 1 ? 2 : extents[1] > 1 ? 1 : 0;
  Slicing slicing = {divide_up(extents[slowest], recipe.group_size[slowest])};
  for (std::size_t axis = 0; axis < slowest; ++axis) {
    slicing.pieces_of_unit *= divide_up(extents[axis], recipe.group_size[axis]);
  }
  for (std::size_t buffer = 0; const Recipe::View& view : recipe.views) {
    if (!view.in_memory()) continue;
    auto span = static_cast<std::int64_t>(view.parameter.size);
    for (std::size_t axis = 0; axis < slowest; ++axis) {
      span += view.strides[axis] * (extents[axis] - std::int64_t{1});
    }
    const std::int64_t stride = view.strides[slowest];
    const bool rises =
        !view.fields.empty() && std::ranges::min(view.strides) >= 0 && span <= stride;
    slicing.steps[buffer++] =
        rises ? static_cast<std::uint64_t>(stride) * recipe.group_size[slowest] : 0;
  }
  return slicing;
}

}  // namespace plait::detail
