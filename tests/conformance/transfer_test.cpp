// Copies and fills at every alignment. A GPU moves quads, words, halves or bytes as that allows.
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Transfers);

constexpr std::int64_t kRegionBytes = 512, kRegionRows = 3;

struct Rows {
  std::int64_t first, pitch;
};

AnyBuffer rows_in(const Buffer<std::uint8_t>& all, std::size_t region, Rows rows,
                  std::int64_t bytes) {
  return all.slice(region * kRegionBytes, kRegionBytes)
      .view({kRegionRows, bytes}, {rows.pitch, 1}, rows.first);
}

TEST_P(Transfers, CopiesOfRowsAtEveryAlignmentTouchOnlyTheirBytes) {
  constexpr std::array<Rows, 7> kRows = {
      {{0, 64}, {4, 64}, {1, 64}, {2, 66}, {3, 70}, {0, 67}, {256, -80}}};
  constexpr std::array<std::int64_t, 9> kLengths = {1, 2, 3, 4, 6, 16, 19, 36, 63};
  std::vector<std::uint8_t> source(kRegionBytes);
  std::iota(source.begin(), source.end(), 1);
  std::vector<std::uint8_t> model(kRows.size() * kRows.size() * kLengths.size() * kRegionBytes);
  const auto from = device.buffer_from(source), to = device.buffer_from(model);
  auto list = device.commands();
  std::size_t region = 0;
  for (const Rows read : kRows) {
    for (const Rows written : kRows) {
      for (const std::int64_t bytes : kLengths) {
        list.copy(rows_in(from, 0, read, bytes), rows_in(to, region, written, bytes));
        for (std::int64_t row = 0; row < kRegionRows; ++row) {
          std::copy_n(&source[read.first + row * read.pitch], bytes,
                      &model[region * kRegionBytes + written.first + row * written.pitch]);
        }
        ++region;
      }
    }
  }
  list.submit();
  EXPECT_TRUE(to.read() == model);
}

template <std::size_t Size>
void expect_fills_at_every_offset(const Device& device) {
  constexpr std::size_t kOffsets = 17, kCount = 5;
  std::array<std::uint8_t, Size> element;
  std::iota(element.begin(), element.end(), 1);
  // Element `offset` of a region of these starts that many bytes, times Size, past a quad.
  constexpr std::size_t kRegion = 32;
  std::vector<decltype(element)> model(kOffsets * kRegion);
  const auto all = device.buffer_from(model);
  auto list = device.commands();
  for (std::size_t offset = 0; offset < kOffsets; ++offset) {
    const std::size_t first = offset * kRegion + offset;
    list.fill(all.slice(first, 12).view({2, kCount}, {kCount + 2, 1}, 0), element);
    std::fill_n(&model[first], kCount, element);
    std::fill_n(&model[first + kCount + 2], kCount, element);
  }
  list.submit();
  EXPECT_TRUE(all.read() == model) << Size;
}

TEST_P(Transfers, FillsRepeatTheirElementAtEveryOffset) {
  expect_fills_at_every_offset<1>(device);
  expect_fills_at_every_offset<2>(device);
  expect_fills_at_every_offset<3>(device);
  expect_fills_at_every_offset<6>(device);
  expect_fills_at_every_offset<16>(device);
  expect_fills_at_every_offset<48>(device);
  expect_fills_at_every_offset<63>(device);
  expect_fills_at_every_offset<64>(device);
}

TEST_P(Transfers, ACopyOfMoreRunsThanOneLaunchHasThreadsIsWhole) {
  constexpr std::int64_t kBytes = (1 << 24) + 1000;
  std::vector<std::uint8_t> values(kBytes);
  std::iota(values.begin(), values.begin() + 251, 0);
  for (std::int64_t done = 251; done < kBytes; done *= 2) {
    std::copy_n(values.begin(), std::min(done, kBytes - done), values.begin() + done);
  }
  const auto from = device.buffer_from(values), to = device.buffer<std::uint8_t>(kBytes);
  auto list = device.commands();
  list.copy(from.view({kBytes}, {-1}, kBytes - 1), to.view({kBytes}, {1}, 0));
  list.submit();
  std::ranges::reverse(values);
  EXPECT_TRUE(to.read() == values);
}

}  // namespace
}  // namespace plait::test
