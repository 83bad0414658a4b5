// Choosing elements along an axis, which counts from the last if it is negative. The elements are
// of any numeric type, and are copied bit for bit. Indices are i32, u32, i64 or u64.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

// A negative index counts from the end. One that is out of range fails the list with out_of_bounds.

/// NumPy's take: `out` has the shape of `x`, with that of `indices` in place of the axis.
PLAIT_API void gather(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
                      const AnyBuffer& out);
/// NumPy's take_along_axis: `out` differs from `x` only in that axis's extent, and `indices`
/// broadcasts to it.
PLAIT_API void gather_along(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
                            const AnyBuffer& out);

enum class Order { largest, smallest };

/// The k best, sorted, where k is the extent of `values` and `indices` along the axis; with k at
/// its most this is a stable sort. NaN counts as the largest, and of equals the first comes first.
PLAIT_API void top_k(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& values,
                     const AnyBuffer& indices, Order order = Order::largest);

}  // namespace plait::ops
