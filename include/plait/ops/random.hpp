// Random numbers from a counter. An element depends only on the seed, on its type and on its
// row-major position, so every back end draws the same integers and the same uniform numbers.
//
// The seed is an integer of up to 64 bits, or a view of one i32, u32, i64 or u64. With a view, a
// Program that also adds 1 to it draws new numbers at each submission.
//
// The generator is Philox4x32-10, with the seed as its key. Element i takes word i of the stream,
// or words 2i and 2i + 1 if it has 8 bytes. A uniform float is a multiple of 2^-8 in bf16, 2^-11 in
// f16, 2^-24 in f32 and 2^-53 in f64. Normal numbers come from pairs of those, by the method of Box
// and Muller, and in f32 none exceeds 5.77.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>
#include <plait/ops/elementwise.hpp>

namespace plait::ops {

/// Floats from 0 to below 1. Integers and bools take any value of their type.
PLAIT_API void random_uniform(Commands& list, const Operand& seed, const AnyBuffer& out);
/// Floats of mean 0 and deviation 1. Back ends may differ in their last bits.
PLAIT_API void random_normal(Commands& list, const Operand& seed, const AnyBuffer& out);

}  // namespace plait::ops
