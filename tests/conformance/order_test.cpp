// Results are as if every command ran alone, with as few barriers as that allows.
#include <random>
#include <thread>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Order);

constexpr std::size_t kLargeEnoughToRace = 1 << 18;
constexpr uint32_t kSlow = 20'000;

TEST_P(Order, SaxpyGivesTheRightAnswer) {
  auto x = device.buffer_from(std::vector<float>{1, 2, 3});
  auto y = device.buffer_from(std::vector<float>{10, 20, 30});
  auto list = device.commands();
  list.dispatch(common("saxpy"), threads(3), x, y, 2.0F);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(12, 24, 36));
}

TEST_P(Order, RecordingHasNoEffectUntilSubmission) {
  auto a = device.buffer<uint32_t>(4);
  auto first = device.commands();
  auto second = device.commands();
  first.fill(a, 1);
  second.fill(a, 2);
  EXPECT_THAT(a.read(), Each(0U));
  second.submit();
  first.submit();
  EXPECT_THAT(a.read(), Each(1U));
}

TEST_P(Order, LaterWriteDoesNotReachEarlierCopy) {
  auto a = device.buffer<uint32_t>(kLargeEnoughToRace);
  auto b = device.buffer<uint32_t>(a.size());
  auto list = device.commands();
  list.fill(a, 1);
  list.copy(a, b);
  list.fill(a, 2);
  list.submit();
  EXPECT_EQ(b.read(), std::vector<uint32_t>(b.size(), 1));
}

TEST_P(Order, SlowReaderSeesOnlyOldValues) {
  for (const bool across_lists : {false, true}) {
    auto x = device.buffer_from(iota(256));
    auto y = device.buffer<uint32_t>(256);
    auto list = device.commands();
    list.dispatch(common("slow_copy"), threads(256), x, y, kSlow, 0U);
    if (across_lists) list.submit();
    list.fill(x.slice(100, 100), 7);
    list.submit();
    x.slice(0, 50).write(iota(50, 900));
    EXPECT_EQ(y.read(), iota(256));
  }
}

TEST_P(Order, EachDispatchSeesTheUploadBeforeIt) {
  auto x = device.buffer<uint32_t>(1);
  auto seen = device.buffer<uint32_t>(2);
  auto list = device.commands();
  for (uint32_t value : {1, 2}) {
    list.upload(std::span(&value, 1), x);
    list.dispatch(common("mix"), threads(1), x, seen.slice(value - 1, 1), 0U);
  }
  list.submit();
  EXPECT_THAT(seen.read(), ElementsAre(1, 2));
}

// Repeated until a back end that lowers recurring lists has done so.
TEST_P(Order, ConsumersBehindASlowProducerReadFreshData) {
  auto source = device.buffer<uint32_t>(512);
  auto weights = device.buffer<uint32_t>(512);
  auto idle = device.buffer<uint32_t>(512);
  auto out = device.buffer<uint32_t>(4 * 512);
  for (uint32_t round = 1; round <= 24; ++round) {
    auto list = device.commands();
    list.dispatch(common("add"), threads(512), source, 1U);
    list.dispatch(common("slow_copy"), threads(512), source, weights, kSlow / 4, 0U);
    list.dispatch(common("next"), threads(1), weights, idle);
    list.dispatch(common("next"), threads(1), idle, out);
    for (std::size_t part = 0; part < 4; ++part) {
      list.dispatch(common("next"), threads(512), weights, out.slice(part * 512, 512));
    }
    list.submit();
    ASSERT_THAT(out.read(), Each(round + 1));
  }
}

TEST_P(Order, BarriersAreOneFewerThanTheLongestChain) {
  const auto barriers = [&](std::size_t chains, std::size_t length) {
    auto y = device.buffer<uint32_t>(chains * 5);
    auto list = device.commands();
    for (std::size_t index = 0; index < chains * length; ++index) {
      list.dispatch(common("add"), threads(5), y.slice(index / length * 5, 5), 1U);
    }
    const Schedule schedule = list.schedule();
    list.submit();
    EXPECT_EQ(schedule.commands, chains * length);
    EXPECT_THAT(y.read(), Each(length));
    return schedule.barriers;
  };
  EXPECT_EQ(barriers(1, 100), 99);
  EXPECT_EQ(barriers(100, 1), 0);
  EXPECT_EQ(barriers(8, 10), 9);
}

TEST_P(Order, ScheduleExplainsEachDependency) {
  auto x = device.buffer<uint32_t>(16, {.label = "the \"input\""});
  auto y = device.buffer<uint32_t>(8, {.label = "output"});
  auto list = device.commands();
  list.fill(x, 1);
  list.dispatch(common("add"), threads(0), x, 1U);
  EXPECT_EQ(list.dispatch(common("next"), threads(8), x.slice(4, 8), y), 2);
  list.fill(x.slice(10, 6), 2);
  const Schedule schedule = list.schedule();
  EXPECT_EQ(schedule.commands, 3);
  EXPECT_EQ(
      schedule.explain(),
      "3 commands, 2 barriers\n"
      "#2 dispatch 'next' after #0 fill: read after write on the \"input\", bytes 16 to 48\n"
      "#3 fill after #0 fill: write after write on the \"input\", bytes 40 to 64\n"
      "#3 fill after #2 dispatch 'next': write after read on the \"input\", bytes 40 to 48\n");
  EXPECT_THAT(schedule.dot(), HasSubstr(R"(c0 -> c2 [label="read after write on the \"input\")"));
  EXPECT_EQ(schedule.dependencies(2).size(), 2);
}

TEST_P(Order, AccumulatingUsesNeedNoOrderAmongThemselves) {
  auto x = device.buffer_from(iota(100));
  auto sum = device.buffer<uint32_t>(1);
  auto out = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.fill(sum, 5);
  for (std::size_t part = 0; part < 10; ++part) {
    list.dispatch(common("total"), threads(10), x.slice(part * 10, 10), accumulating(sum));
  }
  list.copy(sum, out);
  EXPECT_EQ(list.schedule().barriers, 2);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(4955));
}

TEST_P(Order, ManySliceWritesThenManyWholeReads) {
  constexpr std::size_t kCount = 200;
  auto x = device.buffer<uint32_t>(kCount);
  auto sums = device.buffer<uint32_t>(kCount);
  for (uint32_t round = 1; round <= 6; ++round) {
    auto list = device.commands();
    for (std::size_t at = 0; at < kCount; ++at)
      list.dispatch(common("add"), threads(1), x.slice(at, 1), 1U);
    for (std::size_t at = 0; at < kCount; ++at) {
      list.dispatch(common("total"), threads(kCount), x, sums.slice(at, 1));
    }
    EXPECT_EQ(list.schedule().barriers, 1);
    list.submit();
    ASSERT_THAT(sums.read(), Each(kCount * round * (round + 1) / 2));
  }
}

TEST_P(Order, VeryLongListsRun) {
  constexpr std::size_t kLength = 100'000;
  auto y = device.buffer<uint32_t>(100);
  const Kernel add = common("add");
  auto list = device.commands();
  // An emulated GPU under validation would take minutes.
  const std::size_t length = device.info().software ? kLength / 50 : kLength;
  for (std::size_t at = 0; at < length; ++at)
    list.dispatch(add, threads(1), y.slice(at % 100, 1), 1U);
  list.submit();
  EXPECT_THAT(y.read(), Each(length / 100));
}

// Random commands over overlapping slices, beside a serial model and a brute-force level count.
class RandomList {
 public:
  RandomList(const Device& device, uint32_t seed) : list(device.commands()), random_(seed) {
    for (std::size_t index = 0; index < 3; ++index) {
      models.push_back(iota(kSize, index * 1000));
      buffers.push_back(device.buffer_from(models.back()));
    }
  }

  void record_one(const Kernel& mix, const Kernel& total, uint32_t salt) {
    const std::size_t count = 1 + random_() % 24;
    const Span from = span(count);
    Span to = span(count);
    while (meet(from, to)) to = span(count);
    uint32_t* target = &models[to.buffer][to.first];
    const uint32_t* source = &models[from.buffer][from.first];
    switch (random_() % 5) {
      case 0:
        list.fill(view(to), salt);
        std::fill_n(target, count, salt);
        return note({{to, Access::write}});
      case 1:
        list.upload(iota(count, salt), view(to));
        std::iota(target, target + count, salt);
        return note({{to, Access::write}});
      case 2:
        list.copy(view(from), view(to));
        std::copy_n(source, count, target);
        return note({{from, Access::read}, {to, Access::write}});
      case 3:
        to.count = 1;
        list.dispatch(total, threads(count), view(from), accumulating(view(to)));
        *target = std::accumulate(source, source + count, *target);
        return note({{from, Access::read}, {to, Access::accumulate}});
      default:
        list.dispatch(mix, threads(count), view(from), view(to), salt);
        for (std::size_t at = 0; at < count; ++at) target[at] = 3 * target[at] + source[at] + salt;
        return note({{from, Access::read}, {to, Access::write}});
    }
  }

  void submit() {
    EXPECT_EQ(list.schedule().barriers, deepest_);
    list.submit();
    earlier_.clear();
    deepest_ = 0;
  }

  std::vector<std::vector<uint32_t>> models;
  std::vector<Buffer<uint32_t>> buffers;
  Commands list;

 private:
  static constexpr std::size_t kSize = 96;
  struct Span {
    std::size_t buffer, first, count;
  };
  struct Touch {
    Span span;
    Access access;
    std::size_t level = 0;
  };

  static bool meet(const Span& a, const Span& b) {
    return a.buffer == b.buffer && a.first < b.first + b.count && b.first < a.first + a.count;
  }
  Span span(std::size_t count) { return {random_() % 3, random_() % (kSize - count + 1), count}; }
  Buffer<uint32_t> view(const Span& span) {
    return buffers[span.buffer].slice(span.first, span.count);
  }

  void note(const std::vector<Touch>& touches) {
    std::size_t level = 0;
    for (const Touch& own : touches) {
      for (const Touch& other : earlier_) {
        if (meet(own.span, other.span) &&
            (own.access != other.access || own.access == Access::write)) {
          level = std::max(level, other.level + 1);
        }
      }
    }
    for (const Touch& own : touches) earlier_.push_back({own.span, own.access, level});
    deepest_ = std::max(deepest_, level);
  }

  std::mt19937 random_;
  std::vector<Touch> earlier_;
  std::size_t deepest_ = 0;
};

// Each shape comes back several times, with other values and other memory.
TEST_P(Order, RandomListsMatchSerialExecution) {
  for (uint32_t run = 0; run < 48; ++run) {
    SCOPED_TRACE(run);
    RandomList random(device, run % 6);
    for (uint32_t step = 1; step <= 90; ++step) {
      random.record_one(common("mix"), common("total"), run * 100 + step);
      if (step % 30 == 0) random.submit();
    }
    for (std::size_t index = 0; index < random.buffers.size(); ++index) {
      ASSERT_EQ(random.buffers[index].read(), random.models[index]);
    }
  }
}

TEST_P(Order, ChangingOneArgumentOfARecurringListTakesEffect) {
  std::array buffers = {device.buffer<uint32_t>(64), device.buffer<uint32_t>(64)};
  std::array models = {std::vector<uint32_t>(64), std::vector<uint32_t>(64)};
  auto other = device.buffer<uint32_t>(8);
  std::array<uint32_t, 4> knobs = {0, 0, 1, 8};  // The buffer, the offset, the scalar, the length.
  for (uint32_t round = 0; round < 60; ++round) {
    if (round >= 12) knobs[round % 4] = round % 4 == 0 ? knobs[0] ^ 1 : knobs[round % 4] + 1;
    const auto [which, offset, amount, length] = knobs;
    auto list = device.commands();
    list.dispatch(common("add"), threads(8), other, 1U);
    list.dispatch(common("add"), threads(length), buffers[which].slice(offset, length), amount);
    list.dispatch(common("add"), threads(8), other, 1U);
    list.submit();
    for (uint32_t at = offset; at < offset + length; ++at) models[which][at] += amount;
    ASSERT_EQ(buffers[0].read(), models[0]);
    ASSERT_EQ(buffers[1].read(), models[1]);
  }
  EXPECT_THAT(other.read(), Each(120U));
}

TEST_P(Order, TwoThreadsExtendOneChain) {
  const std::size_t steps = device.info().software ? 1000 : 5000;
  auto y = device.buffer<uint32_t>(3);
  const Kernel add = common("add");
  const auto extend = [&](uint32_t amount) {
    auto list = device.commands();
    for (std::size_t step = 0; step < steps; ++step) {
      list.dispatch(add, threads(3), y, amount);
      list.submit();
    }
  };
  std::thread other(extend, 1U << 16);
  extend(1);
  other.join();
  EXPECT_THAT(y.read(), Each(steps << 16 | steps));
}

TEST_P(Order, EightThreadsSubmitAtOnce) {
  auto y = device.buffer<uint32_t>(9);
  const Kernel add = common("add");
  std::vector<std::thread> crew;
  crew.reserve(8);
  for (std::size_t own = 0; own < 8; ++own) {
    crew.emplace_back([&, own] {
      for (uint32_t round = 1; round <= 25; ++round) {
        auto list = device.commands();
        list.dispatch(add, threads(1), y.slice(own, 1), 1U);
        if (round % 5 == 0) list.dispatch(add, threads(1), y.slice(8, 1), 1U);
        list.submit();
        EXPECT_THAT(y.slice(own, 1).read(), ElementsAre(round));
      }
    });
  }
  for (std::thread& thread : crew) thread.join();
  EXPECT_THAT(y.slice(8, 1).read(), ElementsAre(40));
}

}  // namespace
}  // namespace plait::test
