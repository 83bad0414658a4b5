// How a wrong index reaches its list, on a device with the default options. Every wrong index stays
// inside the test's own allocation.
#include <random>
#include <thread>

#include "conformance/fixture.hpp"
#include "embedded/reports_kernels.hpp"

namespace plait::test {
namespace {

class Reports : public Conformance {
 protected:
  Kernel poke() const { return kernel(embedded::reports_kernels(), "poke"); }

  // Empty if it succeeds.
  static std::string error_of(const Submission& submission) {
    try {
      submission.wait();
      return {};
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::out_of_bounds);
      return error.what();
    }
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Reports);
INSTANTIATE_TEST_SUITE_P(, Reports, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

std::string poked(std::size_t command, uint32_t index) {
  return "dispatch 'poke' (command " + std::to_string(command) + " of its list): index " +
         std::to_string(index) + " is out of bounds for parameter 'y', whose size is 4 elements";
}

TEST_P(Reports, EachModeDoesWhatItSays) {
  for (const Bounds bounds : {Bounds::report, Bounds::ignore, Bounds::unchecked}) {
    const Kernel copy =
        device.compile(embedded::reports_kernels(), {.bounds = bounds}).kernel("copy");
    const auto all = device.buffer_from(iota(32, 1));
    const std::size_t count = bounds == Bounds::unchecked ? 2 : 6;
    auto list = device.commands();
    list.dispatch(copy, threads(count), all.slice(0, 2), all.slice(16, 4));
    const std::string error = error_of(list.submit());
    EXPECT_EQ(all.slice(20, 12).read(), iota(12, 21));
    if (bounds == Bounds::report) {
      EXPECT_THAT(error, HasSubstr("parameter 'x', whose size is 2 elements"));
    } else if (bounds == Bounds::ignore) {
      EXPECT_THAT(all.slice(16, 4).read(), ElementsAre(1, 2, 0, 0));
    } else {
      EXPECT_THAT(all.slice(16, 4).read(), ElementsAre(1, 2, 19, 20));
    }
  }
  EXPECT_ERROR(parse_bounds("clamp"), Errc::invalid_argument, "not \"clamp\"");
  EXPECT_ERROR(device.compile("", {.bounds = Bounds{3}}), Errc::invalid_argument, "no Bounds");
}

// The host tests the indices of so large a grid, and the threads then check none.
TEST_P(Reports, ALargeDispatchIsJudgedAfreshWhenItsArgumentsChange) {
  constexpr uint32_t kThreads = 70'001;
  const Kernel shift = kernel(embedded::reports_kernels(), "shift");
  const auto x = device.buffer_from(iota(kThreads + 12)).slice(4, kThreads + 2);
  const auto y = device.buffer<uint32_t>(kThreads);
  const auto record = [&](int by) {
    auto list = device.commands();
    for (int step = 0; step < 8; ++step) list.dispatch(shift, threads(kThreads), x, y, by);
    return list;
  };
  Program program = record(0).finish();
  for (const bool afresh : {true, false}) {
    for (const int by : {0, 2, 2, 3, 1, -1, 0}) {
      y.write(iota(kThreads));
      for (uint32_t step = 0; step < 8; ++step) program.set(step, "by", by);
      const std::string error = error_of(afresh ? record(by).submit() : program.submit());
      if (by < 0 || by > 2) {
        const std::string index = std::to_string(by < 0 ? -1 : int{kThreads} + 2);
        EXPECT_THAT(error, HasSubstr("index " + index + " is out of bounds for parameter 'x'"));
      } else {
        EXPECT_EQ(error, "");
        EXPECT_EQ(y.read(), iota(kThreads, 4 + by));
      }
    }
  }
}

// All submissions have the same arguments, and only the data that they read tells them apart. Each
// sets `y` anew, so none fails for another's sake.
TEST_P(Reports, OfEqualSubmissionsInFlightOnlyTheGuiltyFail) {
  const auto at = device.buffer<uint32_t>(1);
  const auto y = device.buffer<uint32_t>(64).slice(0, 4);
  const auto indices = device.buffer_from(iota(64));
  const auto record = [&] {
    auto list = device.commands();
    list.fill(y, 0);
    for (int step = 0; step < 8; ++step) list.dispatch(poke(), threads(1), at, y);
    return list;
  };
  Program program = record().finish();
  std::mt19937 random(1);
  for (int round = 0; round < 8; ++round) {
    auto first = device.commands();
    first.fill(at, 0);
    Deferred gate = first.enqueue();
    std::vector<std::pair<Submission, uint32_t>> all;
    for (int turn = 0; turn < 24; ++turn) {
      const uint32_t index = random() % 3 == 0 ? 4 + random() % 60 : random() % 4;
      auto choose = device.commands();
      choose.copy(indices.slice(index, 1), at);
      choose.submit();
      all.emplace_back(round % 2 == 0 ? program.submit() : record().submit(), index);
    }
    gate.commit();
    for (const auto& [submission, index] : all) {
      EXPECT_EQ(error_of(submission), index < 4 ? "" : poked(1, index));
    }
  }
}

// Independent dispatches are merged or folded, and a long list is cut into equal graphs.
TEST_P(Reports, TheCommandIsNamedWhereverItStands) {
  constexpr std::size_t kChains = 64, kCommands = 72 * kChains;
  const auto cells = device.buffer<uint32_t>(16 * kChains);
  const auto at = device.buffer<uint32_t>(kCommands);
  const Kernel kernel = poke();
  const auto record = [&] {
    auto list = device.commands();
    for (std::size_t command = 0; command < kCommands; ++command) {
      list.dispatch(kernel, threads(1), at.slice(command, 1),
                    cells.slice(16 * (command % kChains), 4));
    }
    return list;
  };
  Program program = record().finish();
  for (const std::size_t guilty : {std::size_t{0}, std::size_t{77}, kCommands - 1, kCommands / 2}) {
    std::vector<uint32_t> indices(kCommands);
    indices.back() = 5;
    indices[guilty] = 9;
    at.write(indices);
    for (const bool replayed : {false, true}) {
      cells.write(std::vector<uint32_t>(cells.size()));
      EXPECT_EQ(error_of(replayed ? program.submit() : record().submit()), poked(guilty, 9));
    }
  }
  at.write(std::vector<uint32_t>(kCommands));
  cells.write(std::vector<uint32_t>(cells.size()));
  program.submit().wait();
  EXPECT_EQ(cells.read()[16], kCommands / kChains);
}

TEST_P(Reports, OnlyThePartThatMadeTheMistakeSpoilsItsBuffers) {
  const auto at = device.buffer_from(std::vector<uint32_t>{0, 6});
  const auto good = device.buffer<uint32_t>(4), bad = device.buffer<uint32_t>(8).slice(0, 4);
  const Event event = device.event();
  auto list = device.commands();
  list.dispatch(poke(), threads(1), at.slice(0, 1), good);
  list.signal(event, 1);
  list.dispatch(poke(), threads(1), at.slice(1, 1), bad);
  Program program = list.finish();
  for (uint32_t round = 1; round <= 3; ++round) {
    EXPECT_EQ(error_of(program.submit()), poked(2, 6));
    EXPECT_EQ(good.read()[0], round);
    EXPECT_ERROR(bad.read(), Errc::out_of_bounds, poked(2, 6));
    bad.write(iota(4));
  }
}

TEST_P(Reports, ListsOfManyThreadsAndStreamsAreJudgedApart) {
  const Kernel kernel = poke();
  std::vector<std::jthread> all;
  all.reserve(4);
  for (uint32_t thread = 0; thread < 4; ++thread) {
    all.emplace_back([&, thread] {
      const Stream stream = device.stream();
      const auto at = device.buffer<uint32_t>(1);
      const auto y = device.buffer<uint32_t>(16).slice(0, 4);
      for (uint32_t turn = 0; turn < 30; ++turn) {
        const uint32_t index = (turn + thread) % 5 == 0 ? 4 + thread : 0;
        auto list = thread % 2 == 0 ? device.commands() : stream.commands();
        list.fill(at, index);
        list.fill(y, 0);
        list.dispatch(kernel, threads(1), at, y);
        EXPECT_EQ(error_of(list.submit()), index == 0 ? "" : poked(2, index));
      }
    });
  }
}

TEST_P(Reports, ADrawIsNamedWithItsPass) {
  REQUIRE_FEATURE(Feature::raster);
  const Library library = device.compile(embedded::reports_kernels());
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library.shader("cover"),
                                                          .fragment = library.shader("shade"),
                                                          .targets = {{Format::r32_float}}});
  const auto image = device.texture({.format = Format::r32_float, .width = 4, .height = 4});
  const auto numbers = device.buffer_from(std::vector<float>(64, 0.5F));
  // Enough draws for a back end to merge them.
  const auto draw = [&](uint32_t depth, uint32_t shade) {
    auto list = device.commands();
    list.fill(numbers.slice(60, 4), 0.0F);
    list.render({.color = {{image, ClearColor{}}}}, [&](RenderPass& pass) {
      for (int index = 0; index < 200; ++index) {
        pass.draw(pipeline, {.count = 3}, numbers.slice(0, 2), index == 150 ? depth : 0U,
                  numbers.slice(16, 3), index == 170 ? shade : 0U);
      }
    });
    return error_of(list.submit());
  };
  EXPECT_EQ(draw(1, 2), "");
  EXPECT_THAT(image.read<float>(), Each(0.5F));
  EXPECT_EQ(draw(0, 3),
            "draw 'cover+shade' (draw 170 of command 1 of its list): index 3 is out of bounds for "
            "parameter 'shades', whose size is 3 elements");
  EXPECT_EQ(draw(2, 0),
            "draw 'cover+shade' (draw 150 of command 1 of its list): index 2 is out of bounds for "
            "parameter 'depths', whose size is 2 elements");
  EXPECT_EQ(draw(0, 0), "");
}

TEST_P(Reports, ARayShaderNamesItsOwnParameter) {
  REQUIRE_FEATURE(Feature::ray_tracing);
  const Library library = device.compile(embedded::reports_kernels());
  const Kernel pipeline = device.ray_pipeline(
      {.ray_generation = library.shader("ask"), .callables = {library.shader("answer")}});
  const auto all = device.buffer_from(iota(32));
  const auto ask = [&](std::size_t count) {
    all.write(iota(32));
    auto list = device.commands();
    list.dispatch(pipeline, threads(count), all.slice(0, 4), all.slice(16, count == 4 ? 3 : 8));
    return error_of(list.submit());
  };
  EXPECT_THAT(ask(4), HasSubstr("index 3 is out of bounds for parameter 'table'"));
  EXPECT_THAT(ask(5), HasSubstr("index 4 is out of bounds for parameter 'answers'"));
  EXPECT_EQ(ask(3), "");
  EXPECT_THAT(all.slice(0, 4).read(), ElementsAre(16, 17, 18, 3));
}

}  // namespace
}  // namespace plait::test
