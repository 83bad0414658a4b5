#include "core/buffer/mapped_copy.hpp"

#include <algorithm>
#include <utility>

#include "base/math.hpp"
#include "core/buffer/staging.hpp"
#include "core/common/layout.hpp"
#include "core/state/allocation.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kAlignment = 256;  // The copy is aligned as the original is.

std::uint64_t first_byte_in_root(const BufferView& view) {
  return view.allocation.origin + view.layout.first_byte;
}

}  // namespace

MappedCopy::MappedCopy(std::uint64_t begin, std::uint64_t end)
    : begin_(begin),
      storage_(std::make_unique_for_overwrite<std::byte[]>(end - begin + kAlignment)),
      first_(storage_.get() + (begin - address_of(storage_.get())) % kAlignment) {}

std::byte* MappedCopy::map(const AnyBuffer& view, Access access) {
  const BufferView side = view;
  const std::uint64_t begin = first_byte_in_root(side);
  const std::uint64_t end = begin + bytes_in(side.layout);
  for (std::uint64_t next = begin; next < end;) {
    const auto after = fetched_.upper_bound(next);
    if (after != fetched_.begin() && std::prev(after)->second > next) {
      next = std::prev(after)->second;
      continue;
    }
    const std::uint64_t stop = after != fetched_.end() ? std::min(end, after->first) : end;
    const Layout gap = byte_layout(stop - next, next - side.allocation.origin);
    move_out({side.allocation, gap}, {at(next), at(stop)});
    fetched_[next] = stop;
  }
  if (access != Access::read) written_.push_back(view);
  return at(begin);
}

void MappedCopy::write_back() {
  for (const AnyBuffer& view : std::exchange(written_, {})) {
    move_in({at(first_byte_in_root(view)), view.size_bytes()}, view);
  }
}

}  // namespace plait::detail
