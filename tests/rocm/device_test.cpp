// What only the ROCm back end has. These skip where it has no device.
#include <plait/direct.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <thread>

#include "backends/rocm/runtime.hpp"
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

using rocm::hip;

class Rocm : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device = Device::open("rocm");
    } catch (const Error& error) {
      const char* listed = std::getenv("PLAIT_TEST_DEVICES");
      const std::string names = listed != nullptr ? std::string(listed) + "," : "";
      ASSERT_EQ(names.find("rocm,"), std::string::npos) << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  static Kernel add_on(const Device& own) {
    return own
        .compile(R"([shader("compute")] [numthreads(64, 1, 1)]
      void add(uint i : SV_DispatchThreadID, RWStructuredBuffer<uint> y, uniform uint amount) {
        y[i] += amount;
      })")
        .kernel("add");
  }

  Device device;
};

// Counts the calls of one of HIP's functions while it lives.
template <auto Member>
class Spy {
 public:
  Spy() {
    calls = 0;
    wrap((const_cast<rocm::Runtime&>(hip()).*Member).function);
  }
  Spy(const Spy&) = delete;
  Spy& operator=(const Spy&) = delete;
  ~Spy() { const_cast<rocm::Runtime&>(hip()).*Member = real; }

  static inline std::atomic<int> calls;

 private:
  template <class... Parameters>
  static void wrap(rocm::Result (*&function)(Parameters...)) {
    real.function = std::exchange(function, [](Parameters... arguments) {
      ++calls;
      return real.function(arguments...);
    });
  }

  static inline std::remove_cvref_t<decltype(hip().*Member)> real;
};

// Runs `call` until the back end has made a graph of it, which it does in the background.
void until_it_runs_as_a_graph(const std::function<void()>& call) {
  const Spy<&rocm::Runtime::hipGraphLaunch> launches;
  for (int round = 0; round < 1000 && launches.calls == 0; ++round) {
    call();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  ASSERT_GT(launches.calls, 0);
}

TEST_F(Rocm, LikeDispatchesOfALevelAreOneLaunch) {
  const Kernel add = add_on(device);
  const auto y = device.buffer<uint32_t>(800);
  device.synchronize();
  auto list = device.commands();
  for (uint32_t at = 0; at < 24; ++at)
    list.dispatch(add, threads(100), y.slice(at % 8 * 100, 100), 1U);
  {
    const Spy<&rocm::Runtime::hipModuleLaunchKernel> launches;
    list.submit().wait();
    EXPECT_EQ(launches.calls, 3);
  }
  EXPECT_THAT(y.read(), Each(3));
}

TEST_F(Rocm, AGraphServesOnlyTheArgumentsThatItWasMadeWith) {
  const Device own = Device::open("rocm", {.fuse = false});
  const Kernel add = add_on(own);
  const auto y = own.buffer<uint32_t>(100);
  own.synchronize();
  uint32_t total = 0;
  const auto run = [&](uint32_t amount) {
    auto list = own.commands();
    for (int step = 0; step < 8; ++step) list.dispatch(add, threads(100), y, amount);
    list.submit().wait();
    total += 8 * amount;
  };
  until_it_runs_as_a_graph([&] { run(1); });
  {
    const Spy<&rocm::Runtime::hipGraphLaunch> launches;
    const Spy<&rocm::Runtime::hipGraphCreate> graphs;
    for (uint32_t amount = 2; amount < 22; ++amount) {
      run(amount);
      run(1);
    }
    EXPECT_EQ(launches.calls, 20);
    EXPECT_EQ(graphs.calls, 0);
  }
  EXPECT_THAT(y.read(), Each(total));
}

TEST_F(Rocm, AWrongIndexIsReportedFromAGraphToo) {
  const Kernel mark = device
                          .compile(R"([shader("compute")] [numthreads(1, 1, 1)]
    void mark(StructuredBuffer<uint> at, RWStructuredBuffer<uint> y) { y[at[0]] = 1; })")
                          .kernel("mark");
  const auto at = device.buffer<uint32_t>(1), y = device.buffer<uint32_t>(64);
  auto list = device.commands();
  list.dispatch(mark, threads(1), at, y.slice(0, 8));
  Program program = list.finish();
  until_it_runs_as_a_graph([&] { program.submit().wait(); });
  at.write(std::vector<uint32_t>{9});
  EXPECT_THROW(program.submit().wait(), Error);
}

// The groups have one and a half waves of 64, or three of 32.
TEST_F(Rocm, OperationsAcrossLanesSeeAWholeWave) {
  constexpr uint32_t kThreads = 96, kAnswers = 9;
  const Kernel kernel = device
                            .compile(R"([shader("compute")] [numthreads(96, 1, 1)]
    void lanes(uint i : SV_GroupIndex, RWStructuredBuffer<uint64_t> y) {
      let all = WaveActiveSum(i);
      uint answers[7] = {};
      uint4 votes = 0, alike = 0;
      if (i % 3 != 0) {
        votes = WaveActiveBallot(i % 2 == 0);
        alike = WaveMatch(uint64_t(i % 5) << 32);
        answers = {all, WaveActiveSum(i), WavePrefixSum(i), WaveReadLaneFirst(i),
                   WaveActiveCountBits(true), WavePrefixCountBits(true), WaveGetLaneCount()};
      }
      for (uint at = 0; at < 7; ++at) y[9 * i + at] = answers[at];
      y[9 * i + 7] = uint64_t(votes.y) << 32 | votes.x;
      y[9 * i + 8] = uint64_t(alike.y) << 32 | alike.x;
    })")
                            .kernel("lanes");
  const auto y = device.buffer<std::uint64_t>(std::size_t{kThreads} * kAnswers);
  auto list = device.commands();
  list.dispatch(kernel, groups(1), y);
  list.submit();
  const std::vector<std::uint64_t> found = y.read();
  const uint32_t wave = device.info().subgroup_size;
  for (uint32_t own = 1; own < kThreads; own += own % 3) {
    std::vector<std::uint64_t> wanted = {0, 0, 0, kThreads, 0, 0, wave, 0, 0};
    for (uint32_t other = 0; other < kThreads; ++other) {
      if (other / wave != own / wave) continue;
      wanted[0] += other;
      if (other % 3 == 0) continue;
      wanted[1] += other;
      wanted[2] += other < own ? other : 0;
      wanted[3] = std::min<std::uint64_t>(wanted[3], other);
      wanted[4] += 1;
      wanted[5] += other < own ? 1 : 0;
      wanted[7] |= std::uint64_t{other % 2 == 0} << other % wave;
      wanted[8] |= std::uint64_t{other % 5 == own % 5} << other % wave;
    }
    const auto first = found.begin() + std::ptrdiff_t{own} * kAnswers;
    EXPECT_EQ(std::vector(first, first + kAnswers), wanted) << "thread " << own;
  }
}

// In whole groups it has 2^32 threads, which is one more than AMD's GPUs can be told.
TEST_F(Rocm, TheLargestGridIsSplit) {
  if (device.info().adapter.find("emulated") != std::string::npos)
    GTEST_SKIP() << "it takes minutes";
  const Kernel count = device
                           .compile(R"([shader("compute")] [numthreads(1024, 1, 1)]
    void count(uint i : SV_DispatchThreadID, RWStructuredBuffer<uint> y) {
      if (i >= 0xfffff800) y[i - 0xfffff800] += 1;
    })")
                           .kernel("count");
  const auto y = device.buffer<uint32_t>(2048);
  auto list = device.commands();
  list.dispatch(count, threads(UINT32_MAX), y);
  list.submit();
  EXPECT_THAT(y.slice(0, 2047).read(), Each(1));
  EXPECT_THAT(y.slice(2047, 1).read(), Each(0));
}

TEST_F(Rocm, RunsAUsersSourceAndChecksItsParameters) {
  const KernelDesc desc = {.entry = "add<unsigned>",
                           .parameters = {writes<uint32_t>("y"), value<uint32_t>("amount")},
                           .guards_edge = true,
                           .cuda = R"(
    template <class T> __global__ void add(T* y, T amount, uint3 extent) {
      unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
      if (at < extent.x) y[at] += amount;
    })"};
  const auto y = device.buffer<uint32_t>(400);
  auto list = device.commands();
  list.dispatch(device.kernel(desc), threads(399), y, 7U);
  EXPECT_ERROR(list.dispatch(device.kernel(desc), groups(1 << 22), y, 7U), Errc::unsupported,
               "4194303");
  list.submit();
  EXPECT_THAT(y.slice(397, 3).read(), ElementsAre(7, 7, 0));

  const auto with = [&](const std::function<void(KernelDesc&)>& change) {
    KernelDesc changed = desc;
    change(changed);
    device.kernel(changed);
  };
  EXPECT_ERROR(with([](auto& own) { own.parameters.pop_back(); }), Errc::invalid_argument,
               "its code takes 3");
  EXPECT_ERROR(with([](auto& own) { own.parameters[1] = value<double>("amount"); }),
               Errc::invalid_argument, "'amount'");
  EXPECT_ERROR(with([](auto& own) { own.entry = "other"; }), Errc::missing_kernel, "other");
  EXPECT_ERROR(with([](auto& own) { own.shared_bytes = 1 << 20; }), Errc::unsupported,
               "shared memory");
  EXPECT_ERROR(with([](auto& own) { own.ptx = std::exchange(own.cuda, ""); }),
               Errc::backend_not_compiled, "set its cuda");
}

TEST_F(Rocm, NativeCommandsAreOrderedAndCaptured) {
  const Kernel add = add_on(device);
  const auto a = device.buffer<uint32_t>(64), b = device.buffer<uint32_t>(64);
  const auto c = device.buffer<uint32_t>(64);
  uint32_t calls = 0, runs = 0;
  const auto copy = [&](void* stream, std::span<const Use> uses) {
    ++calls;
    rocm::check(hip().hipMemcpyAsync(uses[1].buffer.native(), uses[0].buffer.native(), 256,
                                     rocm::kMemcpyDefault, static_cast<rocm::NativeStream>(stream)),
                "copying");
  };
  auto list = device.commands();
  list.dispatch(add, threads(64), a, 1U);
  list.native({{a, Access::read}, {b, Access::write}}, copy, /*capturable=*/true);
  list.dispatch(add, threads(64), b, 100U);
  Program program = list.finish();
  device.synchronize();
  const auto run = [&] {
    program.submit().wait();
    ++runs;
  };
  until_it_runs_as_a_graph(run);
  const uint32_t calls_before = calls;
  for (int round = 0; round < 3; ++round) run();
  EXPECT_EQ(calls, calls_before);
  program.rebind({{b, c}});
  program.submit();
  EXPECT_THAT(b.read(), Each(100 + runs));
  EXPECT_THAT(c.read(), Each(101 + runs));
}

TEST_F(Rocm, ABorrowedStreamHasTheWorkWhenSubmitReturns) {
  const Kernel add = add_on(device);
  rocm::NativeStream own = nullptr;
  rocm::check(hip().hipStreamCreateWithFlags(&own, rocm::kStreamNonBlocking), "making a stream");
  std::pmr::vector<uint32_t> y(1, device.unified_memory());
  uint32_t total = 0;
  for (void* stream :
       {static_cast<void*>(own), std::bit_cast<void*>(rocm::kStreamLegacy), every_stream()}) {
    std::thread([&] {
      auto list = device.stream(stream).commands();
      for (int step = 0; step < 100; ++step)
        list.dispatch(add, threads(1), device.import(y.data(), DType::u32, {1}), 1U);
      list.submit();
    }).join();
    rocm::check(hip().hipStreamSynchronize(stream == own ? own : nullptr), "waiting");
    EXPECT_EQ(y[0], total += 100);
    device.synchronize();
  }
  hip().hipStreamDestroy(own);
  EXPECT_ERROR(device.stream(std::bit_cast<void*>(std::uintptr_t{2})), Errc::invalid_argument,
               "per-thread");
}

TEST_F(Rocm, ImportsOnlyWhatHipHasAllocated) {
  void* memory = nullptr;
  rocm::check(hip().hipMalloc(&memory, 4096), "allocating");
  {
    const auto buffer = device.import(memory, DType::u32, {1024}).as<uint32_t>();
    auto list = device.commands();
    list.fill(buffer, 5U);
    list.submit();
    EXPECT_THAT(buffer.read(), Each(5));
  }
  device.synchronize();
  EXPECT_ERROR(device.import(memory, DType::u32, {1 << 24}), Errc::invalid_argument,
               "the allocation has");
  hip().hipFree(memory);
  EXPECT_ERROR(device.import(&memory, DType::u32, {1}), Errc::invalid_argument,
               "HIP cannot address");
  EXPECT_EQ(hip().get_last_error(), rocm::Result::success);
}

TEST_F(Rocm, AStreamThatIsDroppedServesAgain) {
  device.stream();
  const Spy<&rocm::Runtime::hipStreamCreateWithFlags> made;
  for (int round = 0; round < 20; ++round) device.stream();
  EXPECT_EQ(made.calls, 0);
}

TEST_F(Rocm, AForkedChildNeverCallsTheRuntime) {
  const Spy<&rocm::Runtime::hipGetDeviceCount> asked;
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = throws([] { Device::open("rocm"); }, Errc::backend_unavailable, "fork()");
    _exit(refused && asked.calls == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Rocm, ADirectCallGoesIntoAnotherLibrarysGraph) {
  const auto y = device.buffer<uint32_t>(64);
  device.synchronize();
  rocm::NativeStream stream = nullptr;
  rocm::NativeGraph graph = nullptr;
  rocm::NativeExec exec = nullptr;
  rocm::check(hip().hipStreamCreateWithFlags(&stream, rocm::kStreamNonBlocking), "making a stream");
  {
    const Kernel add = add_on(device);
    DirectCall call(device);
    rocm::check(hip().hipStreamBeginCapture(stream, rocm::kCaptureModeRelaxed), "capturing");
    const AnyBuffer view = call.borrow({y.native(), DType::u32, {64}, {1}});
    call.commands().dispatch(add, threads(64), view, 3U);
    call.run(stream);
    rocm::check(hip().hipStreamEndCapture(stream, &graph), "capturing");
  }
  device.synchronize();
  rocm::check(hip().hipGraphInstantiateWithFlags(&exec, graph, 0), "instantiating");
  hip().hipGraphDestroy(graph);
  for (int round = 0; round < 2; ++round)
    rocm::check(hip().hipGraphLaunch(exec, stream), "launching");
  rocm::check(hip().hipStreamSynchronize(stream), "waiting");
  EXPECT_THAT(y.read(), Each(6));
  hip().hipGraphExecDestroy(exec);
  hip().hipStreamDestroy(stream);
}

}  // namespace
}  // namespace plait::test
