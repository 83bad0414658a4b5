#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <numeric>
#include <set>

#include <plait/ops.hpp>

#include "common/environment.hpp"
#include "conformance/fixture.hpp"
#include "embedded/checked_kernels.hpp"

namespace plait::test {
namespace {

using testing::ElementsAreArray;
using testing::IsEmpty;

std::string warnings_of(const std::function<void()>& call) {
  testing::internal::CaptureStderr();
  call();
  return testing::internal::GetCapturedStderr();
}

struct Pair {
  uint32_t first;
  std::array<float, 3> rest;
};

// The cases of `reach`.
enum How : uint32_t {
  kLoad,
  kStore,
  kAddUnsigned,
  kThroughFunction,
  kInterlocked,
  kAtomic,
  kField,
  kStoreWord,
  kLoadBytes,
  kAddToWord,
  kStoreBytes,
  kGuardedLoad
};

class Checked : public Conformance {
 protected:
  void SetUp() override {
    static auto& all = *new std::map<std::string, std::pair<Device, Library>>;
    auto& own = all[GetParam()];
    if (!own.first) {
      own.first = Device::open(GetParam(), {.checked = true});
      own.second = own.first.compile(embedded::checked_kernels());
    }
    std::tie(device, library) = own;
    whole = device.buffer_from(iota(64));
  }

  // Each view has 8 words of `whole`, with 4 more on both sides.
  Submission reach(How how, int index, std::size_t words = 8) {
    Commands list = device.commands();
    list.dispatch(library.kernel("reach"), threads(1), whole.slice(4, 8), whole.slice(16, words),
                  whole.slice(28, 8).reinterpret(DType::opaque), whole.slice(40, 8),
                  whole.slice(52, 8), how, index);
    return list.submit();
  }

  // Then sets the views anew, since failed work spoils them.
  void expect_neighbours_untouched() {
    for (const uint32_t first : {0, 12, 24, 36, 48, 60}) {
      EXPECT_EQ(whole.slice(first, 4).read(), iota(4, first));
    }
    whole.write(iota(64));
  }

  // There a wrong index must stay inside `whole`, since a missing check would fault the GPU.
  bool is_real_gpu() const { return GetParam() != "cpu" && !device.info().software; }

  // As `shift`, but compiled without checks.
  Kernel bundled_shift() const {
    static std::map<std::string, Bundle> bundles;
    const std::map<std::string, std::string> targets = {{"cuda", "ptx"},
                                                        {"rocm", "rocm"},
                                                        {"vulkan", "spirv"},
                                                        {"webgpu", "wgsl"},
                                                        {"d3d12", "hlsl"}};
    const auto found = targets.find(GetParam());
    const std::string target = found != targets.end() ? found->second : "cpu";
    if (!bundles.contains(target)) {
      const auto path = std::filesystem::path(testing::TempDir()) /
                        ("plait-checked-" + std::to_string(getpid()) + ".slang");
      std::ofstream(path) << embedded::checked_kernels();
      bundles[target] =
          compile_bundle(path, {{target}, {{"shift"}}, {.bounds = Bounds::unchecked}});
      std::filesystem::remove(path);
    }
    return device.load(bundles[target].bytes).kernel("shift");
  }

  template <class... Args>
  Submission run(const Kernel& kernel, const Grid& grid, const Args&... args) {
    Commands list = device.commands();
    list.dispatch(kernel, grid, args...);
    return list.submit();
  }

  Library library;
  Buffer<uint32_t> whole;
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Checked);
INSTANTIATE_TEST_SUITE_P(, Checked, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

std::string outside(std::int64_t index, const std::string& parameter, const std::string& size) {
  return "index " + std::to_string(index) + " is out of bounds for parameter '" + parameter +
         "', whose size is " + size;
}

TEST_P(Checked, AccessesWithinAViewWork) {
  for (const How how : {kStore, kAddUnsigned, kThroughFunction, kInterlocked, kInterlocked}) {
    reach(how, 7);
  }
  reach(kAtomic, 7);
  reach(kField, 1);
  reach(kStoreWord, 28);
  reach(kAddToWord, 28);
  reach(kStoreBytes, 0);
  reach(kLoad, 7);
  std::vector<uint32_t> expected = iota(64);
  expected[16] = 11 + 4;
  expected[23] = 21;
  expected[34] = expected[52] = std::bit_cast<uint32_t>(7.0F);
  expected[47] += 7;
  expected[59] = 14;
  EXPECT_EQ(whole.read(), expected);
  reach(kLoadBytes, 24);
  EXPECT_EQ(whole.read()[16], 14U);
  reach(kGuardedLoad, 8);
  EXPECT_EQ(whole.read()[16], 99U);
  EXPECT_EQ(library.kernel("reach").parameters().size(), 7U);
}

TEST_P(Checked, AnIndexOutsideAViewIsNamedAndTouchesNothing) {
  const std::vector<std::tuple<How, const char*, int>> accesses = {
      {kLoad, "input", 8},         {kStore, "output", 8},    {kThroughFunction, "output", 8},
      {kInterlocked, "output", 8}, {kAtomic, "counters", 8}, {kField, "pairs", 2}};
  for (const auto& [how, name, size] : accesses) {
    for (const int index : {size, -1, 1 << 30, INT32_MAX, INT32_MIN}) {
      if (is_real_gpu() && index != size && index != -1) continue;
      EXPECT_ERROR(reach(how, index).wait(), Errc::out_of_bounds,
                   "dispatch 'reach' (command 0 of its list): " +
                       outside(index, name, std::to_string(size) + " elements"));
      expect_neighbours_untouched();
    }
  }
  if (is_real_gpu()) return;
  EXPECT_ERROR(reach(kAddUnsigned, -1).wait(), Errc::out_of_bounds,
               outside(UINT32_MAX, "output", "8"));
  expect_neighbours_untouched();
  EXPECT_ERROR(reach(kStore, 0, 0).wait(), Errc::out_of_bounds, outside(0, "output", "0 elements"));
  EXPECT_EQ(whole.slice(16, 8).read(), iota(8, 16));
}

TEST_P(Checked, ByteBuffersAreCheckedToTheLastByte) {
  for (const How how : {kStoreWord, kAddToWord, kStoreBytes}) {
    for (const int index : {32, -4}) {
      if (is_real_gpu() && index < 0) continue;  // The offset is unsigned.
      EXPECT_ERROR(
          reach(how, index).wait(), Errc::out_of_bounds,
          "index " + std::to_string(static_cast<uint32_t>(index)) +
              " of 4 bytes is out of bounds for parameter 'bytes', whose size is 32 bytes");
      expect_neighbours_untouched();
    }
  }
  EXPECT_ERROR(reach(kLoadBytes, 28).wait(), Errc::out_of_bounds, "parameter 'bytes'");
}

TEST_P(Checked, AWideIndexDoesNotWrap) {
  REQUIRE_FEATURE(Feature::int64);
  if (is_real_gpu()) GTEST_SKIP() << "its indices leave the test's own allocation";
  for (const bool in_row : {false, true}) {
    for (const std::int64_t index : {std::int64_t{1} << 32, -(std::int64_t{1} << 62)}) {
      EXPECT_ERROR(run(library.kernel("reach_far"), threads(1), whole.slice(4, 8),
                       whole.slice(16, 8), in_row, index)
                       .wait(),
                   Errc::out_of_bounds, "index " + std::to_string(index) + " ");
      expect_neighbours_untouched();
    }
  }
}

TEST_P(Checked, APointerIsCheckedAgainstTheViewThatItCameFrom) {
  const auto walk = [&](uint32_t how, int index) {
    return run(library.kernel("walk"), threads(1), whole.slice(4, 8), whole.slice(16, 4), how,
               index);
  };
  for (uint32_t how = 0; how < 4; ++how) {
    const int size = how < 2 ? 8 : 4;
    walk(how, size - 1).wait();
    EXPECT_EQ(whole.read()[how < 2 ? 11 : 19], 100 + how);
    for (const int index : {size, -1}) {
      EXPECT_ERROR(walk(how, index).wait(), Errc::out_of_bounds,
                   outside(index, how < 2 ? "first" : "second", std::to_string(size)));
      EXPECT_EQ(whole.slice(20, 1).read(), iota(1, 20));
      expect_neighbours_untouched();
    }
  }
}

TEST_P(Checked, EachAxisOfATensorIsChecked) {
  const AnyBuffer from = whole.view({2, 3}, {1, 2}, 4);
  const AnyBuffer to = whole.view({3, 4}, {-8, 1}, 40);
  const auto at = [&](uint32_t how, int row, int column) {
    run(library.kernel("reach_tensor"), threads(1), from, to, how, row, column).wait();
  };
  at(0, 1, 2);
  for (const uint32_t how : {1, 2, 3}) at(how, 2, 3);
  std::vector<uint32_t> expected = iota(64);
  expected[40] = 9;
  expected[27] = 21;
  EXPECT_EQ(whole.read(), expected);

  // Its offset is that of another element of the view.
  EXPECT_ERROR(at(0, 2, 0), Errc::out_of_bounds,
               "index 2 on axis 0 is out of bounds for parameter 'from', whose size there is 2");
  for (const uint32_t how : {1, 2, 3}) {
    for (const auto& [row, column, says] : {std::tuple(1, 4, "index 4 on axis 1"),
                                            {1, -1, "index -1 on axis 1"},
                                            {-1, 0, "index -1 on axis 0"}}) {
      whole.write(iota(64));
      EXPECT_ERROR(at(how, row, column), Errc::out_of_bounds,
                   std::string(says) + " is out of bounds for parameter 'to'");
      for (const uint32_t gap : {28, 36, 48}) EXPECT_EQ(whole.slice(gap, 4).read(), iota(4, gap));
    }
  }
}

TEST_P(Checked, AThreadThatFailsStillMeetsItsBarrier) {
  const auto y = device.buffer<uint32_t>(64);
  run(library.kernel("reverse"), groups(1), whole, y);
  EXPECT_EQ(y.read()[0], 63U);
  run(library.kernel("reverse"), groups(1), y, y);
  EXPECT_EQ(y.read(), iota(64));
  EXPECT_ERROR(run(library.kernel("reverse"), groups(1), whole.slice(0, 63), y).wait(),
               Errc::out_of_bounds, outside(63, "x", "63"));
}

TEST_P(Checked, TheFailureReachesCallbacksReadersAndDependents) {
  const Kernel shift = library.kernel("shift");
  const auto y = device.buffer<uint32_t>(64), z = device.buffer<uint32_t>(64);
  Commands list = device.commands();
  const auto scratch = list.temporary<uint32_t>({64});
  list.dispatch(shift, threads(64), whole, scratch, 0);
  list.dispatch(shift, threads(64), scratch, y, 1);
  list.dispatch(shift, threads(64), y, scratch, -1);
  std::promise<Errc> told;
  list.submit().then([&](const Error* error) { told.set_value(error ? error->code() : Errc::io); });
  const Submission dependent = run(shift, threads(64), y, z, 0);
  EXPECT_EQ(told.get_future().get(), Errc::out_of_bounds);
  const std::string cause = "(command 1 of its list): " + outside(64, "y", "64");
  EXPECT_ERROR(y.read(), Errc::out_of_bounds, cause);
  EXPECT_ERROR(dependent.wait(), Errc::out_of_bounds, cause);
  EXPECT_ERROR(z.read(), Errc::out_of_bounds, cause);
  y.write(iota(64));
  run(shift, threads(64), y, y, 0);
  EXPECT_EQ(y.read(), iota(64, 1));
}

TEST_P(Checked, EachSubmissionOfAProgramIsJudgedAlone) {
  const auto y = device.buffer<uint32_t>(64);
  const auto counts = device.buffer_from(std::vector<uint32_t>{1, 1, 1});
  Commands list = device.commands();
  list.fill(y, 0);
  list.dispatch(library.kernel("shift"), indirect(counts, threads(128)), whole, y, 0);
  Program program = list.finish();
  for (int round = 0; round < 3; ++round) {
    for (int again = 0; again < 3; ++again) program.submit();
    EXPECT_EQ(y.read(), iota(64, 1));
    counts.write(std::array<uint32_t, 3>{2, 1, 1});
    EXPECT_ERROR(program.submit().wait(), Errc::out_of_bounds, "whose size is 64");
    counts.write(std::array<uint32_t, 3>{1, 1, 1});
  }
  program.set(1, "by", -1);
  EXPECT_ERROR(program.submit().wait(), Errc::out_of_bounds, outside(-1, "y", "64"));
}

TEST_P(Checked, GuardZonesCatchAKernelFromABundle) {
  const Kernel shift = bundled_shift();
  Commands list = device.commands();
  list.dispatch(shift, threads(8), whole.slice(4, 8), whole.slice(16, 8), 0);
  list.dispatch(shift, threads(8), whole.slice(16, 8), whole.slice(16, 8), 0);
  list.dispatch(shift, threads(1), aliased(whole.slice(39, 4)), whole.slice(40, 8), 7);
  list.submit();
  std::vector<uint32_t> expected = iota(64);
  std::iota(&expected[16], &expected[24], 6);
  expected[47] = 40;
  EXPECT_EQ(whole.read(), expected);
  for (const auto& [by, index] : {std::pair(1, 8), {-1, -1}, {500, 500}}) {
    EXPECT_ERROR(run(shift, threads(8), whole.slice(4, 8), whole.slice(16, 8), by).wait(),
                 Errc::out_of_bounds,
                 "it wrote index " + std::to_string(index) +
                     ", which is out of bounds for parameter 'y', whose size is 8 elements");
    expect_neighbours_untouched();
  }
}

TEST_P(Checked, DispatchesWhoseCopiesDoNotFitTakeTurns) {
  constexpr std::size_t kWords = 6 << 20;
  const Kernel shift = bundled_shift();
  const auto big = device.buffer<uint32_t>(4 * kWords);
  Commands list = device.commands();
  for (std::size_t part = 0; part < 4; ++part) {
    list.dispatch(shift, threads(1), whole.slice(part, 1), big.slice(part * kWords, kWords), 1);
  }
  list.submit();
  for (uint32_t part = 0; part < 4; ++part) {
    EXPECT_THAT(big.slice(part * kWords, 3).read(), ElementsAre(0, part + 1, 0));
  }
}

// Each list holds the memory for its copies until it has run.
TEST_P(Checked, TheCopiesOfListsInFlightHoldBackLaterOnes) {
  if (GetParam() != "cpu") GTEST_SKIP() << "the limit is the core's";
  std::atomic<int> submitted = 0, seen = -1;
  const Kernel idle = device.kernel({.entry = "idle",
                                     .parameters = {reads<uint32_t>("x")},
                                     .group_size = {1, 1, 1},
                                     .cpu = [](const CpuCall&) {}});
  const auto x = device.buffer<uint32_t>(25 << 20, {.zeroed = false});
  Commands list = device.commands();
  list.host({{x, Access::write}}, [&](std::span<const Use>) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    seen = submitted.load();
    throw std::runtime_error("so that the copies are never made");
  });
  std::vector<Submission> all = {list.submit()};
  for (; submitted < 7; ++submitted) all.push_back(run(idle, threads(1), x));
  for (const Submission& each : all)
    EXPECT_ERROR(each.wait(), Errc::execution_failed, "never made");
  EXPECT_LE(seen, 6);  // 100 MiB each, of 512.
}

TEST_P(Checked, AViewTooLargeToGuardWarnsOnce) {
  if (GetParam() != "cpu") GTEST_SKIP() << "the limit is the core's";
  const Kernel shift = bundled_shift();
  const auto sparse = std::filesystem::path(testing::TempDir()) /
                      ("plait-checked-" + std::to_string(getpid()) + ".bin");
  std::ofstream(sparse).close();
  std::filesystem::resize_file(sparse, 256 << 20);
  const auto big = device.map_file<uint32_t>(sparse);
  std::filesystem::remove(sparse);
  const auto from_big = [&](int by) { run(shift, threads(8), big, whole.slice(16, 8), by).wait(); };
  EXPECT_THAT(warnings_of([&] { from_big(0); }),
              HasSubstr("dispatch 'shift': parameter 'x' is not checked"));
  EXPECT_THAT(warnings_of([&] { from_big(0); }), IsEmpty());
  EXPECT_THAT(whole.slice(16, 8).read(), Each(1U));
  EXPECT_ERROR(from_big(1), Errc::out_of_bounds, "parameter 'y'");
}

TEST_P(Checked, AForeignKernelMayWriteOnlyWhatItDeclares) {
  if (GetParam() == "d3d12") GTEST_SKIP() << "it takes no foreign kernel";
  if (GetParam() == "vulkan" || GetParam() == "webgpu") {
    GTEST_SKIP() << "SPIR-V and WGSL that disagree with their declaration are refused";
  }
  const Kernel poke = device.kernel(
      {.entry = "poke",
       .parameters = {reads<std::uint8_t>("x"), writes<std::uint8_t>("y"), value<int>("in_x"),
                      value<int>("at")},
       .group_size = {1, 1, 1},
       .cuda =
           "__global__ void poke(char* x, char* y, int in_x, int at) { (in_x ? x : y)[at] = 9; }",
       .cpu = [](const CpuCall& call) {
         std::uint8_t* first = call.buffer<std::uint8_t>(call.value<int>(2) != 0 ? 0 : 1).data();
         first[call.value<int>(3)] = 9;
       }});
  const auto bytes = device.buffer<std::uint8_t>(32);
  const auto at = [&](int in_x, int index) {
    bytes.write(std::vector<std::uint8_t>(32));
    run(poke, threads(1), bytes.slice(1, 6), bytes.slice(9, 5), in_x, index).wait();
  };
  at(0, 4);
  EXPECT_THAT(bytes.slice(12, 3).read(), ElementsAre(0, 9, 0));
  EXPECT_ERROR(at(0, 5), Errc::out_of_bounds, "index 5, which is out of bounds for parameter 'y'");
  EXPECT_THAT(bytes.slice(14, 18).read(), Each(0));
  EXPECT_ERROR(at(1, -1), Errc::out_of_bounds,
               "index -1, which is out of bounds for parameter 'x'");
  EXPECT_ERROR(at(1, 5), Errc::read_only,
               "'poke' (command 0 of its list): it wrote index 5 of parameter 'x', which is "
               "declared read-only");
  EXPECT_THAT(bytes.slice(0, 9).read(), Each(0));
}

TEST_P(Checked, UnzeroedMemoryIsPoisoned) {
  EXPECT_THAT(device.buffer<uint32_t>(9, {.zeroed = false}).read(), Each(UINT32_MAX));
  EXPECT_THAT(device.buffer<uint32_t>(9, {.memory = Memory::shared, .zeroed = false}).read(),
              Each(UINT32_MAX));
  EXPECT_THAT(device.buffer<uint32_t>(9).read(), Each(0U));

  // The second takes over the memory of the first, and a replay that of the run before.
  const auto record = [&] {
    Commands list = device.commands();
    const auto first = list.temporary<uint32_t>({4}), second = list.temporary<uint32_t>({4});
    list.copy(first, whole.slice(0, 4));
    list.fill(first, 1);
    list.copy(first, whole.slice(4, 4));
    list.copy(whole.slice(4, 2), second.slice(0, 2));
    list.copy(second, whole.slice(8, 4));
    return list;
  };
  constexpr uint32_t kAll = UINT32_MAX;
  const std::vector<uint32_t> expected = {kAll, kAll, kAll, kAll, 1, 1, 1, 1, 1, 1, kAll, kAll};
  record().submit();
  EXPECT_EQ(whole.slice(0, 12).read(), expected);
  Program program = record().finish();
  for (int round = 0; round < 2; ++round) {
    whole.write(iota(64));
    program.submit();
    EXPECT_EQ(whole.slice(0, 12).read(), expected);
  }
  EXPECT_EQ(program.schedule().commands, 5U);
}

TEST_P(Checked, ReadingAheadOfAnUnsubmittedListWarns) {
  const auto y = device.buffer<uint32_t>(8, {.memory = Memory::shared, .label = "y"});
  for (const bool maps : {false, true}) {
    Commands list = device.commands();
    list.copy(whole.slice(0, 4), y.slice(0, 4));
    EXPECT_THAT(warnings_of([&] { (void)whole.read(), (void)y.slice(4, 4).read(); }), IsEmpty());
    EXPECT_THAT(warnings_of([&] { maps ? (void)y.map() : (void)y.read(); }),
                HasSubstr("buffer 'y' would be written by copy, command 0 of a list that has not "
                          "been submitted"));
    EXPECT_THAT(warnings_of([&] { list.submit(), (void)y.read(); }), IsEmpty());
  }
}

TEST_P(Checked, TheEnvironmentTurnsItOnAndIsChecked) {
  const auto open = [] { return Device::open(GetParam()); };
  for (const auto& [name, value] : {std::pair("PLAIT_CHECK", "yes"),
                                    {"PLAIT_SERIAL", "2"},
                                    {"PLAIT_SHUFFLE", "-1"},
                                    {"PLAIT_SHUFFLE", "7x"},
                                    {"PLAIT_SHUFFLE", "18446744073709551616"}}) {
    const ScopedVariable bad(name, value);
    EXPECT_ERROR(open(), Errc::invalid_argument, std::string(name) + " is '" + value + "'");
  }
  {
    const ScopedVariable serial("PLAIT_SERIAL", "1"), shuffle("PLAIT_SHUFFLE", "1");
    EXPECT_ERROR(open(), Errc::invalid_argument, "unset one");
  }
  const ScopedVariable check("PLAIT_CHECK", "1");
  EXPECT_THAT(open().buffer<uint32_t>(9, {.zeroed = false}).read(), Each(UINT32_MAX));
}

// `undeclared` claims that its commands commute. `declared` does not, and stands for a kernel that
// is simply wrong: it gives the same number in every order.
TEST_P(Checked, ForcedOrdersTellAnUndeclaredDependencyFromAWrongKernel) {
  const auto numbers = [&](const char* name, const std::string& value) {
    const ScopedVariable no_serial("PLAIT_SERIAL", ""), no_shuffle("PLAIT_SHUFFLE", "");
    const ScopedVariable order(name, value);
    const Device forced = Device::open(GetParam());
    const Kernel append = forced.compile(embedded::checked_kernels()).kernel("append_digit");
    const auto undeclared = forced.buffer<uint32_t>(1), declared = forced.buffer<uint32_t>(1);
    Commands list = forced.commands();
    for (uint32_t digit = 1; digit <= 7; ++digit) {
      list.dispatch(append, threads(1), accumulating(undeclared), digit);
      list.dispatch(append, threads(1), declared, digit);
    }
    list.submit();
    EXPECT_EQ(declared.read()[0], 1234567U);
    return std::to_string(undeclared.read()[0]);
  };
  EXPECT_EQ(numbers("PLAIT_SERIAL", "1"), "1234567");
  const std::string first = numbers("PLAIT_SHUFFLE", "1"), second = numbers("PLAIT_SHUFFLE", "2");
  EXPECT_EQ((std::set<std::string>{"1234567", first, second}).size(), 3U);
  EXPECT_THAT(first, testing::UnorderedElementsAreArray(std::string("1234567")));
  EXPECT_EQ(numbers("PLAIT_SHUFFLE", "1"), first);
}

TEST_P(Checked, TheSerialOrderCoversHostStepsAndListsButNotAShutGate) {
  const ScopedVariable no_shuffle("PLAIT_SHUFFLE", ""), serial("PLAIT_SERIAL", "1");
  const Device forced = Device::open(GetParam());
  std::vector<uint32_t> seen;
  const auto step = [&](Commands& list, uint32_t number) {
    list.host({}, [&seen, number](std::span<const Use>) { seen.push_back(number); });
  };
  const Event event = forced.event();
  Commands list = forced.commands();
  list.wait(event, 1);
  step(list, 40);
  list.submit();
  for (uint32_t number = 0; number < 40; ++number) {
    step(list, number);
    if (number == 39) list.signal(event, 1);
    if (number % 4 == 3) list.submit();
  }
  forced.synchronize();
  EXPECT_THAT(seen, ElementsAreArray(iota(41)));
}

}  // namespace
}  // namespace plait::test
