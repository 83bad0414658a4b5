// Matrix products. docs/accuracy.md has the error bounds.
//
// Inputs are views with any strides, of any floating or integer type or bool, and the two may
// differ in type. `out` is floating, or of any integer type if both inputs are integers. Such a sum
// is exact, and wraps into that type. Any other is made in f64 if one of the three views is f64,
// else in f32. Leading axes broadcast by NumPy's rules.
//
// A call throws invalid_argument, and records nothing, if the shapes or types do not agree or `out`
// overlaps an input. f64 is unsupported without Feature::float64.
//
// An input of u32, i64 or u64 is first converted to the type of the sums, in a temporary, unless
// `out` is an integer at least as wide.
//
// A call takes the first of these variants that accepts it:
//
// - The CPU's vector loops.
// - `cublaslt`, on CUDA with cuBLASLt 12 or 13, for floating or i8 products of at least 2^24
//   multiplications and more than four rows and columns. The library is loaded on first use, from
//   the loader's path or else from a CUDA toolkit.
// - `cooperative matrices`, on Vulkan, for two f16 or two bf16 inputs, from about 9,000 outputs and
//   2^25 multiplications. The device needs a side of 16 with subgroups of 32 or, for f16, 64; or a
//   side of 8 with subgroups of 8. The form for subgroups of 64 has never been run.
// - `from dots`, for many-to-many cosine and squared Euclidean distances, by way of a product.
// - `portable`, for everything else.
//
// The second and third copy an operand whose lines are not dense, and may copy one that is not
// aligned or has another type. Those copies, and the products of `from dots`, take temporaries. A
// Program that is rebound to other alignments runs slower, and an i8 product on cuBLASLt may then
// fail as unsupported.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

/// [..., M, K] times [..., K, N] gives [..., M, N]. To transpose an operand, transpose its view.
PLAIT_API void matmul(Commands& list, const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out);

/// [..., M, K] times [..., K] gives [..., M].
PLAIT_API void matvec(Commands& list, const AnyBuffer& matrix, const AnyBuffer& vector,
                      const AnyBuffer& out);

}  // namespace plait::ops
