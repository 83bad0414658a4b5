// Copies and fills of views that no driver has a command for, beside a dense copy of as many bytes.
#include <array>
#include <numeric>

#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr std::int64_t kCopySide = 4096;
constexpr int kCopiesInRow = 4;

struct CopyCase {
  const char* name;
  std::function<void(Commands&)> record;
  std::size_t bytes;  // That it writes.
};

void copies(const Device& device) {
  constexpr std::size_t kWords = kCopySide * kCopySide;
  std::vector<std::uint32_t> counting(kWords);
  std::iota(counting.begin(), counting.end(), 0U);
  const auto from = device.buffer_from(counting);
  const auto to = device.buffer<std::uint32_t>(kWords);
  const auto square = [](const AnyBuffer& all, DType type, std::int64_t rows) {
    const AnyBuffer typed = all.reinterpret(type);
    return typed.reshape({rows, static_cast<std::int64_t>(typed.size()) / rows});
  };
  const auto part = [&](const AnyBuffer& all, DType type, std::int64_t skip, std::int64_t width) {
    return square(all, type, kCopySide).subview({0, skip}, {kCopySide, width});
  };
  const auto copying = [](const char* name, const AnyBuffer& source, const AnyBuffer& target) {
    return CopyCase{name, [=](Commands& list) { list.copy(source, target); },
                    target.size() * size_of(target.dtype())};
  };
  const auto filling = [](const char* name, const Buffer<std::uint32_t>& target) {
    return CopyCase{name, [=](Commands& list) { list.fill(target, 0x01020304U); },
                    4 * target.size()};
  };
  using enum DType;
  const std::int64_t half = kCopySide / 2;
  const std::array cases = {
      copying("rows, 16-aligned", part(from, u32, 0, half), part(to, u32, 4, half)),
      copying("rows, 4-aligned", part(from, u32, 1, half), part(to, u32, 2, half)),
      copying("rows, 2-aligned", part(from, u16, 1, kCopySide), part(to, u16, 2, kCopySide)),
      copying("rows, odd", part(from, u8, 1, 4 * half), part(to, u8, 2, 4 * half)),
      copying("a transpose of u16", part(from, u16, 0, kCopySide).transpose({1, 0}),
              part(to, u16, 0, kCopySide)),
      filling("a fill of rows, 16-aligned", part(to, u32, 4, half).as<std::uint32_t>()),
      filling("a fill of rows, 4-aligned", part(to, u32, 1, half).as<std::uint32_t>()),
      copying("a transpose of u32", square(from, u32, kCopySide).transpose({1, 0}),
              square(to, u32, kCopySide)),
  };
  const auto repeated = [&](const std::function<void(Commands&)>& record, int count) {
    return [&device, record, count] {
      auto list = device.commands();
      for (int turn = 0; turn < count; ++turn) record(list);
      list.submit().wait();
    };
  };
  for (const auto& [name, record, bytes] : cases) {
    const auto dense = [&, words = bytes / 4](Commands& list) {
      list.copy(from.slice(0, words), to.slice(0, words));
    };
    const auto times =
        medians({repeated(dense, kCopiesInRow), repeated(record, kCopiesInRow)}, 9, 3);
    report({name, "us", times[1] / kCopiesInRow, "a dense copy", times[0] / kCopiesInRow});
  }
  require(to.read()[1] == kCopySide, "a transposing copy is wrong");

  constexpr int kSmallCopies = 1024;
  const auto column = copying("", part(from, u32, 0, 1), part(to, u32, 1, 1));
  report({"a chain of small copies of a column", "us/copy",
          medians({repeated(column.record, kSmallCopies)}, 9, 5)[0] / kSmallCopies});
  require(to.read()[kCopySide + 1] == kCopySide, "a copy of a column is wrong");
}

const std::array kCopies = {Group("cpu", "copies", copies), Group("cuda", "copies", copies),
                            Group("vulkan", "copies", copies), Group("webgpu", "copies", copies)};

}  // namespace
}  // namespace plait::bench
