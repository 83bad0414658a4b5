// Reductions and prefix sums. A negative axis counts from the last. The output of a reduction has
// the shape of `x` without that axis, or with 1 for it; without an axis it is any view of one
// element.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

/// Integers are summed in i32, which wraps, unless `out` is floating. No elements give 0.
PLAIT_API void sum(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void sum(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);
/// `out` is floating. No elements give NaN.
PLAIT_API void mean(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void mean(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);

// These need at least one element. A NaN is chosen before any number, and of equals the first.
PLAIT_API void min(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void min(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);
PLAIT_API void max(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void max(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);
/// `out` holds i32, u32, i64 or u64. Without an axis, elements count in row-major order.
PLAIT_API void argmin(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void argmin(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);
PLAIT_API void argmax(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void argmax(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);

enum class Prefix {
  inclusive,
  exclusive,  ///< Each sum stops short of its own element, so the first is 0.
};

/// Types are as for sum. `out` has the shape of `x`, and may be the very same view.
PLAIT_API void prefix_sum(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out,
                          Prefix prefix = Prefix::inclusive);

}  // namespace plait::ops
