// Linear layers, and their weights in blocks of 8 or 4 bits. docs/models.md is the guide.
//
// Floating views hold f16, bf16 or f32, and may differ in type. Sums are made in f32.
//
// A row of K weights in blocks is a view of u8 with the shape [K / 32, 34] for Q8_0, or [K / 32,
// 18] for Q4_0. The bytes are those of a GGUF file.
//
// A block starts with its scale in f16. In Q8_0 32 signed bytes follow, and a weight is the scale
// times its byte. In Q4_0 16 bytes follow, with the first 16 weights in their low halves and the
// others in their high halves, and a weight is the scale times (half - 8).
//
// `linear` is one command for up to four tokens, and on the CPU for any number if the weights are
// in blocks. Otherwise, and for floating weights whose rows are not dense, it is made of rms_norm,
// dequantize and matmul, and their results are rounded to the type of x.
#pragma once

#include <cstdint>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

inline constexpr std::int64_t kBlockWeights = 32;
inline constexpr std::int64_t kQ8BlockBytes = 34, kQ4BlockBytes = 18;

/// What a layer does around its product. An empty handle leaves a step out.
struct LinearOptions {
  AnyBuffer norm = {};  ///< [K]. x first goes through rms_norm, with these weights and `epsilon`.
  float epsilon = 1e-5F;
  AnyBuffer gate = {};  ///< Of the weights' type and shape. The result is times silu(gate * x).
  AnyBuffer add = {};   ///< It is broadcast to `out` and added last, and may be `out` itself.
};

/// x [..., K] times the transpose of `weights` [N, K] gives [..., N]. The weights may be in blocks.
PLAIT_API void linear(Commands& list, const AnyBuffer& x, const AnyBuffer& weights,
                      const AnyBuffer& out, const LinearOptions& options = {});

/// x [..., K] gives the blocks [..., K / 32, 34 or 18], as GGUF's reference quantizer makes them. A
/// block with a NaN or an infinity becomes NaN.
PLAIT_API void quantize(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
/// Blocks [..., K / 32, 34 or 18] give [..., K], which is exact in f32.
PLAIT_API void dequantize(Commands& list, const AnyBuffer& blocks, const AnyBuffer& out);

}  // namespace plait::ops
