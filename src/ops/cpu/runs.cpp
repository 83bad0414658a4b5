#include "ops/cpu/runs.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>
#include "os/thread_storage.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kBatch = 256;               // Elements that are gathered before they are converted.
constexpr Index kMostShortElements = 1024;  // Of rows that are moved column by column.

struct alignas(kLineBytes) Line {
  std::array<std::byte, kLineBytes> bytes;
};

struct alignas(kLineBytes) Lines16 {
  std::array<std::byte, kMostLanes * RowCopier::kMostCrossing * sizeof(double)> bytes;
};

// Integers wrap, so converting between signed and unsigned ones changes no bit.
bool same_bits(DType from, DType to) {
  const auto plain = [](DType dtype) {
    return dtype == DType::u32 ? DType::i32 : dtype == DType::u64 ? DType::i64 : dtype;
  };
  return plain(from) == plain(to);
}

Convert conversion(const Movers& movers, DType from, DType to) {
  return movers.convert[static_cast<std::size_t>(from)][static_cast<std::size_t>(to)];
}

template <Index kBytes>
void move_each(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
               Index count) {
#pragma GCC unroll 4
  for (Index at = 0; at < count; ++at) {
    std::memcpy(to + at * to_stride * kBytes, from + at * from_stride * kBytes, kBytes);
  }
}

void move(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index count,
          Index bytes) {
  if (from_stride == 1 && to_stride == 1) {
    std::memmove(to, from, count * bytes);
    return;
  }
  const auto each = bytes == 4   ? move_each<4>
                    : bytes == 2 ? move_each<2>
                    : bytes == 1 ? move_each<1>
                                 : move_each<8>;
  each(from, from_stride, to, to_stride, count);
}

template <class T>
void spread(std::byte* first, Index count) {
  T value;
  std::memcpy(&value, first, sizeof value);
  std::fill_n(reinterpret_cast<T*>(first), count, value);
}

// Copies the first of `count` items over the others.
void repeat(std::byte* first, Index bytes, Index count) {
  if (bytes == 4 && count <= kBatch) return spread<std::uint32_t>(first, count);
  if (bytes == 8 && count <= kBatch && std::bit_cast<std::uintptr_t>(first) % 8 == 0) {
    return spread<std::uint64_t>(first, count);
  }
  for (Index done = 1; done < count; done *= 2) {
    std::memcpy(first + done * bytes, first, std::min(done, count - done) * bytes);
  }
}

}  // namespace

std::byte* scratch(Index bytes) {
  auto& lines = thread_own<std::vector<Line>>();
  const auto wanted = static_cast<std::size_t>(bytes / kLineBytes + 1);
  if (lines.size() < wanted) lines = std::vector<Line>(wanted);
  return reinterpret_cast<std::byte*>(lines.data());
}

bool converts(const Movers& movers, DType from, DType to) {
  return same_bits(from, to) || conversion(movers, from, to) != nullptr;
}

Reader::Reader(const Movers& movers, DType from, Index stride, DType to)
    : convert_(conversion(movers, from, to)),
      stride_(stride),
      from_bytes_(bytes_of(from)),
      to_bytes_(bytes_of(to)) {}

void Reader::copy(const std::byte* from, Index count, std::byte* to, Index room) const {
  if (room > count) std::memset(to + count * to_bytes_, 0, (room - count) * to_bytes_);
  if (stride_ == 0 && count > 1) {
    copy(from, 1, to, 1);
    return repeat(to, to_bytes_, count);
  }
  if (convert_ == nullptr) return move(from, stride_, to, 1, count, to_bytes_);
  if (stride_ == 1) return convert_(from, to, count);
  alignas(kLineBytes) std::array<std::byte, kBatch * sizeof(double)> dense;
  for (Index at = 0; at < count; at += kBatch) {
    const Index now = std::min(kBatch, count - at);
    move(from + at * stride_ * from_bytes_, stride_, dense.data(), 1, now, from_bytes_);
    convert_(dense.data(), to + at * to_bytes_, now);
  }
}

Writer::Writer(const Movers& movers, DType from, DType to, Index stride)
    : convert_(conversion(movers, from, to)),
      stride_(stride),
      from_bytes_(bytes_of(from)),
      to_bytes_(bytes_of(to)) {}

void Writer::copy(const std::byte* from, Index count, std::byte* to) const {
  if (convert_ == nullptr) return move(from, 1, to, stride_, count, to_bytes_);
  if (stride_ == 1) return convert_(from, to, count);
  alignas(kLineBytes) std::array<std::byte, kBatch * sizeof(double)> dense;
  for (Index at = 0; at < count; at += kBatch) {
    const Index now = std::min(kBatch, count - at);
    convert_(from + at * from_bytes_, dense.data(), now);
    move(dense.data(), 1, to + at * stride_ * to_bytes_, stride_, now, to_bytes_);
  }
}

RowCopier::RowCopier(const Movers& movers, DType dtype, Index row_stride, Index stride,
                     DType number)
    : reader(movers, dtype, stride, number),
      writer(movers, number, dtype, stride),
      dense_reader_(movers, dtype, 1, number),
      dense_writer_(movers, number, dtype, 1),
      line_reader_(movers, dtype, row_stride, number),
      line_writer_(movers, number, dtype, row_stride),
      transpose_(size_of(number) == 4 ? movers.transpose4 : movers.transpose8),
      row_step_(row_stride * bytes_of(dtype)),
      step_(stride * bytes_of(dtype)),
      element_bytes_(bytes_of(dtype)),
      number_bytes_(bytes_of(number)) {}

bool RowCopier::is_one_run(Index width, Index step) const {
  return step == width * number_bytes_ && row_step_ == width * step_;
}

// A call for each row would cost more than its elements do.
bool RowCopier::goes_by_columns(Index rows, Index width, Index step) const {
  return step == width * number_bytes_ && width < std::min(rows, kMostLanes) &&
         rows * width <= kMostShortElements;
}

// The processor does not prefetch lines that are far apart, so this does.
void RowCopier::prefetch_ahead(const std::byte* line, Index rows) const {
  if (row_step_ <= 0 || row_step_ > 8) return;
  PrefetchRows{line + kMostLanes * step_, 0, 1, rows * row_step_ + kLineBytes - 1}.prefetch(
      kMostLanes);
}

// The same for short dense rows.
void RowCopier::prefetch_later_row(const std::byte* row, Index width) const {
  constexpr Index kRowsAhead = 8, kLongestBytes = 1024;
  const Index bytes = width * element_bytes_;
  if (step_ != element_bytes_ || bytes > kLongestBytes || row_step_ < 2 * kLongestBytes) return;
  PrefetchRows{row + kRowsAhead * row_step_, 0, 1, bytes + kLineBytes - 1}.prefetch(width + 1);
}

bool RowCopier::transposes(Index rows, Index step) const {
  return crosses(row_step_, step_) && rows > 2 && rows <= kMostCrossing &&
         step % (kMostLanes * number_bytes_) == 0;
}

void RowCopier::read(const std::byte* from, Index rows, Index width, std::byte* to,
                     Index step) const {
  if (is_one_run(width, step)) return reader.copy(from, rows * width, to, 0);
  if (row_step_ == 0) {
    reader.copy(from, width, to, width);
    return repeat(to, step, rows);
  }
  if (goes_by_columns(rows, width, step)) {
    alignas(kLineBytes) std::array<std::byte, kMostShortElements * sizeof(double)> room;
    std::byte* const dense = dense_reader_.direct() ? to : room.data();
    for (Index column = 0; column < width; ++column) {
      move(from + column * step_, row_step_ / element_bytes_, dense + column * element_bytes_,
           width, rows, element_bytes_);
    }
    if (dense != to) dense_reader_.copy(dense, rows * width, to, 0);
    return;
  }
  if (!transposes(rows, step)) {
    for (Index row = 0; row < rows; ++row) {
      prefetch_later_row(from + row * row_step_, width);
      reader.copy(from + row * row_step_, width, to + row * step, width);
    }
    return;
  }
  const Index room = padded(rows, kMostLanes), line_bytes = room * number_bytes_;
  Lines16 lines;
  for (Index first = 0; first < width; first += kMostLanes) {
    const Index count = std::min(kMostLanes, width - first);
    const std::byte* source = from + first * step_;
    for (Index line = 0; line < count; ++line) prefetch_ahead(source + line * step_, rows);
    const bool direct = line_reader_.direct() && rows == room && count == kMostLanes;
    for (Index line = 0; line < kMostLanes && !direct; ++line) {
      line_reader_.copy(source + std::min(line, count - 1) * step_, line < count ? rows : 0,
                        lines.bytes.data() + line * line_bytes, room);
    }
    transpose_(direct ? source : lines.bytes.data(), direct ? step_ : line_bytes,
               to + first * number_bytes_, step, kMostLanes, room);
  }
}

void RowCopier::write(const std::byte* from, Index step, Index rows, Index width,
                      std::byte* to) const {
  if (is_one_run(width, step)) return writer.copy(from, rows * width, to);
  if (goes_by_columns(rows, width, step)) {
    alignas(kLineBytes) std::array<std::byte, kMostShortElements * sizeof(double)> room;
    if (!dense_writer_.direct()) dense_writer_.copy(from, rows * width, room.data());
    const std::byte* const dense = dense_writer_.direct() ? from : room.data();
    for (Index column = 0; column < width; ++column) {
      move(dense + column * element_bytes_, width, to + column * step_, row_step_ / element_bytes_,
           rows, element_bytes_);
    }
    return;
  }
  if (!transposes(rows, step)) {
    for (Index row = 0; row < rows; ++row) {
      prefetch_later_row(to + row * row_step_, width);
      writer.copy(from + row * step, width, to + row * row_step_);
    }
    return;
  }
  const Index room = padded(rows, kMostLanes), line_bytes = room * number_bytes_;
  Lines16 lines;
  for (Index first = 0; first < width; first += kMostLanes) {
    transpose_(from + first * number_bytes_, step, lines.bytes.data(), line_bytes, room,
               kMostLanes);
    for (Index line = 0; line < std::min(kMostLanes, width - first); ++line) {
      prefetch_ahead(to + (first + line) * step_, rows);
      line_writer_.copy(lines.bytes.data() + line * line_bytes, rows, to + (first + line) * step_);
    }
  }
}

}  // namespace plait::ops::cpu
