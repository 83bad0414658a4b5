// Distances between vectors and between point sets. Types, broadcasting and errors are as in
// products.hpp, but for what is said here. docs/accuracy.md has the error bounds and the NaN rules.
//
// Squared Euclidean distances and RMSD of 32- or 64-bit integers into a floating output are summed
// in f64 where the device has that. A vector is at exactly 0 from itself. Only the strides choose
// the code, so `dot` of [M, 1, K] and [N, K] runs as a matrix product.
#pragma once

#include <memory>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>
#include <plait/ops/metric.hpp>

namespace plait::ops {

struct PackedState;

// [..., K] and [..., K] give [...]. So [N, K] against [N, K] pairs the rows, and against [K] it
// compares each with one query. Of two vectors, `out` is any view of one element.
PLAIT_API void dot(Commands& list, const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out);
PLAIT_API void squared_euclidean(Commands& list, const AnyBuffer& a, const AnyBuffer& b,
                                 const AnyBuffer& out);
PLAIT_API void cosine(Commands& list, const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out);
PLAIT_API void hamming(Commands& list, const AnyBuffer& a, const AnyBuffer& b,
                       const AnyBuffer& out);

/// Every row of `a` against every row of `b`: [..., M, K] and [..., N, K] give [..., M, N].
PLAIT_API void distances(Commands& list, const AnyBuffer& a, const AnyBuffer& b,
                         const AnyBuffer& out, Metric metric);

/// A counted handle to a matrix that is prepared for many queries on one device.
class PLAIT_API Packed {
 public:
  DType dtype() const;
  Shape shape() const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct PackedState;
  std::shared_ptr<const PackedState> state_;
};

/// Allocates a copy of `rows`, which is [N, K], and records the work that fills it. Later writes to
/// `rows` do not reach it. Submitting a query of it before `list` is invalid_argument.
[[nodiscard]] PLAIT_API Packed pack(Commands& list, const AnyBuffer& rows);

/// Every query against every packed row: [..., K] gives [..., N].
PLAIT_API void distances(Commands& list, const AnyBuffer& queries, const Packed& rows,
                         const AnyBuffer& out, Metric metric);

enum class Alignment {
  none,  ///< The points as they are.
  /// After the translation and the rotation that fit best. It never reflects. The absolute error is
  /// a small multiple of the roundoff times the sets' radius, or up to the roundoff's root times
  /// that for sets that lie nearly on a line. An infinity gives NaN.
  rigid,
};

/// The root mean square distance between corresponding points: [..., P, 3] and [..., P, 3] give
/// [...]. `out` is of a floating type. Sets of no points give 0.
PLAIT_API void rmsd(Commands& list, const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out,
                    Alignment alignment = Alignment::none);

/// Every set of `a` against every set of `b`: [..., M, P, 3] and [..., N, P, 3] give [..., M, N].
PLAIT_API void rmsd_matrix(Commands& list, const AnyBuffer& a, const AnyBuffer& b,
                           const AnyBuffer& out, Alignment alignment = Alignment::none);

}  // namespace plait::ops
