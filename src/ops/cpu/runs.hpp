// Moves data between a run of a view's elements, of any type and stride, and the dense memory that
// the loops take.
#pragma once

#include <cstdlib>

#include "ops/cpu/loops.hpp"

namespace plait::ops::cpu {

constexpr Index bytes_of(DType dtype) { return static_cast<Index>(size_of(dtype)); }
constexpr Index parts_of(Index whole, Index part) { return (whole + part - 1) / part; }
constexpr Index padded(Index count, Index multiple) { return parts_of(count, multiple) * multiple; }

/// This thread's working memory, aligned to a line. The next call may move or overwrite it.
std::byte* scratch(Index bytes);

/// Whether a Reader or a Writer can be made for the pair.
bool converts(const Movers& movers, DType from, DType to);

class Reader {
 public:
  /// `stride` is the view's, in elements.
  Reader(const Movers& movers, DType from, Index stride, DType to);

  /// Whether the view is already dense and of the wanted type.
  bool direct() const { return convert_ == nullptr && stride_ == 1; }
  /// Fills `to` with `count` elements, and then with zeros up to `room`.
  void copy(const std::byte* from, Index count, std::byte* to, Index room) const;
  /// As copy() into `spare`, but returns `from` itself where no copy is needed.
  const std::byte* view(const std::byte* from, Index count, std::byte* spare, Index room) const {
    if (direct() && count >= room) return from;
    copy(from, count, spare, room);
    return spare;
  }

 private:
  Convert convert_;
  Index stride_, from_bytes_, to_bytes_;
};

class Writer {
 public:
  Writer(const Movers& movers, DType from, DType to, Index stride);

  bool direct() const { return convert_ == nullptr && stride_ == 1; }
  void copy(const std::byte* from, Index count, std::byte* to) const;

 private:
  Convert convert_;
  Index stride_, from_bytes_, to_bytes_;
};

/// Reads or writes several rows of a view at a time, as dense rows that are `step` bytes apart.
/// Where the view's rows lie side by side in memory, and `step` is a multiple of kMostLanes
/// numbers, it transposes them. The dense memory then needs room for a multiple of kMostLanes rows.
class RowCopier {
 public:
  static constexpr Index kMostCrossing = 64;  ///< Rows at a time, where it transposes.

  RowCopier(const Movers& movers, DType dtype, Index row_stride, Index stride, DType number);

  static bool crosses(Index row_stride, Index stride) {
    return row_stride != 0 && std::abs(row_stride) < std::abs(stride);
  }
  void read(const std::byte* from, Index rows, Index width, std::byte* to, Index step) const;
  void write(const std::byte* from, Index step, Index rows, Index width, std::byte* to) const;

  const Reader reader;  ///< Of one row.
  const Writer writer;

 private:
  bool is_one_run(Index width, Index step) const;
  bool goes_by_columns(Index rows, Index width, Index step) const;
  void prefetch_ahead(const std::byte* line, Index rows) const;
  void prefetch_later_row(const std::byte* row, Index width) const;
  bool transposes(Index rows, Index step) const;

  Reader dense_reader_;
  Writer dense_writer_;
  Reader line_reader_;
  Writer line_writer_;
  Transpose transpose_;
  Index row_step_, step_, element_bytes_, number_bytes_;
};

}  // namespace plait::ops::cpu
