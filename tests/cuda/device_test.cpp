// What only the CUDA back end has. These skip where there is no NVIDIA GPU.
#include <random>
#include <thread>

#include "backends/cuda/context.hpp"
#include "base/math.hpp"
#include "common/loss.hpp"
#include "conformance/fixture.hpp"
#include "os/library.hpp"

namespace plait::test {
namespace {

using cuda::driver;

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device = Device::open("cuda");
    } catch (const Error& error) {
      const char* listed = std::getenv("PLAIT_TEST_DEVICES");
      const std::string names = listed != nullptr ? std::string(listed) + "," : "";
      ASSERT_EQ(names.find("cuda,"), std::string::npos) << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  Kernel add() const {
    return device.kernel({.entry = "add",
                          .parameters = {writes<uint32_t>("y"), value<uint32_t>("amount")},
                          .guards_edge = true,
                          .cuda = R"(
      __global__ void add(unsigned* y, unsigned amount, uint3 extent) {
        unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
        if (at < extent.x) y[at] += amount;
      })"});
  }

  Device device;
};

constexpr const char* kStorePtx = R"(
.version 7.8
.target sm_75
.address_size 64
.visible .entry store(.param .u64 y, .param .u32 value) {
  .reg .b64 %at;
  .reg .b32 %value;
  ld.param.u64 %at, [y];
  ld.param.u32 %value, [value];
  st.global.u32 [%at], %value;
  ret;
})";

KernelDesc store_desc() {
  return {.entry = "store",
          .parameters = {writes<uint32_t>("y"), value<uint32_t>("value")},
          .group_size = {1, 1, 1},
          .ptx = kStorePtx};
}

// Runs `call` until the back end has had time to make a graph of it, and then some more.
void through_promotion(const std::function<void(uint32_t)>& call) {
  for (uint32_t round = 1; round <= 12; ++round) {
    call(round);
    if (round == 6) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

TEST_F(Cuda, RunsCudaCppAndPtxDirectlyAndInGraphs) {
  const Kernel bump = add();
  const Kernel store = device.kernel(store_desc());
  auto y = device.buffer<uint32_t>(400);
  through_promotion([&](uint32_t round) {
    auto list = device.commands();
    list.fill(y, 0);
    list.dispatch(store, groups(1), y.slice(round, 1), round);
    list.dispatch(bump, threads(300 + round), y, 1U);
    list.submit();
    std::vector<uint32_t> expected(300 + round, 1);
    expected.resize(400);
    expected[round] += round;
    ASSERT_EQ(y.read(), expected);
  });
}

// Every other round has whole groups, so a graph's nodes change between a kernel and its twin.
TEST_F(Cuda, AGraphFollowsAGridOnAndOffTheEdgeOfAGroup) {
  const Kernel bump = device
                          .compile(R"([shader("compute")] [numthreads(64, 1, 1)]
      void bump(uint i : SV_DispatchThreadID, RWStructuredBuffer<uint> y) { y[i] += i; })")
                          .kernel("bump");
  auto y = device.buffer<uint32_t>(1 << 20);
  through_promotion([&](uint32_t round) {
    const uint32_t count = 64 * (8192 + round) + round % 2;
    auto list = device.commands();
    list.fill(y, 0);
    for (int turn = 0; turn < 8; ++turn) list.dispatch(bump, threads(count), y);
    list.submit();
    std::vector<uint32_t> expected(y.size());
    for (uint32_t at = 0; at < count; ++at) expected[at] = 8 * at;
    ASSERT_EQ(y.read(), expected);
  });
}

// Copies and fills wait at their entry, and a foreign kernel does not.
TEST_F(Cuda, GraphsThatMixWaitingAndOtherKernelsKeepTheirOrder) {
  constexpr std::size_t kSlots = 16, kWords = 4096;
  const Kernel bump = add();
  const auto cells = device.buffer<uint32_t>(kSlots * kWords);
  const auto slot = [&](std::size_t index) { return cells.slice(index * kWords, kWords); };
  std::array<uint32_t, kSlots> model = {};
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    auto list = device.commands();
    for (uint32_t step = 1; step <= 200; ++step) {
      const std::size_t to = random() % kSlots, from = (to + 1 + random() % (kSlots - 1)) % kSlots;
      if (const auto kind = random() % 8; kind < 3) {
        list.dispatch(bump, threads(kWords), slot(to), step);
        model[to] += step;
      } else if (kind < 7) {
        list.copy(slot(from), slot(to));
        model[to] = model[from];
      } else {
        list.fill(slot(to), step);
        model[to] = step;
      }
    }
    list.finish().submit();
    for (std::size_t index = 0; index < kSlots; ++index) {
      ASSERT_THAT(slot(index).read(), testing::Each(model[index])) << "round " << round;
    }
  }
}

// Notes the grid along z of each kernel that is launched directly, while it lives.
class LaunchSpy {
 public:
  LaunchSpy() {
    layers().clear();
    real() = std::exchange(const_cast<cuda::Driver&>(driver()).cuLaunchKernelEx, launch);
  }
  LaunchSpy(const LaunchSpy&) = delete;
  LaunchSpy& operator=(const LaunchSpy&) = delete;
  ~LaunchSpy() { const_cast<cuda::Driver&>(driver()).cuLaunchKernelEx = real(); }

  static std::vector<uint32_t>& layers() {
    static std::vector<uint32_t> seen;
    return seen;
  }

 private:
  static decltype(&cuLaunchKernelEx)& real() {
    static decltype(&cuLaunchKernelEx) function = nullptr;
    return function;
  }
  static CUresult launch(const CUlaunchConfig* config, CUfunction function, void** parameters,
                         void** extra) {
    layers().push_back(config->gridDimZ);
    return real()(config, function, parameters, extra);
  }
};

TEST_F(Cuda, AListThatWasNeverSeenTakesOneLaunchForEachLevelUnlessFusingIsOff) {
  for (const bool fuse : {true, false}) {
    const Device own = Device::open("cuda", {.fuse = fuse});
    const Kernel bump = own.compile(R"([shader("compute")] [numthreads(64, 1, 1)]
      void bump(uint i : SV_DispatchThreadID, RWStructuredBuffer<uint> y) { y[i] += 1; })")
                            .kernel("bump");
    const auto y = own.buffer_from(std::vector<uint32_t>(800));
    own.synchronize();
    auto list = own.commands();
    for (uint32_t at = 0; at < 24; ++at)
      list.dispatch(bump, threads(100), y.slice(at % 8 * 100, 100));
    {
      const LaunchSpy spy;
      list.submit().wait();
    }
    EXPECT_EQ(LaunchSpy::layers(), std::vector<uint32_t>(fuse ? 3 : 24, fuse ? 8 : 1));
    EXPECT_THAT(y.read(), Each(3));
  }
}

TEST_F(Cuda, PtxThatIsNewerThanTheDriverIsNamedAsTheCause) {
  KernelDesc desc = store_desc();
  desc.ptx.replace(desc.ptx.find("7.8"), 3, "99.9");
  EXPECT_ERROR(device.kernel(desc), Errc::compile_failed, "update the driver");
}

TEST_F(Cuda, GivesDynamicSharedMemoryAndNeedsWholeGroups) {
  KernelDesc desc = {.entry = "reverse<unsigned>",
                     .parameters = {writes<uint32_t>("y")},
                     .group_size = {4, 1, 1},
                     .shared_bytes = 60'000,
                     .cuda = R"(
    template <class T> __global__ void reverse(T* y) {
      extern __shared__ unsigned held[];
      held[14000 + threadIdx.x] = y[threadIdx.x];
      __syncthreads();
      y[threadIdx.x] = held[14003 - threadIdx.x];
    })"};
  auto y = device.buffer_from(std::vector<uint32_t>{1, 2, 3, 4});
  auto list = device.commands();
  EXPECT_ERROR(list.dispatch(device.kernel(desc), threads(3), y), Errc::invalid_argument,
               "groups()");
  EXPECT_ERROR(list.dispatch(device.kernel(desc), groups(1, 70'000), y), Errc::unsupported,
               "65535");
  list.dispatch(device.kernel(desc), threads(4), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(4, 3, 2, 1));
  desc.shared_bytes = 1 << 20;
  EXPECT_ERROR(device.kernel(desc), Errc::unsupported, "shared memory");
}

TEST_F(Cuda, RefusesCodeThatDisagreesWithItsDeclaration) {
  const auto with = [&](const std::function<void(KernelDesc&)>& change) {
    KernelDesc desc = store_desc();
    change(desc);
    device.kernel(desc);
  };
  EXPECT_ERROR(with([](auto& desc) { desc.parameters.pop_back(); }), Errc::invalid_argument,
               "its code takes 2");
  EXPECT_ERROR(with([](auto& desc) { desc.parameters[1] = value<double>("value"); }),
               Errc::invalid_argument, "'value'");
  EXPECT_ERROR(with([](auto& desc) { desc.entry = "other"; }), Errc::missing_kernel, "other");
  EXPECT_ERROR(with([](auto& desc) { desc.ptx.resize(150); }), Errc::compile_failed, "store");
  EXPECT_ERROR(with([](auto& desc) { desc.group_size = {2048, 1, 1}; }), Errc::unsupported, "2048");
  EXPECT_ERROR(with([](auto& desc) { desc.ptx = "", desc.cuda = "\n\nnot C++"; }),
               Errc::compile_failed, "(3)");
}

TEST_F(Cuda, NativeCommandsAreOrderedAndCaptured) {
  const Kernel bump = add();
  for (const bool capturable : {false, true}) {
    auto a = device.buffer<uint32_t>(64);
    auto b = device.buffer<uint32_t>(64);
    auto c = device.buffer<uint32_t>(64);
    int calls = 0;
    const auto copy = [&](void* stream, std::span<const Use> uses) {
      ++calls;
      cuda::check(driver().cuMemcpyAsync(address_of(uses[1].buffer.native()),
                                         address_of(uses[0].buffer.native()), 256,
                                         static_cast<CUstream>(stream)),
                  "copying");
    };
    auto list = device.commands();
    list.dispatch(bump, threads(64), a, 1U);
    list.native({{a, Access::read}, {b, Access::write}}, copy, capturable);
    list.dispatch(bump, threads(64), b, 100U);
    Program program = list.finish();
    for (int run = 0; run < 5; ++run) program.submit();
    program.rebind({{b, c}});
    program.submit();
    EXPECT_THAT(b.read(), Each(105U));
    EXPECT_THAT(c.read(), Each(106U));
    EXPECT_EQ(calls, capturable ? 2 : 6);
  }
}

TEST_F(Cuda, ABorrowedStreamHasTheWorkWhenSubmitReturnsAndTheContextIsRestored) {
  const cuda::Context context(0);
  CUstream stream = nullptr;
  {
    const cuda::Context::Scope scope(context);
    stream = cuda::raw(context.create_stream());
  }
  std::pmr::vector<uint32_t> y(1, device.unified_memory());
  const Kernel bump = add();
  std::thread([&] {
    auto list = device.stream(stream).commands();
    for (int step = 0; step < 100; ++step)
      list.dispatch(bump, threads(1), device.import(y.data(), DType::u32, {1}), 1U);
    list.submit();
    CUcontext current = nullptr;
    driver().cuCtxGetCurrent(&current);
    EXPECT_EQ(current, nullptr);
  }).join();
  const cuda::Context::Scope scope(context);
  driver().cuStreamSynchronize(stream);
  EXPECT_EQ(y[0], 100);
  device.synchronize();
  driver().cuStreamDestroy(stream);
  EXPECT_ERROR(device.import(&stream, DType::u32, {1}), Errc::invalid_argument, "cannot address");
}

TEST_F(Cuda, EverChangingShapesLeaveTheDriversMemoryFlat) {
  const cuda::Context context(0);
  const cuda::Context::Scope scope(context);
  const SharedLibrary library("the driver", {"libcuda.so.1"});
  decltype(&cuMemGetInfo) get_info = nullptr;
  library.bind(get_info, "cuMemGetInfo_v2");
  const std::array kernels = {add(), add()};
  auto y = device.buffer<uint32_t>(1);
  std::array<std::size_t, 2> free = {};
  std::size_t total = 0;
  // Each is a Program, and so gets a graph. The first 1,000 more than fill the cache.
  for (uint32_t shape = 0; shape < 2000; ++shape) {
    auto list = device.commands();
    for (uint32_t at = 0; at < 128; ++at)
      list.dispatch(kernels[shape >> at % 16 & 1], threads(1), y, 1U);
    list.finish().submit().wait();
    get_info(&free[shape / 1000], &total);
  }
  EXPECT_THAT(y.read(), ElementsAre(2000 * 128));
  EXPECT_LE(free[0], free[1] + (16 << 20));
}

[[noreturn]] void fault(const std::string& statement, const char* cause) {
  const auto faulty = [&](const Device& device) {
    return device.kernel({.entry = "fault",
                          .parameters = {writes<uint32_t>("y")},
                          .cuda = "__global__ void fault(unsigned* y) {" + statement + "}"});
  };
  lose_and_exit("cuda", faulty, cause);
}

TEST_F(Cuda, DISABLED_ATrapLosesTheDevice) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault("__trap();", "CUDA"), testing::ExitedWithCode(0), "");
}

TEST_F(Cuda, DISABLED_AnIllegalAccessLosesTheDevice) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault("*(volatile unsigned*)16 = 1;", "CUDA_ERROR_ILLEGAL_ADDRESS"),
              testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace plait::test
