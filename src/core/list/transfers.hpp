// Checks copies and fills, and turns them into runs of bytes.
#pragma once

#include <cstddef>
#include <span>

#include "core/list/draft.hpp"
#include "core/list/recording.hpp"

namespace plait::detail {

/// A view of an allocation that, unlike an AnyBuffer, is borrowed and counts as no user.
struct BufferView {
  BufferView(const AnyBuffer& buffer);  // NOLINT(google-explicit-constructor)
  BufferView(Allocation& of, const Layout& where) : allocation(of), layout(where) {}

  Allocation& allocation;
  const Layout& layout;
};

/// Its footprint within the root of its allocation.
schedule::Footprint bytes_in_root(const BufferView& view);

// Each of these leaves the command in list.draft().

/// The two have one shape and element size.
Draft& draft_copy(Recording& list, const BufferView& from, const BufferView& to);
Draft& draft_fill(Recording& list, const BufferView& to, std::span<const std::byte> element);
Draft& draft_upload(Recording& list, std::span<const std::byte> from, const BufferView& to);
/// For an access that the calling thread makes itself; see Kind::claim.
Draft& draft_claim(Recording& list, const BufferView& view, Access access);

/// Throws unless `bytes` is what the view holds.
void check_size(const char* what, std::size_t bytes, const BufferView& view);

}  // namespace plait::detail
