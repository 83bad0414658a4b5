// Views, and copies, fills, reads and writes through them.
#include <random>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Views);

// The offsets of a view's elements in its allocation, in row-major order.
std::vector<std::size_t> offsets(const AnyBuffer& view) {
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < view.size(); ++index) {
    std::int64_t offset = view.offset();
    auto rest = static_cast<std::int64_t>(index);
    for (std::size_t axis = view.shape().size(); axis-- > 0; rest /= view.shape()[axis]) {
      offset += rest % view.shape()[axis] * view.strides()[axis];
    }
    found.push_back(offset);
  }
  return found;
}

TEST_P(Views, ShowTheRightElements) {
  auto matrix = device.buffer_from(iota(12)).reshape({3, 4});
  EXPECT_THAT(matrix.subview({1, 1}, {2, 2}).read(), ElementsAre(5, 6, 9, 10));
  EXPECT_THAT(matrix.transpose({1, 0}).slice(3, 1).read(), ElementsAre(3, 7, 11));
  EXPECT_THAT(matrix.subview({0, 2}, {2, 1}).broadcast({2, 2, 2}).read(),
              ElementsAre(2, 2, 6, 6, 2, 2, 6, 6));
  EXPECT_THAT(matrix.view({3}, {-5}, 11).read(), ElementsAre(11, 6, 1));
  EXPECT_THAT(matrix.view({6}, {2}).reshape({2, 1, 3}).slice(1, 1).read(), ElementsAre(6, 8, 10));
  EXPECT_THAT(matrix.view({}, {}, 7).read(), ElementsAre(7));
  EXPECT_THAT(matrix.subview({1, 3}, {2, 1}).reinterpret(DType::u16).as<std::uint16_t>().read(),
              ElementsAre(7, 0, 11, 0));
  EXPECT_EQ(matrix.reshape({1, 1, 1, 2, 1, 3, 1, 2}).shape().size(), 8);
  EXPECT_TRUE(matrix.slice(1, 2).dense());
  EXPECT_FALSE(matrix.transpose({1, 0}).dense());
}

TEST_P(Views, AreChecked) {
  auto matrix = device.buffer<uint32_t>(12).reshape({3, 4});
  const auto kInvalid = Errc::invalid_argument;
  EXPECT_ERROR(matrix.slice(2, 2), kInvalid, "past the end");
  EXPECT_ERROR(matrix.slice(1, SIZE_MAX), kInvalid, "past the end");
  EXPECT_ERROR(matrix.subview({0, 3}, {1, 2}), kInvalid, "does not lie within");
  EXPECT_ERROR(matrix.subview({-1, 0}, {1, 1}), kInvalid, "does not lie within");
  EXPECT_ERROR(matrix.reshape({5}), kInvalid, "12 elements");
  EXPECT_ERROR(matrix.reshape({-3, -4}), kInvalid, "negative");
  EXPECT_ERROR(matrix.transpose({1, 0}).reshape({12}), kInvalid, "in place");
  EXPECT_ERROR(matrix.transpose({0, 0}), kInvalid, "no permutation");
  EXPECT_ERROR(matrix.broadcast({2, 4}), kInvalid, "cannot stretch");
  EXPECT_ERROR(matrix.broadcast({INT64_MAX, 3, 4}), kInvalid, "past the limit");
  EXPECT_ERROR(matrix.view({2}, {12}), kInvalid, "does not lie within");
  EXPECT_ERROR(matrix.view({2}, {-1}), kInvalid, "does not lie within");
  EXPECT_ERROR(matrix.view({3}, {INT64_MIN}), kInvalid, "does not lie within");
  EXPECT_ERROR(matrix.subview({0, 1}, {3, 2}).reinterpret(DType::u64), kInvalid,
               "multiple of their size");
  EXPECT_ERROR(matrix.reshape({1, 1, 1, 1, 1, 1, 1, 3, 4}), kInvalid, "at most 8");
  EXPECT_ERROR(matrix.as<float>(), kInvalid, "holds u32, not f32");
  EXPECT_ERROR(matrix.write(iota(11)), kInvalid, "44 bytes");
  auto list = device.commands();
  EXPECT_ERROR(list.copy(matrix, device.buffer<uint32_t>(12)), kInvalid, "[3, 4] of u32");
  EXPECT_ERROR(list.fill(matrix.slice(0, 1).broadcast({2, 4}), 1), kInvalid, "overlaps itself");
  EXPECT_ERROR(matrix.view({3, 2}, {1, 2}).write(iota(6)), kInvalid, "overlaps itself");
  matrix.view({2, 3}, {3, 2}).write(iota(6, 1));
  EXPECT_THAT(matrix.read(), ElementsAre(1, 0, 2, 4, 3, 5, 0, 6, 0, 0, 0, 0));
}

TEST_P(Views, EmptyOnesWorkEverywhere) {
  auto none = device.buffer<uint32_t>(0);
  auto some = device.buffer<uint32_t>(4);
  none.write({});
  auto list = device.commands();
  list.copy(none, some.slice(4, 0));
  list.fill(none.reshape({3, 0}).transpose({1, 0}), 1);
  list.upload({}, none);
  EXPECT_EQ(list.schedule().commands, 0);
  constexpr const char* kSource = R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void count(StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
      uint elements, stride;
      x.GetDimensions(elements, stride);
      y[0] = elements + 10;
    })";
  list.dispatch(kernel(kSource, "count"), threads(1), none, some);
  list.dispatch(kernel(kSource, "count"), threads(1), some.slice(4, 0), some.slice(1, 1));
  list.submit();
  EXPECT_TRUE(none.read().empty());
  EXPECT_THAT(some.read(), ElementsAre(10, 10, 0, 0));
  const auto mapping = device.buffer<float>(0, {.memory = Memory::shared}).map_mut();
  EXPECT_TRUE(mapping.span().empty());
}

TEST_P(Views, ShortUnalignedTransfersLeaveTheirNeighboursAlone) {
  constexpr std::size_t kCell = 20;
  auto source = device.buffer_from(std::vector<std::uint8_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  for (int way = 0; way < 4; ++way) {
    std::vector<std::uint8_t> expected(9 * 8 * kCell, 0xee);
    auto bytes = device.buffer_from(expected);
    auto list = device.commands();
    for (std::size_t cell = 0; cell < 9 * 8; ++cell) {
      const std::size_t first = cell * kCell + cell % 8;
      std::vector<std::uint8_t> values(1 + cell / 8, 3);
      if (way != 0) std::iota(values.begin(), values.end(), 3);
      std::copy(values.begin(), values.end(), &expected[first]);
      const auto view = bytes.slice(first, values.size());
      if (way == 0) list.fill(view, 3);
      if (way == 1) list.copy(source.slice(3, values.size()), view);
      if (way == 2) list.upload(values, view);
      if (way != 3) continue;
      view.write(values);
      ASSERT_EQ(view.read(), values);
    }
    list.submit();
    ASSERT_EQ(bytes.read(), expected) << way;
  }
}

TEST_P(Views, IndependentCommandsMayShareAWord) {
  auto bytes = device.buffer<std::uint8_t>(4096).reshape({1024, 4});
  auto list = device.commands();
  for (std::uint8_t column = 0; column < 4; ++column)
    list.fill(bytes.subview({0, column}, {1024, 1}), column + 1);
  EXPECT_EQ(list.schedule().barriers, 0);
  list.submit();
  EXPECT_THAT(bytes.reinterpret(DType::u32).as<uint32_t>().read(), Each(0x04030201U));
}

template <std::size_t N>
void expect_fill_of_size(const Device& device) {
  std::array<std::uint8_t, N> value = {};
  std::iota(value.begin(), value.end(), 1);
  auto buffer = device.buffer<decltype(value)>(3001);
  auto list = device.commands();
  list.fill(buffer.slice(1, 2990), value);
  list.fill(buffer.view({3}, {2}, 2994), value);
  list.submit();
  std::vector<decltype(value)> expected(3001);
  std::fill_n(&expected[1], 2990, value);
  expected[2994] = expected[2996] = expected[2998] = value;
  EXPECT_TRUE(buffer.read() == expected) << N;
}

TEST_P(Views, FillTakesElementsOfAnySize) {
  expect_fill_of_size<3>(device);
  expect_fill_of_size<8>(device);
  expect_fill_of_size<12>(device);
  expect_fill_of_size<48>(device);
  expect_fill_of_size<100>(device);
}

template <class T>
void expect_random_transfers(const Device& device) {
  std::mt19937 random(sizeof(T));
  std::vector<T> model(2 * 216);
  std::generate(model.begin(), model.end(), [&] { return static_cast<T>(random()); });
  const auto all = device.buffer_from(model);
  const auto random_view = [&](std::size_t half, const Shape& shape) {
    std::array<std::int64_t, 3> strides = {36, 6, 1};
    std::shuffle(strides.begin(), strides.end(), random);
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      offset += strides[axis] * static_cast<std::int64_t>(random() % (7 - shape[axis]));
      if (random() % 4 != 0) continue;
      offset += strides[axis] * (shape[axis] - 1);
      strides[axis] *= -1;
    }
    return all.slice(half * 216, 216)
        .view(shape, Shape(std::span<const std::int64_t>(strides)), offset);
  };
  auto list = device.commands();
  for (std::size_t step = 0; step < 60; ++step) {
    const Shape shape = {1 + random() % 6, 1 + random() % 6, 1 + random() % 6};
    const auto from = random_view(step % 2, shape);
    const auto to = random_view(1 - step % 2, shape);
    std::vector<T> values;
    for (const std::size_t at : offsets(from)) values.push_back(model[at]);
    if (step % 5 == 0) {
      list.submit();
      ASSERT_EQ(from.read(), values) << step;
      to.write(values);
    } else if (step % 5 == 1) {
      list.upload(values, to);
    } else if (step % 5 == 2) {
      list.fill(to, values[0]);
      values.assign(values.size(), T{values[0]});
    } else {
      list.copy(from, to);
    }
    for (std::size_t index = 0; const std::size_t at : offsets(to)) model[at] = values[index++];
  }
  list.submit();
  EXPECT_EQ(all.read(), model);
}

TEST_P(Views, RandomStridedTransfersMatchAModel) {
  expect_random_transfers<std::uint8_t>(device);
  expect_random_transfers<std::uint16_t>(device);
  expect_random_transfers<std::uint64_t>(device);
}

TEST_P(Views, LargeTransfersRoundTrip) {
  const auto values = iota(2500 * 1001);
  auto buffer = device.buffer<uint32_t>(values.size() + 2);
  const auto matrix = buffer.slice(1, values.size()).reshape({2500, 1001});
  matrix.write(values);
  EXPECT_TRUE(matrix.read() == values);
  matrix.transpose({1, 0}).write(values);
  EXPECT_TRUE(matrix.transpose({1, 0}).read() == values);
  EXPECT_THAT(buffer.slice(0, 3).read(), ElementsAre(0, 0, 2500));
  EXPECT_THAT(buffer.slice(values.size() + 1, 1).read(), ElementsAre(0));
}

TEST_P(Views, TilesAndColumnBlocksAreIndependent) {
  for (const std::int64_t height : {5, 20}) {
    auto x = device.buffer_from(iota(400)).reshape({20, 20});
    auto y = device.buffer<uint32_t>(400).reshape({20, 20});
    auto list = device.commands();
    for (std::int64_t row = 0; row < 20; row += height) {
      for (std::int64_t column = 0; column < 20; column += 4) {
        list.dispatch(common("mix_tile"), threads(4, height), x.subview({row, column}, {height, 4}),
                      y.subview({row, column}, {height, 4}), 1U);
      }
    }
    EXPECT_EQ(list.schedule().barriers, 0);
    list.submit();
    EXPECT_EQ(y.read(), iota(400, 1));
  }
}

TEST_P(Views, TensorsTakeAnyStrides) {
  auto x = device.buffer_from(iota(6)).reshape({2, 3});
  auto y = device.buffer<uint32_t>(6).reshape({3, 2});
  auto list = device.commands();
  list.dispatch(common("mix_tile"), threads(2, 3), x.transpose({1, 0}), y, 0U);
  list.dispatch(common("mix_tile"), threads(2, 3), x.view({2}, {-1}, 5).broadcast({3, 2}), y, 0U);
  // One matrix's columns as both input and output.
  list.dispatch(common("mix_tile"), threads(1, 3), y.subview({0, 0}, {3, 1}),
                y.subview({0, 1}, {3, 1}), 0U);
  EXPECT_ERROR(list.dispatch(common("mix_tile"), threads(1), x.reshape({6}), y, 0U),
               Errc::invalid_argument, "rank 2");
  EXPECT_ERROR(
      list.dispatch(common("mix_tile"), threads(1), y, x.slice(0, 1).broadcast({2, 3}), 0U),
      Errc::invalid_argument, "overlaps itself");
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(5, 44, 8, 56, 11, 68));
}

TEST_P(Views, SentinelsAroundFourGibibytesSurviveOrTheSizeIsRefused) {
  constexpr std::size_t kTwo = std::size_t{1} << 31;
  constexpr std::size_t kSize = 2 * kTwo + 4096;
  const Device own = fresh_device();
  if (own.info().max_buffer_bytes < kSize) {
    EXPECT_ERROR(own.buffer<std::uint8_t>(kSize), Errc::out_of_memory, "holds at most");
    return;
  }
  // Only the pages around the sentinels are ever touched.
  auto bytes = own.buffer<std::uint8_t>(kSize, {.zeroed = false});
  auto around = bytes.view({2, 8}, {kTwo, 1}, kTwo - 4);
  auto sum = own.buffer<uint32_t>(1);
  auto list = own.commands();
  list.fill(bytes.slice(0, 8), 9);
  list.fill(around, 1);
  list.fill(bytes.slice(kTwo - 1, 2), 2);
  list.copy(bytes.slice(kTwo - 2, 3), bytes.slice(2 * kTwo - 1, 3));
  list.dispatch(common(own, "total"), threads(2),
                bytes.slice(2 * kTwo - 4, 8).reinterpret(DType::u32), sum);
  list.submit();
  EXPECT_THAT(around.read(), ElementsAre(1, 1, 1, 2, 2, 1, 1, 1, 1, 1, 1, 1, 2, 2, 1, 1));
  EXPECT_THAT(bytes.slice(0, 8).read(), Each(9));
  EXPECT_THAT(sum.read(), ElementsAre(0x02020303));
}

}  // namespace
}  // namespace plait::test
