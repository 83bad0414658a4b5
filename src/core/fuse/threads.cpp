#include "core/fuse/threads.hpp"

#include <algorithm>
#include <bit>

#include "base/math.hpp"

namespace plait::detail {
namespace {

using shader::Recipe;
using shader::Word;

constexpr std::size_t kMostWidened = 1024;  // In instructions.
constexpr Word kGroupThreads = 256, kWaveThreads = 32, kWidestAccess = 16, kMostElements = 8;

// A thread takes as many neighbours as make one wide access. But bodies that index a buffer
// themselves keep their narrow accesses, which are quick only if neighbouring threads are
// neighbours in memory too. Their elements are a wave apart.
void choose_width(std::size_t size, Recipe& recipe) {
  const bool indexes = std::ranges::any_of(
      recipe.views, [](const Recipe::View& view) { return view.fields.empty(); });
  Word width = 1;
  for (const Recipe::View& view : recipe.views) {
    const auto bytes = shader::word(view.parameter.size);
    if (view.fields.empty() || !view.in_memory() || view.strides[0] != bytes) continue;
    width = std::max(width, std::bit_floor(std::min(kWidestAccess / bytes, kMostElements)));
  }
  if (indexes) width = std::min(width, kMostElements / 2);
  const Word gap = indexes ? kWaveThreads : 1, row = recipe.chains.back().extents[0];
  while (width > 1 && (row % (width * gap) != 0 || size * width > kMostWidened)) width /= 2;
  recipe.width = width;
  recipe.gap = width > 1 ? gap : 1;
}

}  // namespace

std::array<std::uint32_t, 3> lay_out_threads(const Sketch& sketch, const Group& group,
                                             std::size_t size, Recipe& recipe) {
  std::array<std::uint32_t, 3> threads = recipe.chains.back().extents;
  if (const Piece* leader = group.leader()) {
    recipe.group_size = leader->code->body.form.signature.group_size;
    return threads;
  }
  if (sketch.target.format != hal::Format::host && group.threads() >= kWidenedThreads &&
      !group.loops()) {
    choose_width(size, recipe);
  }
  threads[0] /= recipe.width;
  // Groups are flat, since devices allow few threads along z. In a stencil, rows share their loads.
  const Word room = std::min(kGroupThreads, sketch.most_group_threads);
  const Word widest = recipe.gap > 1 && threads[1] >= room / kWaveThreads ? kWaveThreads : room;
  recipe.group_size[0] = std::min({room, widest, std::bit_ceil(threads[0])});
  recipe.group_size[1] = std::min(room / recipe.group_size[0], std::bit_ceil(threads[1]));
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
