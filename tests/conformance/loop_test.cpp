// Every at_most here is small enough that a loop whose condition is misread still ends soon.
#include <algorithm>

#include <plait/ops.hpp>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Loops);

constexpr uint32_t kMinusOne = 0xffffffff;

// Records a loop that counts `left` down, and adds 1 to all of `y` in each turn. Returns its index.
std::size_t count_down(Commands& list, const Kernel& add, const Buffer<uint32_t>& left,
                       std::int64_t at_most, const Buffer<uint32_t>& y) {
  return list.repeat_while(left, at_most, [&] {
    list.dispatch(add, threads(y.size()), y, 1U);
    list.dispatch(add, threads(1), left, kMinusOne);
  });
}

TEST_P(Loops, EndOnTheConditionOrAtTheBound) {
  struct Case {
    uint32_t wanted, at_most;
  };
  for (const auto [wanted, at_most] : std::vector<Case>{
           {0, 9}, {1, 9}, {9, 9}, {12, 9}, {3, 0}, {3, 1}, {16, 99}, {99, 33}, {75, 1'000'000}}) {
    auto left = device.buffer_from(iota(1, wanted));
    auto y = device.buffer<uint32_t>(70);
    auto list = device.commands();
    count_down(list, common("add"), left, at_most, y);
    list.submit();
    const uint32_t turns = std::min(wanted, at_most);
    EXPECT_THAT(y.read(), Each(turns)) << wanted << " of at most " << at_most;
    EXPECT_THAT(left.read(), ElementsAre(wanted - turns));
  }
}

TEST_P(Loops, TheConditionIsAnyNumberThatIsNotZero) {
  const auto holds = [&](const AnyBuffer& condition) {
    auto y = device.buffer<uint32_t>(1);
    auto list = device.commands();
    list.when(condition, [&] { list.fill(y, 1); });
    list.submit();
    return y.read()[0] == 1;
  };
  const auto bytes = device.buffer_from(std::vector<std::uint8_t>{9, 0, 9, 128, 0, 0, 0, 1});
  EXPECT_FALSE(holds(bytes.slice(1, 1)));
  EXPECT_TRUE(holds(bytes.slice(3, 1)));
  EXPECT_FALSE(holds(bytes.reinterpret(DType::boolean).slice(6, 1)));
  EXPECT_FALSE(holds(bytes.reinterpret(DType::i16).slice(2, 1)));
  EXPECT_TRUE(holds(bytes.reinterpret(DType::i16).slice(3, 1)));
  const auto words = device.buffer_from(std::vector<uint32_t>{0, 0x80000000, 0x7fc00000, 1});
  EXPECT_TRUE(holds(words.slice(1, 1)));
  EXPECT_FALSE(holds(words.reinterpret(DType::f32).slice(1, 1))) << "minus zero";
  EXPECT_TRUE(holds(words.reinterpret(DType::f32).slice(2, 1))) << "NaN";
  EXPECT_TRUE(holds(words.reinterpret(DType::f32).slice(3, 1))) << "subnormal";
  EXPECT_FALSE(holds(words.reinterpret(DType::f16).slice(3, 1)));
  EXPECT_TRUE(holds(words.reinterpret(DType::u64).slice(0, 1)));
  EXPECT_FALSE(holds(words.reinterpret(DType::f64).slice(0, 1)));
}

TEST_P(Loops, ABodyThatClearsItsConditionStillRunsToItsEnd) {
  auto flag = device.buffer_from(iota(1, 1));
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.repeat_while(flag, 50, [&] {
    list.fill(flag, 0);
    list.dispatch(common("mix"), threads(1), flag, y, 7U);
  });
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(7));
}

TEST_P(Loops, NestSixteenDeep) {
  auto flag = device.buffer_from(iota(1, 1));
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  for (int depth = 0; depth < 16; ++depth) list.begin_repeat_while(flag, depth % 5 == 0 ? 2 : 1);
  EXPECT_ERROR(list.begin_when(flag), Errc::unsupported, "at most 16 deep");
  list.dispatch(common("add"), threads(1), y, 1U);
  for (int depth = 0; depth < 16; ++depth) list.end_body();
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(16));
}

TEST_P(Loops, SkipLargeGridsAndTransfers) {
  constexpr std::size_t kCount = 100'000;
  auto left = device.buffer_from(iota(1, 3));
  auto x = device.buffer<uint32_t>(kCount);
  auto y = device.buffer<uint32_t>(kCount);
  auto list = device.commands();
  list.repeat_while(left, 40, [&] {
    list.copy(y, x);
    list.dispatch(common("next"), threads(kCount), x, y);
    list.fill(x, 77);
    list.dispatch(common("add"), threads(1), left, kMinusOne);
  });
  list.fill(x.slice(1, kCount - 1), 5);
  list.when(left, [&] { list.fill(y, 0); });
  list.submit();
  EXPECT_THAT(y.read(), Each(3));
  EXPECT_THAT(x.slice(0, 2).read(), ElementsAre(77, 5));
}

TEST_P(Loops, TakeUploadsAndProducts) {
  constexpr std::size_t kSide = 64;
  auto left = device.buffer_from(iota(1, 3));
  auto x = device.buffer_from(std::vector(kSide * kSide, 1.0F)).reshape({kSide, kSide});
  auto list = device.commands();
  const auto a = list.temporary<float>({kSide, kSide});
  list.repeat_while(left, 10, [&] {
    const auto product = list.temporary<float>({kSide, kSide});
    list.upload(std::vector(kSide * kSide, 2.0F / kSide), a);
    ops::matmul(list, a, x, product);
    list.copy(product, x);
    list.fill(a, 0);
    list.dispatch(common("add"), threads(1), left, kMinusOne);
  });
  list.submit();
  EXPECT_THAT(x.read(), Each(8.0F));
}

TEST_P(Loops, ATemporaryKeepsItsValueFromTurnToTurn) {
  auto left = device.buffer_from(iota(1, 4));
  auto started = device.buffer<uint32_t>(1);
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.repeat_while(left, 20, [&] {
    const auto carried = list.temporary<uint32_t>({1});
    const auto later = list.temporary<uint32_t>({1});
    list.when(started, [&] { list.dispatch(common("mix"), threads(1), carried, y, 0U); });
    list.copy(left, carried);
    list.dispatch(common("mix"), threads(1), carried, started, 0U);
    list.dispatch(common("next"), threads(1), started, later);
    list.copy(later, started);
    list.dispatch(common("add"), threads(1), left, kMinusOne);
  });
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre((4 * 3 + 3) * 3 + 2));
}

TEST_P(Loops, AreOrderedAgainstOtherListsAndHostSteps) {
  auto left = device.buffer<uint32_t>(1);
  auto y = device.buffer<uint32_t>(1);
  auto copies = device.buffer<uint32_t>(4);
  uint32_t seen = 0;
  for (uint32_t round = 0; round < 4; ++round) {
    auto list = device.commands();
    list.fill(left, 40);
    list.submit();
    count_down(list, common("add"), left, 1000, y);
    if (round == 3) {
      list.host({{left, Access::write}}, [&](auto) { ++seen; });
      list.when(y, [&] { list.dispatch(common("add"), threads(1), y, 1000U); });
    }
    list.submit();
    list.copy(y, copies.slice(round, 1));
    list.submit();
  }
  EXPECT_THAT(copies.read(), ElementsAre(40, 80, 120, 1160));
  device.synchronize();
  EXPECT_EQ(seen, 1);
}

TEST_P(Loops, EachSubmissionOfAProgramTakesTheArgumentsAsTheyAre) {
  auto yes = device.buffer_from(iota(1, 1));
  auto y = device.buffer<uint32_t>(4);
  auto other = device.buffer<uint32_t>(4);
  auto list = device.commands();
  std::size_t add = 0;
  const std::size_t loop =
      list.repeat_while(yes, 30, [&] { add = list.dispatch(common("add"), threads(4), y, 1U); });
  Program program = list.finish();
  program.submit();
  program.submit();
  program.set(add, "amount", 100U);
  program.submit();
  program.set(loop, "at_most", 2);
  program.set(add, threads(2));
  program.submit();
  program.set(add, threads(0));
  program.submit();
  program.set(add, threads(1));
  program.rebind({{y, other}});
  program.submit();
  program.set(add, "y", other.slice(1, 1));
  program.submit();
  program.rebind({{yes, other.slice(3, 1)}});
  program.submit();
  program.set(loop, "condition", y.slice(3, 1));
  program.submit();
  EXPECT_THAT(y.read(), ElementsAre(3260, 3260, 3060, 3060));
  EXPECT_THAT(other.read(), ElementsAre(200, 400, 0, 0));

  EXPECT_ERROR(program.set(loop, "at_most", -1), Errc::invalid_argument, "at_most is -1");
  EXPECT_ERROR(program.set(loop, "at_most", 1.5), Errc::invalid_argument, "a whole number");
  EXPECT_ERROR(program.set(loop, "at_most", y), Errc::invalid_argument, "a whole number");
  EXPECT_ERROR(program.set(loop, "condition", y), Errc::invalid_argument, "one number or bool");
  EXPECT_ERROR(program.set(loop, "condition", 1), Errc::invalid_argument, "must be a buffer");
  EXPECT_ERROR(program.set(loop, "turns", 1), Errc::invalid_argument, "no parameter 'turns'");
  EXPECT_ERROR(program.set(loop, threads(1)), Errc::invalid_argument, "is no dispatch");
}

TEST_P(Loops, ALoopThatIsStillRunningKeepsItsArguments) {
  auto yes = device.buffer_from(iota(1, 1));
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  const std::size_t loop =
      list.repeat_while(yes, 300, [&] { list.dispatch(common("add"), threads(1), y, 1U); });
  Program program = list.finish();
  program.submit();
  program.set(loop + 1, "amount", 1000U);
  program.set(loop, "at_most", 100);
  program.submit();
  EXPECT_THAT(y.read(), ElementsAre(100'300));
}

TEST_P(Loops, WhatABodyRefusesLeavesTheListUsable) {
  auto flag = device.buffer_from(iota(1, 1));
  auto y = device.buffer<uint32_t>(1);
  const Event event = device.event();
  auto list = device.commands();
  EXPECT_ERROR(list.when(AnyBuffer(), [] {}), Errc::invalid_argument, "an empty handle");
  EXPECT_ERROR(list.when(y.slice(0, 0), [] {}), Errc::invalid_argument, "one number or bool");
  EXPECT_ERROR(list.when(flag, {}), Errc::invalid_argument, "an empty function");
  EXPECT_ERROR(list.repeat_while(flag, 1LL << 32, [] {}), Errc::invalid_argument, "at_most is");
  EXPECT_ERROR(list.end_body(), Errc::invalid_argument, "no body has begun");
  const auto foreign = Device::open("cpu").buffer<uint32_t>(1);
  EXPECT_ERROR(list.when(foreign, [] {}), Errc::wrong_device, "when: the condition is");
  list.repeat_while(flag, 3, [&] {
    const char* const where = "cannot be in the body of repeat_while (command 0)";
    EXPECT_ERROR(list.host({}, [](auto) {}), Errc::invalid_argument, where);
    EXPECT_ERROR(list.wait(event, 1), Errc::invalid_argument, where);
    EXPECT_ERROR(list.signal(event, 1), Errc::invalid_argument, where);
    EXPECT_ERROR(list.copy(foreign, y), Errc::invalid_argument, where);
    EXPECT_ERROR(list.submit(), Errc::invalid_argument, where);
    EXPECT_ERROR(list.enqueue(), Errc::invalid_argument, where);
    EXPECT_ERROR(list.finish(), Errc::invalid_argument, where);
    EXPECT_ERROR(list.schedule(), Errc::invalid_argument, where);
    const auto thrower = [&] {
      list.fill(y, 99);
      list.begin_when(flag);
      throw std::runtime_error("on purpose");
    };
    EXPECT_THROW(list.when(flag, thrower), std::runtime_error);
    EXPECT_EQ(list.size(), 1);
    list.dispatch(common("add"), threads(1), y, 1U);
  });
  list.repeat_while(flag, 1'000'000, [] {});
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3));
}

TEST_P(Loops, AFillThatMayNotRunDoesNotMendFailedBytes) {
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  record_failure(list, y);
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  list.when(device.buffer<uint32_t>(1), [&] { list.fill(y, 1); });
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  EXPECT_ERROR(y.read(), Errc::execution_failed, "on purpose");
}

TEST_P(Loops, AWrongIndexInABodyNamesTheUsersCommand) {
  for (const bool checked : {false, true}) {
    const Device own = Device::open(device.info().id, {.checked = checked});
    const auto all = own.buffer_from(iota(16, 1));
    auto list = own.commands();
    const auto scratch = list.temporary<uint32_t>({1});
    list.fill(scratch, 3);
    list.repeat_while(scratch, 20, [&] {
      list.dispatch(common(own, "add"), threads(1), scratch, kMinusOne);
      list.when(all.slice(8, 1),
                [&] { list.dispatch(common(own, "add"), threads(5), all.slice(0, 4), 1U); });
    });
    EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds, "'add' (command 4 of its list)");
    EXPECT_EQ(all.slice(4, 12).read(), iota(12, 5));
  }
}

TEST_P(Loops, AWrongIndexInABodyFailsOnlyItsOwnSubmissionOfAProgram) {
  const auto all = device.buffer<uint32_t>(16);
  const auto wrong = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.when(wrong, [&] { list.dispatch(common("add"), threads(5), all.slice(0, 4), 1U); });
  Program program = list.finish();
  const Event open = device.event();
  list.wait(open, 1);
  list.fill(wrong, 0);
  list.submit();
  const Submission right = program.submit();
  list.fill(wrong, 1);
  list.submit();
  const Submission failing = program.submit();
  open.signal(1);
  right.wait();
  EXPECT_ERROR(failing.wait(), Errc::out_of_bounds, "index 4 is out of bounds");
  EXPECT_THAT(all.slice(4, 12).read(), testing::Each(0U));
}

TEST_P(Loops, TheScheduleShowsALoopAsOneCommandAndThenItsBody) {
  auto left = device.buffer<uint32_t>(1, {.label = "left"});
  auto y = device.buffer<uint32_t>(1, {.label = "y"});
  auto list = device.commands();
  list.fill(y, 0);
  list.repeat_while(left, 8, [&] {
    list.dispatch(common("mix"), threads(1), left, y, 0U);
    list.when(y, [&] { list.fill(left, 0); });
  });
  list.fill(device.buffer<uint32_t>(1), 1);
  const Schedule schedule = list.schedule();
  list.submit();
  EXPECT_EQ(schedule.explain(),
            "6 commands, 2 barriers\n"
            "#1 repeat_while runs #2 to #5 at most 8 times, while left is not zero\n"
            "#3 when runs #4 to #4 at most once, if y is not zero\n"
            "#1 repeat_while after #0 fill: read after write on y, bytes 0 to 4\n"
            "#1 repeat_while after #0 fill: write after write on y, bytes 0 to 4\n"
            "#3 when after #2 dispatch 'mix': write after read on left, bytes 0 to 4\n"
            "#3 when after #2 dispatch 'mix': read after write on y, bytes 0 to 4\n");
  EXPECT_THAT(schedule.dot(), HasSubstr("subgraph cluster_3"));
}

TEST_P(Loops, TheProfileCountsEachTurn) {
  const Device own = Device::open(device.info().id, {.profile = true});
  auto left = own.buffer_from(iota(1, 7));
  auto y = own.buffer<uint32_t>(1);
  auto list = own.commands();
  reset_profile(own);
  count_down(list, common(own, "add"), left, 100, y);
  list.submit().wait();
  const std::vector<ProfileRow> rows = profile(own).rows;
  const auto add = std::ranges::find(rows, "add", &ProfileRow::name);
  if (std::ranges::count(rows, "(lists, timed by the host)", &ProfileRow::name) == 0) {
    ASSERT_NE(add, rows.end());
    EXPECT_EQ(add->calls, 14);
  }
  EXPECT_THAT(y.read(), ElementsAre(7));
}

TEST_P(Loops, RunOnStreamsAndTakeNativeCommands) {
  REQUIRE_FEATURE(Feature::native_interop);
  auto left = device.buffer_from(iota(1, 5));
  auto y = device.buffer<uint32_t>(1);
  int calls = 0;
  const Stream stream = device.stream();
  auto list = stream.commands();
  list.repeat_while(left, 20, [&] {
    list.native({{y}}, [&](void*, auto) { ++calls; });
    list.dispatch(common("add"), threads(1), left, kMinusOne);
  });
  list.submit();
  stream.synchronize();
  EXPECT_EQ(calls, 5);
}

}  // namespace
}  // namespace plait::test
