// The profiler's counts, the order of its times, and that its figures agree with each other.
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "conformance/fixture.hpp"
#include "embedded/profile_kernels.hpp"

namespace plait::test {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;
using testing::Contains;
using testing::IsEmpty;
using testing::Pair;

struct Two {
  std::int32_t first, second;
};

struct Slice {
  std::string name;
  std::int64_t lane, start, end;
};

// The trace has one event on each line.
struct Trace {
  explicit Trace(const fs::path& path) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line); text += line) {
      const auto number = [&](const std::string& key) {
        return std::llround(1000 *
                            std::stod(line.substr(line.find('"' + key + "\":") + key.size() + 3)));
      };
      if (line.starts_with(R"({"ph":"X")")) {
        const std::size_t name = std::strlen(R"({"ph":"X","name":")");
        slices.push_back({line.substr(name, line.find(R"(","pid")") - name), number("tid"),
                          number("ts"), number("ts") + number("dur")});
      } else if (line.starts_with(R"({"ph":"s")")) {
        arrows.emplace_back(slice_at(number("tid"), number("ts")), 0);
      } else if (line.starts_with(R"({"ph":"f")")) {
        arrows.back().second = slice_at(number("tid"), number("ts"));
      }
    }
  }

  std::size_t slice_at(std::int64_t lane, std::int64_t time) const {
    const auto holds = [&](const Slice& own) {
      return own.lane == lane && own.start <= time && time < own.end;
    };
    EXPECT_EQ(std::ranges::count_if(slices, holds), 1);
    return std::ranges::find_if(slices, holds) - slices.begin();
  }

  /// "before>after" for each, once it is seen to point forwards.
  std::vector<std::string> orders() const {
    std::vector<std::string> found;
    for (const auto& [from, to] : arrows) {
      EXPECT_LE(slices.at(from).end, slices.at(to).start + 1);  // None is shorter than 1 ns.
      found.push_back(slices[from].name + ">" + slices[to].name);
    }
    return found;
  }

  std::string text;
  std::vector<Slice> slices;
  std::vector<std::pair<std::size_t, std::size_t>> arrows;
};

class Profiled : public Conformance {
 protected:
  void SetUp() override {
    static auto* const all = new std::map<std::string, std::pair<Device, Library>>;
    auto& own = (*all)[GetParam()];
    if (!own.first) {
      // Fusion would rename rows, at a time that no test can know.
      own.first = Device::open(GetParam(), {.profile = true, .fuse = false});
      own.second = own.first.compile(embedded::profile_kernels());
    }
    std::tie(device, library) = own;
    hop = library.kernel("hop");
    for (Buffer<uint32_t>* buffer : {&a, &b, &c, &d}) *buffer = device.buffer_from(iota(256));
    start();
  }
  void TearDown() override {
    Conformance::TearDown();
    fs::remove(path);
  }

  void start() {
    device.synchronize();
    reset_profile(device);
    started = std::chrono::steady_clock::now();
  }

  /// Waits, and checks what holds for every profile.
  Profile finish(const ProfileOptions& options = {}) const {
    device.synchronize();
    Profile result = profile(device, options);
    nanoseconds total = {};
    nanoseconds critical = {};
    for (const ProfileRow& row : result.rows) {
      total += row.total;
      critical += row.critical;
      EXPECT_LE(row.critical, row.total) << row.name;
    }
    EXPECT_EQ(total, result.total);
    EXPECT_EQ(critical, result.critical_path);
    EXPECT_GT(result.critical_path.count(), 0);
    EXPECT_LE(result.busy, result.total);
    EXPECT_LE(result.busy, result.elapsed);
    EXPECT_LE(result.elapsed, std::chrono::steady_clock::now() - started);
    EXPECT_TRUE(std::ranges::is_sorted(result.rows, std::greater(), &ProfileRow::total));
    return result;
  }

  std::map<std::string, std::uint64_t> calls() const {
    std::map<std::string, std::uint64_t> found;
    const Profile result = finish();
    for (const ProfileRow& own : result.rows) found[own.name] += own.calls;
    return found;
  }
  static ProfileRow row(const Profile& profile, const std::string& name) {
    const auto found = std::ranges::find(profile.rows, name, &ProfileRow::name);
    return found != profile.rows.end() ? *found : ProfileRow();
  }
  Trace trace() const {
    write_trace(device, path);
    return Trace(path);
  }

  Library library;
  Kernel hop;
  Buffer<uint32_t> a, b, c, d;
  std::chrono::steady_clock::time_point started;
  const fs::path path = fs::temp_directory_path() / ("plait \"é\" " + std::to_string(getpid()));
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Profiled);
INSTANTIATE_TEST_SUITE_P(, Profiled, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(Profiled, CountsCallsAndDeclaredBytes) {
  auto list = device.commands();
  list.fill(a, 5);
  list.dispatch(hop, threads(256), a, b);
  list.dispatch(hop, threads(64), b.slice(0, 64), c.slice(0, 64));
  list.dispatch(hop, threads(0), b, c);
  list.copy(c, d);
  list.submit();
  const Profile whole = finish();
  const auto figures = [&](const char* name) {
    return std::pair(row(whole, name).calls, row(whole, name).bytes);
  };
  EXPECT_EQ(whole.submissions, 1U);
  EXPECT_THAT(figures("fill"), Pair(1U, 1024U));
  EXPECT_THAT(figures("hop"), Pair(2U, 2048U + 512));
  EXPECT_THAT(figures("copy"), Pair(1U, 2048U));
  EXPECT_THAT(whole.table(), HasSubstr("  hop\n"));

  const Profile split = finish({.by_grid = true});
  EXPECT_EQ(split.rows.size(), whole.rows.size() + 1);
  EXPECT_THAT(split.table(), testing::AllOf(HasSubstr("hop [4]\n"), HasSubstr("hop [1]\n")));
  EXPECT_EQ(d.read()[63], 7U);
}

// Back ends keep graphs and command buffers, and run one again before its last run has been seen.
TEST_P(Profiled, CountsEveryRunOfWhatComesBack) {
  const auto record = [&] {
    auto list = device.commands();
    list.dispatch(hop, threads(256), a, b);
    list.dispatch(hop, threads(256), b, a);
    return list;
  };
  Program program = record().finish();
  for (int round = 0; round < 20; ++round) {
    program.submit();
    record().submit();
  }
  const Profile result = finish();
  EXPECT_EQ(result.submissions, 40U);
  EXPECT_EQ(row(result, "hop").calls, 80U);
  EXPECT_EQ(result.critical_path, result.total);
  EXPECT_EQ(a.read()[0], 80U);
}

TEST_P(Profiled, ALongChainIsAllCriticalAndHasNoOverlap) {
  auto list = device.commands();
  for (int link = 0; link < 600; ++link) {
    list.dispatch(hop, threads(256), link % 2 == 0 ? a : b, link % 2 == 0 ? b : a);
  }
  list.submit();
  const Profile result = finish();
  EXPECT_EQ(result.critical_path, result.total);
  EXPECT_EQ(result.overlap(), 1);
  const Trace chain = trace();
  EXPECT_GE(chain.orders().size(), 599U);
  EXPECT_GT(chain.slices.back().start, chain.slices[550].start);
  EXPECT_EQ(a.read()[0], 600U);
}

// The slow one does 30,000 times the work, and in a chain the next may start early and wait for it.
TEST_P(Profiled, WaitingIsNotCountedAsRunning) {
  auto list = device.commands();
  list.dispatch(hop, threads(256), a, b);
  list.dispatch(library.kernel("dawdle"), threads(256), b, 0U);
  list.dispatch(hop, threads(256), b, a);
  Program program = list.finish();
  for (int round = 0; round < 9; ++round) program.submit().wait();
  finish();
  std::array<std::vector<std::int64_t>, 3> times;
  const Trace all = trace();
  for (std::size_t at = 0; const Slice& slice : all.slices) {
    times.at(at++ % 3).push_back(slice.end - slice.start);
  }
  const auto least = [&](std::size_t at) { return std::ranges::min(times[at]); };
  EXPECT_LT(2 * least(0), least(1));
  EXPECT_LT(2 * least(2), least(1));
}

TEST_P(Profiled, IndependentDispatchesThatAreMergedEachGetATime) {
  device = Device::open(GetParam(), {.profile = true});
  hop = device.compile(embedded::profile_kernels()).kernel("hop");
  for (Buffer<uint32_t>* buffer : {&a, &b}) *buffer = device.buffer_from(iota(256));
  const auto wide = device.buffer_from(iota(std::size_t{64} * 200));
  start();
  auto list = device.commands();
  for (std::size_t at = 0; at < 200; ++at) {
    list.dispatch(hop, threads(64), a, wide.slice(64 * at, 64));
  }
  list.dispatch(hop, threads(256), wide, b);
  list.submit();
  const Profile result = finish();
  EXPECT_EQ(row(result, "hop").calls, 201U);
  EXPECT_LT(result.critical_path, result.total);
  EXPECT_THAT(trace().orders(), testing::Not(IsEmpty()));
  EXPECT_EQ(b.read()[65], 3U);
}

TEST_P(Profiled, ArrowsFollowDependenciesThroughAHostStep) {
  auto list = device.commands();
  list.fill(a, 1);
  list.dispatch(hop, threads(256), a, b);
  list.host({{b, Access::write}},
            [](auto) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  list.copy(b, c);
  list.submit();
  const Profile result = finish();
  EXPECT_GE(row(result, "host step").critical, std::chrono::milliseconds(2));
  EXPECT_GT(row(result, "copy").critical + row(result, "hop").critical, nanoseconds(0));
  const auto orders = trace().orders();
  EXPECT_THAT(orders, testing::IsSupersetOf({"fill>hop", "hop>host step", "host step>copy"}));
}

TEST_P(Profiled, LargeTransfersAndIndirectGridsAppear) {
  const std::vector<uint32_t> data = iota(1 << 18);
  const auto large = device.buffer_from(data);
  const auto counts = device.buffer_from(std::vector<uint32_t>{2, 1, 1});
  start();
  auto list = device.commands();
  list.upload<uint32_t>(data, large);
  list.submit();
  list.dispatch(hop, indirect(counts, groups(2000)), large, a);
  list.submit();
  const Profile result = finish();
  EXPECT_GT(row(result, "copy").total.count(), 0);
  EXPECT_EQ(row(result, "hop").calls, 1U);
  EXPECT_THAT(a.slice(127, 2).read(), ElementsAre(128, 128));
}

TEST_P(Profiled, ForeignAndBundledKernelsAndNativeCommandsAreTimed) {
  REQUIRE_FEATURE(Feature::native_interop);
  const Kernel foreign =
      device.kernel({.entry = "mark",
                     .parameters = {writes<uint32_t>("y")},
                     .group_size = {1, 1, 1},
                     .cuda = "__global__ void mark(unsigned* y) { y[0] = 9; }",
                     .cpu = [](const CpuCall& call) { call.buffer<uint32_t>(0)[0] = 9; }});
  for (const bool capturable : {false, true}) {
    start();
    auto list = device.commands();
    list.dispatch(foreign, threads(1), a);
    list.dispatch(hop, threads(256), a, b);
    list.native({{b, Access::write}}, [](void*, auto) {}, capturable);
    list.dispatch(foreign, threads(1), b.slice(1, 1));
    list.finish().submit();
    EXPECT_THAT(calls(), ElementsAre(Pair("hop", 1U), Pair("mark", 2U), Pair("native", 1U)));
    EXPECT_GT(row(finish(), "mark").total.count(), 0);
    EXPECT_THAT(trace().orders(), testing::IsSupersetOf({"mark>hop", "hop>native", "native>mark"}));
    EXPECT_THAT(b.slice(0, 2).read(), ElementsAre(10, 9));
  }
#ifdef __x86_64__
  if (GetParam() == "rocm") return;  // The old bundle has no code for it.
  const char* root = std::getenv("PLAIT_SOURCE_DIR");
  const Kernel old =
      device.load(fs::path(root != nullptr ? root : ".") / "tests/bundle/version1.plait")
          .kernel("swap<int>", {{"STEP", 10}});
  const auto pairs = device.buffer_from(std::vector<Two>(4));
  start();
  auto list = device.commands();
  list.dispatch(old, threads(4), pairs, pairs, 1);
  list.dispatch(old, threads(4), pairs, pairs, 1);
  list.submit();
  EXPECT_THAT(calls(), ElementsAre(Pair("swap<int>", 2U)));
#endif
}

TEST_P(Profiled, PassesBuildsAndTracesAppear) {
  REQUIRE_FEATURE(Feature::raster);
  const Texture texture =
      device.texture({.format = Format::rgba8_unorm, .width = 8, .height = 8, .mips = 2});
  auto list = device.commands();
  list.render({.color = {{texture.mip(0)}}});
  list.generate_mips(texture);
  list.submit();
  EXPECT_THAT(calls(), testing::IsSupersetOf({Pair("render", 1U), Pair("generate_mips", 1U)}));
  EXPECT_THAT(trace().orders(), Contains("render>generate_mips"));

  if (!device.supports(Feature::ray_tracing)) return;
  const auto corners = device.buffer_from(std::vector<float>{0, 0, 0, 1, 0, 0, 0, 1, 0});
  list.build(device.bottom_level({.triangles = {{corners}}, .label = "mesh"}));
  list.dispatch(device.ray_pipeline({.ray_generation = library.shader("cast")}), threads(4), a);
  list.submit();
  EXPECT_THAT(calls(), Contains(Pair(testing::MatchesRegex("build of .*mesh'"), 1U)));
  EXPECT_THAT(calls(), Contains(Pair("cast", 1U)));
}

TEST_P(Profiled, FailedWorkIsLeftOutAndResetForgetsWorkInFlight) {
  const Event gate = device.event();
  auto list = device.commands();
  list.wait(gate, 1);
  list.fill(a, 1);
  list.submit();
  reset_profile(device);
  gate.signal(1);
  list.host({{c, Access::write}}, [](auto) { throw std::runtime_error("no"); });
  EXPECT_THROW(list.submit().wait(), Error);
  list.dispatch(hop, threads(256), a, b);
  list.submit();
  EXPECT_THAT(calls(), ElementsAre(Pair("hop", 1U)));
}

TEST_P(Profiled, CountsFromSeveralThreads) {
  std::vector<std::jthread> workers;
  for (const Buffer<uint32_t>& own : {b, c, d}) {
    workers.emplace_back([&, own] {
      for (int round = 0; round < 30; ++round) {
        auto list = device.commands();
        list.dispatch(hop, threads(256), a, own);
        list.submit();
        EXPECT_LE(row(profile(device), "hop").calls, 90U);
      }
    });
  }
  workers.clear();
  EXPECT_THAT(calls(), Contains(Pair("hop", 90U)));
}

TEST_P(Profiled, NamesStayDataAndMemoryIsFollowed) {
  const std::size_t before = device.memory().active;
  const auto named = device.buffer<uint32_t>(1 << 16, {.label = "\"é😀\\\n\xff\xed\xa0"});
  auto list = device.commands();
  list.fill(named, 1);
  list.submit().wait();
  const std::string text = trace().text;
  EXPECT_THAT(text, HasSubstr(R"("writes":"\"é😀\\\u000a���"})"));
  EXPECT_THAT(text, HasSubstr("\"in use\":" + std::to_string(before + (4 << 16)) + ","));
}

TEST_P(Profiled, CheckedModeShowsOnlyTheProgramsCommands) {
  device = Device::open(GetParam(), {.checked = true, .profile = true});
  const Kernel watched = device.compile(embedded::profile_kernels()).kernel("hop");
  const auto x = device.buffer_from(iota(256));
  const auto y = device.buffer_from(iota(256));
  start();
  auto list = device.commands();
  list.dispatch(watched, threads(256), x, y);
  list.copy(y, x);
  list.submit();
  EXPECT_THAT(calls(), ElementsAre(Pair("copy", 1U), Pair("hop", 1U)));
  EXPECT_GT(row(finish(), "hop").total.count(), 0);
  EXPECT_THAT(trace().orders(), ElementsAre("hop>copy"));
}

TEST_P(Profiled, MistakesAreNamed) {
  EXPECT_ERROR(write_trace(device, path / "missing"), Errc::io, "missing");
  EXPECT_ERROR(write_trace(device, fs::temp_directory_path()), Errc::io, "not a regular file");
  EXPECT_ERROR(profile(Device()), Errc::invalid_argument, "device");
  EXPECT_ERROR(profile(Device::open("cpu")), Errc::invalid_argument, "DeviceOptions::profile");
  EXPECT_THAT(profile(device).rows, IsEmpty());
  EXPECT_THAT(profile(device).table(), HasSubstr("overlap 1.00x"));
}

TEST_P(Profiled, ALongRunKeepsItsCountsAndBoundsItsTrace) {
  if (GetParam() != "cpu") GTEST_SKIP() << "the bound is the core's";
  auto list = device.commands();
  for (int link = 0; link < 1000; ++link) list.fill(a.slice(0, 1), 1);
  Program program = list.finish();
  for (int round = 0; round < 300; ++round) program.submit();
  const Profile result = finish();
  EXPECT_EQ(row(result, "fill").calls, 300'000U);
  EXPECT_EQ(result.busy, result.total);
  write_trace(device, path);
  std::string head(200, ' ');
  std::ifstream(path).read(head.data(), 200);
  EXPECT_THAT(head, HasSubstr("without its last 37856 commands"));
}

TEST_P(Profiled, DevicesThatAreStillOpenReportAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    setenv("PLAIT_PROFILE", "1", 1);
    setenv("PLAIT_TRACE",
           path.parent_path().append("plait exit " + std::to_string(getppid())).c_str(), 1);
    for (const bool closes : {true, false}) {
      auto* own = new Device(Device::open(GetParam()));
      auto list = own->commands();
      const auto buffer = own->buffer<uint32_t>(64, {.zeroed = false});
      closes ? list.fill(buffer, 1) : list.copy(buffer.slice(0, 32), buffer.slice(32, 32));
      list.submit();
      [[maybe_unused]] static Device* volatile kept = nullptr;
      kept = own;
      if (closes) delete own;
    }
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "Profile of .*\n.*Profile of ");
  const fs::path written = path.parent_path() / ("plait exit " + std::to_string(getpid()));
  EXPECT_THAT(Trace(written).text, testing::AllOf(HasSubstr(R"("fill")"), HasSubstr(R"("copy")")));
  fs::remove(written);
}

}  // namespace
}  // namespace plait::test
