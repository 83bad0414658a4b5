// Choosing, moving and ordering elements along an axis, which counts from the last if it is
// negative. Elements are copied bit for bit, and may be structs where they are neither compared nor
// added.
//
// Indices and counts are i32, u32, i64 or u64. A negative index counts from the end. One that is
// out of range fails the list with out_of_bounds.
//
// No output may overlap an input. Sorting long rows takes about 16 bytes of temporaries for each
// element, or 32 on the CPU for keys of 64 bits. A scatter of more than 16 indices takes 4 bytes
// for each place that they can name.
//
// A GPU sums floats as a tree in f32, or in f64 if a view has that type. The CPU sums them one
// after another in f64, but may add up to 8 terms of f32 in place.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

/// NumPy's take: `out` has the shape of `x`, with that of `indices` in place of the axis.
PLAIT_API void gather(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
                      const AnyBuffer& out);
/// NumPy's take_along_axis: `out` differs from `x` only in that axis's extent, and `indices`
/// broadcasts to it.
PLAIT_API void gather_along(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
                            const AnyBuffer& out);

// The reverse of those two: `values` broadcasts to what a gather from `out` would give. Of the
// values for one place the last stays, and a place without any keeps what it held.
PLAIT_API void scatter(Commands& list, const AnyBuffer& values, int axis, const AnyBuffer& indices,
                       const AnyBuffer& out);
PLAIT_API void scatter_along(Commands& list, const AnyBuffer& values, int axis,
                             const AnyBuffer& indices, const AnyBuffer& out);

// The same, but every value is added to its place. Floats go into any floating type, and integers
// and bools into any integer, which wraps.
PLAIT_API void scatter_add(Commands& list, const AnyBuffer& values, int axis,
                           const AnyBuffer& indices, const AnyBuffer& out);
PLAIT_API void scatter_add_along(Commands& list, const AnyBuffer& values, int axis,
                                 const AnyBuffer& indices, const AnyBuffer& out);

/// out[i] is the sum of x[offsets[i]] up to and without x[offsets[i + 1]], with the types of
/// scatter_add. Offsets that fall, or leave the axis, fail the list with out_of_bounds.
PLAIT_API void segment_sum(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& offsets,
                           const AnyBuffer& out);

/// NumPy's compress: copies what stands where `mask` is not zero to the start of `out`, in order,
/// and their number to `count`. The rest of `out` keeps what it held. It may have any extent along
/// the axis, and the list fails with out_of_bounds if that is too small.
PLAIT_API void compact(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& mask,
                       const AnyBuffer& out, const AnyBuffer& count);
/// The same for the row-major positions of a mask of any shape.
PLAIT_API void nonzero(Commands& list, const AnyBuffer& mask, const AnyBuffer& indices,
                       const AnyBuffer& count);

/// Which elements come first. NaN counts as the largest, and of equals the first stays first.
enum class Order { largest, smallest };

/// The k best, sorted, where k is the extent of `values` and `indices` along the axis.
PLAIT_API void top_k(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& values,
                     const AnyBuffer& indices, Order order = Order::largest);
/// A stable sort. `indices` gets the positions in `x`. Either output may be an empty handle.
PLAIT_API void sort(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& values,
                    const AnyBuffer& indices, Order order = Order::smallest);
/// Moves `x` as a sort along that axis of `keys` moves those. The shape of `x` begins with that of
/// `keys`. `sorted_keys` may be an empty handle.
PLAIT_API void sort_by_key(Commands& list, const AnyBuffer& keys, const AnyBuffer& x, int axis,
                           const AnyBuffer& sorted_keys, const AnyBuffer& out,
                           Order order = Order::smallest);

}  // namespace plait::ops
