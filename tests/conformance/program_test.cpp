#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Programs);

TEST_P(Programs, ReplayWithoutZeroingAgain) {
  auto y = device.buffer<uint32_t>(2);
  auto list = device.commands();
  auto scratch = device.buffer<uint32_t>(2);
  list.dispatch(common("add"), threads(2), scratch, 1U);
  list.upload(iota(1, 7), y.slice(0, 1));
  list.copy(scratch.slice(0, 1), y.slice(1, 1));
  Program program = list.finish();
  EXPECT_EQ(list.size(), 0);
  for (int run = 0; run < 50; ++run) program.submit();
  EXPECT_THAT(y.read(), ElementsAre(7, 50));
}

TEST_P(Programs, EachSubmissionTakesTheArgumentsAsTheyAre) {
  for (const bool held : {false, true}) {
    auto y = device.buffer<uint32_t>(8);
    auto list = device.commands();
    const std::size_t add = list.dispatch(common("add"), threads(1), y, 0U);
    Program program = list.finish();
    std::optional<Busy> busy;
    if (held) busy.emplace(device.commands(), std::vector<Use>{{y, Access::write}});
    for (uint32_t run = 0; run < 8; ++run) {
      program.set(add, "amount", 1U << run);
      program.set(add, threads(run));
      program.submit();
    }
    program.set(add, "y", y.slice(7, 1));
    program.set(add, indirect(device.buffer_from(iota(3, 1)), threads(1)));
    program.submit();
    busy.reset();
    EXPECT_THAT(y.read(), ElementsAre(254, 252, 248, 240, 224, 192, 128, 128));
  }
}

TEST_P(Programs, RebindSwapsAllAtOnceAndViewsFollow) {
  auto a = device.buffer<uint32_t>(4);
  auto b = device.buffer<uint32_t>(6).slice(2, 4);
  std::vector<uint32_t> seen;
  auto list = device.commands();
  list.dispatch(common("next"), threads(2), a.slice(0, 2), b.slice(0, 2));
  list.copy(a.view({2}, {-1}, 1), b.slice(2, 2));
  list.host({{b.slice(0, 1)}}, [&](auto uses) {
    const auto mapping = uses[0].buffer.template as<uint32_t>().map();
    seen.push_back(mapping.span()[0]);
  });
  Program program = list.finish();
  for (int run = 0; run < 4; ++run) {
    program.submit().wait();
    program.rebind({{a, b}, {b, a}});
  }
  EXPECT_THAT(a.read(), ElementsAre(4, 4, 3, 3));
  EXPECT_THAT(seen, ElementsAre(1, 2, 3, 4));
}

TEST_P(Programs, EveryViewOfATileFollowsItButNothingLarger) {
  auto matrix = device.buffer<uint32_t>(8).reshape({2, 4});
  const auto tile = matrix.subview({0, 0}, {2, 2});
  auto list = device.commands();
  list.fill(matrix, 1);
  list.fill(tile, 2);
  list.fill(tile.view({2}, {5}), 3);
  Program program = list.finish();
  program.rebind({{tile, matrix.subview({0, 2}, {2, 2})}});
  program.submit();
  EXPECT_THAT(matrix.read(), ElementsAre(1, 1, 3, 2, 1, 1, 2, 3));
}

TEST_P(Programs, AChangeInOverlapReschedules) {
  auto a = device.buffer_from(iota(4));
  auto b = device.buffer<uint32_t>(4);
  auto c = device.buffer<uint32_t>(4);
  auto d = device.buffer<uint32_t>(4);
  auto list = device.commands();
  list.dispatch(common("slow_copy"), threads(4), a, b, 20'000U, 0U);
  list.dispatch(common("next"), threads(4), c, d);
  Program program = list.finish();
  program.submit();
  EXPECT_EQ(program.schedule().barriers, 0);
  a.write(iota(4, 10));
  program.rebind({{c, b}});
  EXPECT_EQ(program.schedule().barriers, 1);
  program.submit();
  EXPECT_EQ(d.read(), iota(4, 11));
  program.rebind({{d, b}});  // Now in place.
  program.submit();
  EXPECT_EQ(b.read(), iota(4, 11));
}

TEST_P(Programs, ABadChangeChangesNothing) {
  auto a = device.buffer_from(iota(8));
  auto x = a.slice(0, 4);
  auto y = device.buffer<uint32_t>(4);
  auto list = device.commands();
  list.dispatch(common("mix"), threads(4), x, per_thread(y), 0U);
  list.fill(a.slice(7, 1), 1);
  Program program = list.finish();
  const auto kInvalid = Errc::invalid_argument;
  EXPECT_ERROR(program.rebind({{y, a.slice(2, 4)}}), kInvalid, "overlaps");
  EXPECT_ERROR(program.rebind({{y, a}}), kInvalid, "its replacement");
  EXPECT_ERROR(program.rebind({{y, device.buffer<float>(4)}}), kInvalid, "f32");
  EXPECT_ERROR(program.rebind({{device.buffer<uint32_t>(4), y}}), kInvalid, "uses no view");
  EXPECT_ERROR(program.rebind({{y, Device::open("cpu").buffer<uint32_t>(4)}}), Errc::wrong_device,
               "'y'");
  EXPECT_ERROR(program.set(0, "y", a.slice(1, 4)), kInvalid, "overlaps");
  EXPECT_ERROR(program.set(0, "salt", -1), kInvalid, "does not fit");
  EXPECT_ERROR(program.set(0, "pepper", 1), kInvalid, "no parameter 'pepper'");
  EXPECT_ERROR(program.set(0, threads(3)), kInvalid, "per_thread");
  EXPECT_ERROR(program.set(1, threads(3)), kInvalid, "no dispatch");
  EXPECT_ERROR(program.set(2, "salt", 1), kInvalid, "no dispatch");
  program.submit();
  EXPECT_EQ(y.read(), iota(4));
}

TEST_P(Programs, LetGoOfWhatWasReplaced) {
  const Device own = fresh_device();
  auto list = own.commands();
  list.dispatch(common(own, "add"), threads(1), own.buffer<uint32_t>(1), 1U);
  Program program = list.finish();
  for (int run = 0; run < 10; ++run) {
    program.set(0, "y", own.buffer<uint32_t>(1));
    program.submit().wait();
  }
  EXPECT_EQ(own.memory().active, 256);
}

}  // namespace
}  // namespace plait::test
