// Softmax and norms, along the last axis unless one is given. All views are floating, and may
// differ in type. `out` has the shape of `x`, and may be the very same view.
#pragma once

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

/// A row that has a NaN or +infinity, or only -infinity, becomes NaN.
PLAIT_API void softmax(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void softmax(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);
PLAIT_API void log_softmax(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
PLAIT_API void log_softmax(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out);

// `weight` and `bias` are as long as a row, or are empty handles to leave them out.

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, with the biased variance.
PLAIT_API void layer_norm(Commands& list, const AnyBuffer& x, const AnyBuffer& weight,
                          const AnyBuffer& bias, const AnyBuffer& out, float epsilon = 1e-5F);
/// x / sqrt(mean(x^2) + epsilon) * weight.
PLAIT_API void rms_norm(Commands& list, const AnyBuffer& x, const AnyBuffer& weight,
                        const AnyBuffer& out, float epsilon = 1e-5F);

}  // namespace plait::ops
