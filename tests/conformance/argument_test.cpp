// A mistake throws at the call that makes it, and changes nothing.
#include <limits>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Arguments);

TEST_P(Arguments, AreCheckedAgainstTheSignature) {
  const Kernel saxpy = common("saxpy");
  auto x = device.buffer<float>(8);
  auto y = device.buffer<float>(8);
  auto counts = device.buffer<uint32_t>(8, {.label = "counts"});
  auto list = device.commands();
  const auto kInvalid = Errc::invalid_argument;
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, y), kInvalid,
               "takes 3 arguments (x, y, a), but got 2");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, 1.0F, 1.0F), kInvalid, "'y' takes a buffer");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, y, y), kInvalid,
               "'a' takes f32, but got a buffer");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, counts, 1.0F), kInvalid,
               "dispatch 'saxpy': parameter 'y' takes f32, but buffer 'counts' holds u32");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, y, std::array<float, 2>{}), kInvalid,
               "a value of 8 bytes");
  EXPECT_ERROR(list.dispatch(saxpy, threads(9), x, per_thread(y), 1.0F), kInvalid,
               "8 elements for 9 threads");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), accumulating(x), y, 1.0F), kInvalid, "read-only");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, y, per_thread(1.0F)), kInvalid, "is a value");
  EXPECT_ERROR(list.dispatch(saxpy, threads(8), x, Buffer<float>(), 1.0F), kInvalid,
               "'y' got an empty handle");
  EXPECT_ERROR(list.dispatch(Kernel(), threads(8)), kInvalid, "empty handle");
  EXPECT_ERROR(list.dispatch(saxpy, threads(4), x.view({4}, {2}), y, 1.0F), kInvalid,
               "takes a dense view");
  EXPECT_EQ(list.size(), 0);
  EXPECT_EQ(list.dispatch(saxpy, threads(8), per_thread(x), counts.reinterpret(DType::f32), 1.0F),
            0);
}

TEST_P(Arguments, GoByNameInAnyOrder) {
  const Kernel saxpy = common("saxpy");
  auto x = device.buffer_from(std::vector{1.0F});
  auto y = device.buffer<float>(1);
  auto list = device.commands();
  list.dispatch(saxpy, threads(1), named("a", 1), named("y", y), named("x", x));
  list.dispatch(saxpy, threads(1), x, named("a", 10.0), named("y", per_thread(y)));
  const std::vector<Arg> stored = {x, named("a", 100), per_thread(named("y", y))};
  list.dispatch_args(saxpy, threads(1), stored);
  const float a = 1000;
  const std::array views = {ArgView::of(x), ArgView::bytes(std::as_bytes(std::span(&a, 1))),
                            ArgView::of(y)};
  list.dispatch_views(saxpy, threads(1), views, std::array<std::string_view, 3>{"", "a", "y"});
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(1111));
}

TEST_P(Arguments, MistakesInNamesAreRefused) {
  const Kernel saxpy = common("saxpy");
  auto x = device.buffer<float>(1);
  auto list = device.commands();
  const auto call = [&](const auto&... args) { list.dispatch(saxpy, threads(1), args...); };
  const auto kInvalid = Errc::invalid_argument;
  EXPECT_ERROR(call(x, x, named("b", 1)), kInvalid,
               "dispatch 'saxpy' has no parameter 'b'; it has: x, y, a");
  EXPECT_ERROR(call(x, named("x", x), named("a", 1)), kInvalid, "is given 'x' twice");
  EXPECT_ERROR(call(x, named("a", 1)), kInvalid, "no argument for 'y'");
  EXPECT_ERROR(call(x, named("a", 1), x), kInvalid, "`args[2]` has no name");
  EXPECT_ERROR(call(x, x, 1, 1, named("a", 1)), kInvalid, "takes 3 arguments (x, y, a), but got 5");
  EXPECT_ERROR(call(x, x, named("a", x)), kInvalid, "'a' takes f32, but got a buffer");
  EXPECT_ERROR(list.dispatch_args(saxpy, threads(1), std::vector<Arg>(100, x)), kInvalid,
               "got 100");
  const std::array views = {ArgView::of(x), ArgView::of(x)};
  EXPECT_ERROR(list.dispatch_views(saxpy, threads(1), views, std::array<std::string_view, 1>{"y"}),
               kInvalid, "1 names for 2 arguments");
  EXPECT_EQ(list.size(), 0);
}

TEST_P(Arguments, NumbersConvertOnlyIfTheyFit) {
  auto y = device.buffer<uint32_t>(1);
  auto x = device.buffer_from(std::vector{1.0F});
  auto z = device.buffer<float>(1);
  auto list = device.commands();
  const auto add = [&](auto amount) { list.dispatch(common("add"), threads(1), y, amount); };
  enum class Amount : std::uint8_t { one = 1 };
  add(Amount::one);
  add(std::size_t{10});
  add(100.0);
  EXPECT_ERROR(add(-1), Errc::invalid_argument, "the i32 -1 does not fit");
  EXPECT_ERROR(add(0.5), Errc::invalid_argument, "0.5 does not fit");
  EXPECT_ERROR(add(std::uint64_t{1} << 32), Errc::invalid_argument, "4294967296 does not fit");
  EXPECT_ERROR(list.dispatch(common("saxpy"), threads(1), x, z, 1e300), Errc::invalid_argument,
               "does not fit");
  const std::vector<Arg> stored = {x, z, 0.25};
  list.dispatch_args(common("saxpy"), threads(1), stored);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(111));
  EXPECT_THAT(z.read(), ElementsAre(0.25F));
}

TEST_P(Arguments, OfAnotherDeviceAreRefused) {
  const Device other = Device::open("cpu");
  auto theirs = other.buffer<uint32_t>(1);
  auto ours = device.buffer<uint32_t>(1);
  auto list = device.commands();
  EXPECT_ERROR(list.dispatch(common("add"), threads(1), theirs, 1U), Errc::wrong_device,
               "parameter 'y'");
  EXPECT_ERROR(list.dispatch(common(other, "add"), threads(1), ours, 1U), Errc::wrong_device,
               "the kernel");
  EXPECT_ERROR(list.fill(theirs, 1), Errc::wrong_device, "fill");
  EXPECT_ERROR(list.copy(theirs, other.buffer<uint32_t>(1)), Errc::wrong_device, "copy");
  EXPECT_ERROR(list.host({{theirs}}, [](auto) {}), Errc::wrong_device, "host step");
}

TEST_P(Arguments, MayBeTheSameViewButOverlapOnlyIfMarked) {
  auto a = device.buffer_from(iota(8));
  auto list = device.commands();
  list.dispatch(common("mix"), threads(8), a, a, 0U);
  EXPECT_ERROR(list.dispatch(common("next"), threads(2), a.slice(0, 4), a.slice(2, 4)),
               Errc::invalid_argument, "parameter 'x' overlaps parameter 'y'");
  list.dispatch(common("next"), threads(2), a.slice(0, 4), aliased(a.slice(2, 4)));
  EXPECT_ERROR(list.copy(a.slice(0, 4), a.slice(3, 4)), Errc::invalid_argument,
               "the source overlaps the target");
  list.submit();
  EXPECT_THAT(a.read(), ElementsAre(0, 4, 1, 5, 16, 20, 24, 28));
}

TEST_P(Arguments, EmptyHandlesThrow) {
  EXPECT_ERROR(Device().commands(), Errc::invalid_argument, "device is an empty handle");
  EXPECT_ERROR(Buffer<float>().read(), Errc::invalid_argument, "buffer is an empty handle");
  EXPECT_ERROR(Commands().submit(), Errc::invalid_argument, "list is an empty handle");
  EXPECT_ERROR(Submission().wait(), Errc::invalid_argument, "submission is an empty handle");
  EXPECT_ERROR(Program().submit(), Errc::invalid_argument, "program is an empty handle");
  EXPECT_ERROR(Library().kernel("k"), Errc::invalid_argument, "library is an empty handle");
  EXPECT_ERROR(Stream().commands(), Errc::invalid_argument, "stream is an empty handle");
  EXPECT_ERROR(device.commands().wait(Event(), 1), Errc::invalid_argument,
               "event is an empty handle");
}

TEST_P(Arguments, ForeignKernelNeedsCodeForTheDevice) {
  EXPECT_ERROR(device.kernel({.entry = "nothing", .parameters = {}}), Errc::backend_not_compiled,
               "nothing");
  EXPECT_ERROR(device.kernel({.entry = "twice", .parameters = {reads<int>("a"), value<int>("a")}}),
               Errc::invalid_argument, "'a' is declared twice");
}

PLAIT_SUITE(Grids);

TEST_P(Grids, RunExactlyTheirThreads) {
  for (const auto& [x, y, z] : {std::array{1U, 1U, 1U}, {5, 7, 3}, {2, 3, 2}, {0, 4, 4}}) {
    auto visits = device.buffer<uint32_t>(10 * 10 * 10);
    auto list = device.commands();
    list.dispatch(common("visit"), threads(x, y, z), visits, 10U, 10U);
    list.submit();
    const auto seen = visits.read();
    for (uint32_t at = 0; at < seen.size(); ++at) {
      ASSERT_EQ(seen[at], at % 10 < x && at / 10 % 10 < y && at / 100 < z ? 1 : 0) << at;
    }
  }
}

TEST_P(Grids, AroundTheGroupLimitTouchEachElementOnce) {
  const auto group = common("visit").group_size();
  for (std::size_t axis = 0; axis < 3; ++axis) {
    for (const uint32_t count : {65'535, 65'536, 65'537}) {
      std::array<uint32_t, 3> extent = {1, 1, 1};
      extent[axis] = count * group[axis];
      auto visits = device.buffer<uint32_t>(extent[axis] + 1);
      auto list = device.commands();
      list.dispatch(common("visit"), threads(extent[0], extent[1], extent[2]), visits, extent[0],
                    extent[1]);
      list.submit();
      std::vector<uint32_t> expected(extent[axis], 1);
      expected.push_back(0);
      ASSERT_TRUE(visits.read() == expected) << count << " groups along axis " << axis;
    }
  }
}

TEST_P(Grids, PastA32BitIndexAreRefused) {
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  EXPECT_ERROR(list.dispatch(common("add"), threads(std::uint64_t{1} << 32), y, 1U),
               Errc::invalid_argument, "32-bit");
  EXPECT_ERROR(list.dispatch(common("add"), groups(SIZE_MAX), y, 1U), Errc::invalid_argument,
               "32-bit");
}

TEST_P(Grids, IndirectCountsAreReadOnTheDeviceAndClamped) {
  auto counts = device.buffer<uint32_t>(5);
  for (const uint32_t asked : {0, 1, 2, 1000, 1, 0, 2, 3}) {
    auto y = device.buffer<uint32_t>(256);
    auto list = device.commands();
    list.fill(counts, 1);
    list.dispatch(common("add"), threads(1), counts.slice(1, 1), asked - 1);
    list.dispatch(common("add"), indirect(counts.slice(1, 3), threads(150)), y, 1U);
    EXPECT_EQ(list.schedule().barriers, 2);
    list.submit();
    std::vector<uint32_t> expected(std::min(64 * asked, 150U), 1);
    expected.resize(256);
    ASSERT_EQ(y.read(), expected) << asked;
  }
  EXPECT_ERROR(indirect(counts, groups(1)), Errc::invalid_argument, "3 dense elements");
  EXPECT_ERROR(device.commands().dispatch(common("add"), indirect(counts.slice(0, 3), groups(1)),
                                          counts, 1U),
               Errc::invalid_argument, "its own counts");
}

}  // namespace
}  // namespace plait::test
