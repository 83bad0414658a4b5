#include "core/list/transfers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kLargestPattern = 64;

void add_side(Recording& list, const BufferView& side, Access access) {
  Draft& draft = list.draft();
  const std::size_t address_at =
      access == Access::read ? offsetof(hal::Transfer, from) : offsetof(hal::Transfer, to);
  const std::size_t operand =
      add_operand(list, draft, make_operand(side.allocation, side.layout, access, address_at));
  check_not_overlapping_itself(draft, operand, side.layout);
}

// A transfer of nothing keeps its index in the list.
Draft& emptied(Draft& draft) {
  draft.op = hal::Op::none;
  return draft;
}

std::span<const std::byte> shortest_pattern(std::span<const std::byte> element) {
  for (const std::size_t size : {1, 2, 4}) {
    if (size < element.size() && element.size() % size == 0 &&
        std::equal(element.begin() + static_cast<std::ptrdiff_t>(size), element.end(),
                   element.begin())) {
      return element.first(size);
    }
  }
  return element;
}

// `layout` says how the elements of `to` are found in `from`.
Draft& draft_staged(Recording& list, std::span<const std::byte> from, Layout layout,
                    const BufferView& to) {
  Draft& draft = list.draft();
  draft.begin(Kind::batch, hal::Op::copy, sizeof(hal::Transfer));
  add_side(list, to, Access::write);
  if (to.layout.count == 0) return emptied(draft);
  const auto [staging, offset] = list.stage(from.size());
  std::memcpy(staging->host + offset, from.data(), from.size());
  layout.first_byte = static_cast<std::int64_t>(offset);
  return draft_copy(list, {*staging, layout}, to);
}

}  // namespace

BufferView::BufferView(const AnyBuffer& buffer)
    : allocation(Internal::allocation(buffer)), layout(Internal::layout(buffer)) {}

schedule::Footprint bytes_in_root(const BufferView& view) {
  schedule::Footprint bytes = cover(view.layout).footprint;
  bytes.begin += view.allocation.origin;
  return bytes;
}

void check_size(const char* what, std::size_t bytes, const BufferView& view) {
  if (bytes == bytes_in(view.layout)) return;
  fail(Errc::invalid_argument, "{}: the host has {} bytes, but the view of {} has {} ({} of {})",
       what, bytes, view.allocation.name(), bytes_in(view.layout), to_string(view.layout.shape),
       element_name(view.layout.dtype, view.layout.element_bytes));
}

Draft& draft_copy(Recording& list, const BufferView& from, const BufferView& to) {
  Draft& draft = list.draft();
  draft.begin(Kind::batch, hal::Op::copy, sizeof(hal::Transfer));
  add_side(list, from, Access::read);
  add_side(list, to, Access::write);
  if (to.layout.count == 0) return emptied(draft);
  draft.store(
      0, make_transfer(from.allocation.address(), from.layout, to.allocation.address(), to.layout));
  check_overlaps(draft);
  return draft;
}

Draft& draft_fill(Recording& list, const BufferView& to, std::span<const std::byte> element) {
  if (element.size() != to.layout.element_bytes) {
    fail(Errc::invalid_argument, "fill: the value has {} bytes, but {} holds {}", element.size(),
         to.allocation.name(), element_name(to.layout.dtype, to.layout.element_bytes));
  }
  const auto pattern = shortest_pattern(element);
  Draft& draft = list.draft();
  draft.begin(Kind::batch, hal::Op::fill, sizeof(hal::Transfer) + pattern.size());
  add_side(list, to, Access::write);
  if (to.layout.count == 0) return emptied(draft);
  if (pattern.size() > kLargestPattern) {
    Layout everywhere = to.layout;
    everywhere.dense = false;
    for (std::size_t axis = 0; axis < everywhere.shape.size(); ++axis) everywhere.strides[axis] = 0;
    return draft_staged(list, element, everywhere, to);
  }
  hal::Transfer transfer = make_transfer(0, to.layout, to.allocation.address(), to.layout);
  transfer.from = 0;
  transfer.from_stride = {};
  transfer.pattern_bytes = static_cast<std::uint32_t>(pattern.size());
  draft.store(0, transfer);
  std::copy(pattern.begin(), pattern.end(), &draft.data[sizeof transfer]);
  return draft;
}

Draft& draft_upload(Recording& list, std::span<const std::byte> from, const BufferView& to) {
  check_size("upload", from.size(), to);
  return draft_staged(list, from, packed(to.layout), to);
}

Draft& draft_claim(Recording& list, const BufferView& view, Access access) {
  Draft& draft = list.draft();
  draft.begin(Kind::claim, hal::Op::none, 0);
  add_side(list, view, access);
  return draft;
}

}  // namespace plait::detail
