// Each scenario is run again and again, with each of its calls to the back end failing in turn.
#include <cstdio>
#include <future>

#include <plait/ops.hpp>

#include "conformance/fixture.hpp"
#include "embedded/scenario.hpp"
#include "faults/injector.hpp"
#include "os/files.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

struct Callbacks {
  std::atomic<int> due = 0, failed = 0;
};

struct Scene {
  Buffer<uint32_t> ones(std::size_t count = 4, BufferOptions options = {}) const {
    return device.buffer_from(std::vector<uint32_t>(count, 1), options);
  }
  Library library() const { return device.compile(embedded::scenario()); }
  Submission watched(const Submission& submission) const {
    ++callbacks->due;
    submission.then([counts = callbacks](const Error* error) {
      counts->failed += error != nullptr ? 1 : 0;
      --counts->due;
    });
    return submission;
  }

  Device device, other;
  std::shared_ptr<Callbacks> callbacks = std::make_shared<Callbacks>();
};

void memory(const Scene& scene) {
  const Device& device = scene.device;
  EXPECT_THAT(device.buffer<uint32_t>(0).read(), ElementsAre());
  EXPECT_THAT(device.buffer<uint32_t>(4).read(), Each(0U));
  EXPECT_THAT(scene.ones().view({2}, {2}).read(), Each(1U));
  const auto shared = scene.ones(4, {.memory = Memory::shared});
  device.synchronize();
  const auto mapping = shared.map();
  EXPECT_EQ(mapping.span()[3], 1U);
  device.trim();
}

void large_transfers(const Scene& scene) {
  const std::vector<std::byte> sent(4 << 20, std::byte{7});
  std::vector<std::byte> got(sent.size());
  const AnyBuffer buffer = scene.device.buffer(DType::u8, {sent.size()}, {.zeroed = false});
  buffer.write_bytes(sent);
  buffer.read_bytes(got);
  EXPECT_EQ(std::memcmp(got.data(), sent.data(), sent.size()), 0);
}

void host_memory(const Scene& scene) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "file", std::string(16, '\1'));
  std::pmr::vector<uint32_t> unified(4, scene.device.unified_memory());
  const auto mapped = scene.device.map_file<uint32_t>(folder / "file");
  auto list = scene.device.commands();
  list.copy(mapped, scene.device.import(unified.data(), unified.size()));
  list.submit().wait();
  EXPECT_THAT(unified, Each(0x01010101U));
}

void lists(const Scene& scene) {
  const Kernel next = scene.library().kernel("next");
  const auto x = scene.ones(), y = scene.ones(), counts = scene.ones(3);
  auto list = scene.device.commands();
  const auto between = list.temporary<uint32_t>({4});
  list.dispatch(next, threads(4), x, between);
  list.dispatch(next, indirect(counts, threads(4)), between, y);
  Program program = list.finish();
  scene.watched(program.submit());
  program.rebind({{x, y}, {y, x}});
  scene.watched(program.submit());
  EXPECT_THAT(x.read(), Each(5U));
}

void foreign_kernels(const Scene& scene) {
  const Kernel mark =
      scene.device.kernel({.entry = "mark",
                           .parameters = {writes<uint32_t>("y")},
                           .group_size = {1, 1, 1},
                           .cpu = [](const CpuCall& call) { call.buffer<uint32_t>(0)[0] = 2; }});
  const auto y = scene.ones(2);
  auto list = scene.device.commands();
  list.dispatch(mark, threads(1), y);
  scene.watched(list.submit());
  EXPECT_THAT(y.read(), ElementsAre(2, 1));
}

void held_lists(const Scene& scene) {
  const auto x = scene.ones(), y = scene.ones();
  const auto abroad = scene.other.buffer<uint32_t>(4);
  const Event go = scene.device.event(), done = scene.device.event();
  auto list = scene.device.commands();
  list.wait(go, 1);
  list.fill(x, 2);
  list.host({{x, Access::write}}, [](std::span<const Use> uses) {
    const auto mapping = uses[0].buffer.as<uint32_t>().map_mut();
    for (uint32_t& value : mapping.span()) ++value;
  });
  list.copy(x, abroad);
  list.signal(done, 1);
  scene.watched(list.submit());
  list.copy(abroad, y);
  Deferred deferred = list.enqueue();
  go.signal(1);
  scene.watched(deferred.commit());
  done.wait(1);
  EXPECT_THAT(y.read(), Each(3U));
}

void streams(const Scene& scene) {
  const Device& device = scene.device;
  const auto x = scene.ones();
  device.stream().scope([&](Commands& list) { list.fill(x, 2); });
  device.default_stream().scope([&](Commands& list) { list.upload(std::vector(4, 3U), x); });
  if (device.supports(Feature::native_interop)) {
    device.stream(nullptr).scope(
        [&](Commands& list) { list.native({{x}}, [](void*, std::span<const Use>) {}); });
  }
  EXPECT_THAT(x.read(), Each(3U));
}

void operations(const Scene& scene) {
  const auto x = scene.device.buffer_from(std::vector{1.0F, 2.0F, 3.0F});
  const auto total = scene.device.buffer<float>(1);
  auto list = scene.device.commands();
  ops::add(list, x, 1, x);
  ops::sum(list, x, total);
  scene.watched(list.submit());
  EXPECT_THAT(total.read(), ElementsAre(9));
}

void layers(const Scene& scene) {
  scene.device.upload_mlp(std::vector(4, 1.0F), std::vector(2, 0.0F), 2, 2);
}

void draws(const Scene& scene) {
  const Device& device = scene.device;
  if (!device.supports(Feature::raster)) return;
  const auto pipeline = device.render_pipeline({.vertex = scene.library().shader("cover"),
                                                .fragment = scene.library().shader("paint"),
                                                .targets = {{Format::rgba8_unorm}}});
  const Texture image = device.texture({}), target = device.texture({});
  auto list = device.commands();
  list.upload(std::array{0xff00ff00U}, image);
  list.render({.color = {{target}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 3}, image, device.sampler());
  });
  scene.watched(list.submit());
  EXPECT_THAT(target.read<uint32_t>(), ElementsAre(0xff00ff00U));
}

void rays(const Scene& scene) {
  const Device& device = scene.device;
  if (!device.supports(Feature::ray_tracing)) return;
  const Kernel cast = device.ray_pipeline({.ray_generation = scene.library().shader("cast"),
                                           .hit_groups = {{scene.library().shader("hit")}}});
  const auto corners = device.buffer_from(std::vector<float>{-1, -1, 2, 3, -1, 2, -1, 3, 2});
  const BottomLevel mesh = device.bottom_level({.triangles = {{corners}}});
  const TopLevel top = device.top_level({.instances = {{mesh}}});
  const auto distance = device.buffer<float>(1);
  auto list = device.commands();
  list.build(mesh);
  list.build(top);
  list.dispatch(cast, threads(1), top, distance);
  scene.watched(list.submit());
  EXPECT_THAT(distance.read(), ElementsAre(testing::FloatNear(2, 1e-4F)));
}

template <class Condition>
bool eventually(const Condition& holds) {
  for (const auto end = std::chrono::steady_clock::now() + 60s; !holds();) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

// Whether it threw. What it throws must be the fault, under its own code.
bool reports(Fault fault, const std::function<void()>& call) {
  try {
    call();
    return false;
  } catch (const std::bad_alloc&) {
    EXPECT_EQ(fault, Fault::bad_alloc);
  } catch (const Error& error) {
    const bool thrown = fault < Fault::bad_alloc;
    if (thrown) {
      EXPECT_THAT(error.what(), HasSubstr(kInjected));
    }
    Errc expected = Errc::out_of_memory;
    if (fault == Fault::device_lost) expected = Errc::device_lost;
    if (fault == Fault::execution_failed) expected = Errc::execution_failed;
    EXPECT_EQ(to_string(error.code()), to_string(expected)) << error.what();
  }
  return true;
}

using Scenario = void (*)(const Scene&);

class Injection : public Conformance {
 protected:
  void fail_each_call(Scenario scenario) const {
    // A GPU takes the paths of a discrete CPU, and one kind of error stands for the others there.
    const bool cpu = GetParam() == "cpu";
    std::vector faults = {Fault::device_lost, Fault::execution_failed, Fault::null_for_good};
    if (cpu)
      faults.insert(faults.end(), {Fault::out_of_memory, Fault::bad_alloc, Fault::null_once});
    const Device other = Device::open("cpu");
    int runs = 0;
    for (const bool discrete : {false, true}) {
      if (discrete && !cpu) break;
      for (const Fault fault : faults) {
        for (int call = 0; !HasFailure() && run(scenario, other, discrete, fault, call); ++call) {
          ++runs;
        }
      }
    }
    std::printf("%d faults\n", runs);
  }

  DeviceOptions options;

 private:
  // False if the scenario makes too few calls to reach the fault.
  bool run(Scenario scenario, const Device& other, bool discrete, Fault fault, int call) const {
    SCOPED_TRACE(testing::Message() << "fault " << static_cast<int>(fault) << " at call " << call
                                    << (discrete ? " of a discrete device" : ""));
    const auto injector = std::make_shared<Injector>();
    injector->arm(fault, call);
    Scene scene = {.other = other};
    bool reported = reports(fault, [&] {
      scene.device = open_faulty(device, injector, discrete, options);
      scenario(scene);
    });
    if (scene.device) {
      try {
        scene.device.synchronize();
      } catch (const Error&) {  // It may also be of a list whose event the scenario dropped.
        reported = true;
      }
      EXPECT_EQ(scene.callbacks->due, 0);
    }
    const bool fired = injector->fired;
    reported |= scene.callbacks->failed != 0;
    EXPECT_TRUE(reported == fired || (fired && fault == Fault::null_once));

    if (scene.device && fired && fault == Fault::device_lost) {
      EXPECT_ERROR(scene.device.check(), Errc::device_lost, kInjected);
      EXPECT_THAT(other.buffer_from(std::vector{1}).read(), ElementsAre(1));
    } else if (scene.device && fired) {
      injector->disarm();
      scenario(scene);
      scene.device.synchronize();
    }
    if (scene.device) {
      const auto held = [&] { return scene.device.memory().active + scene.device.memory().mapped; };
      EXPECT_TRUE(eventually([&] { return held() == 0; })) << held() << " bytes leaked";
    }
    scene.device = {};
    EXPECT_TRUE(eventually([&] { return injector->alive == 0; })) << "the device leaked";
    EXPECT_EQ(injector->dropped_early, 0);
    return fired;
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Injection);
INSTANTIATE_TEST_SUITE_P(, Injection, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(Injection, IntoMemory) { fail_each_call(memory); }
TEST_P(Injection, IntoLargeTransfers) { fail_each_call(large_transfers); }
TEST_P(Injection, IntoHostMemory) { fail_each_call(host_memory); }
TEST_P(Injection, IntoLists) { fail_each_call(lists); }
TEST_P(Injection, IntoHeldLists) { fail_each_call(held_lists); }
TEST_P(Injection, IntoStreams) { fail_each_call(streams); }
TEST_P(Injection, IntoOperations) { fail_each_call(operations); }
TEST_P(Injection, IntoLayers) { fail_each_call(layers); }
TEST_P(Injection, IntoDraws) { fail_each_call(draws); }
TEST_P(Injection, IntoRays) { fail_each_call(rays); }

TEST_P(Injection, IntoTheChecksAndTheProfiler) {
  if (GetParam() != "cpu") GTEST_SKIP() << "both are the core's";
  options = {.checked = true, .profile = true};
  device = Device::open("cpu", {.profile = true});
  fail_each_call(lists);
  fail_each_call(foreign_kernels);
}

// The watcher is still in the driver when this thread finishes the work, and exits.
[[noreturn]] void exit_during_a_poll(const Device& real) {
  static std::atomic<bool> began = false, polling = false;
  const auto injector = std::make_shared<Injector>();
  injector->on_poll = [exiting = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == exiting || began) return;
    polling = true;
    began = true;
    std::this_thread::sleep_for(300ms);
    polling = false;
  };
  const Device device = open_faulty(real, injector, true);
  std::atexit([] { _exit(polling ? 1 : 0); });  // As the driver's statics would be destroyed.
  const auto x = device.buffer<uint32_t>(4);
  eventually([] { return began.load(); });
  std::exit(2);
}

TEST_P(Injection, ExitWaitsForACallThatIsStillInTheDriver) {
  if (GetParam() != "cpu") GTEST_SKIP() << "exit is the core's";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_during_a_poll(device), testing::ExitedWithCode(0), "");
}

// During each launch one more list arrives behind it, as it would from a busy thread.
TEST_P(Injection, SubmitReturnsWhileLaterListsKeepComing) {
  constexpr uint32_t kLists = 200;
  const auto injector = std::make_shared<Injector>();
  const Device faulty = open_faulty(device, injector);
  const auto x = faulty.buffer<uint32_t>(4);
  faulty.synchronize();
  const auto submit_fill = [&](uint32_t value) {
    auto list = faulty.commands();
    list.fill(x, value);
    list.submit();
  };
  std::atomic<uint32_t> launches = 0, on_this_thread = 0;
  injector->on_submit = [&, own = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == own) ++on_this_thread;
    if (const uint32_t count = ++launches; count < kLists) submit_fill(count + 1);
  };
  submit_fill(1);
  EXPECT_LE(on_this_thread, 8U);
  while (launches < kLists) faulty.synchronize();
  faulty.synchronize();
  injector->on_submit = nullptr;
  EXPECT_THAT(x.read(), Each(kLists));
}

// Only a few threads wait on polled fences. The others rely on them, or on the watcher.
TEST_P(Injection, ManyThreadsWaitForFencesThatMustBePolled) {
  constexpr uint32_t kThreads = 16, kRounds = 20;
  const Device faulty = open_faulty(device, std::make_shared<Injector>(), true);
  const auto shared = faulty.buffer<uint32_t>(1 << 14);
  std::vector<std::future<void>> all(kThreads);
  for (auto& thread : all) {
    thread = std::async(std::launch::async, [&] {
      const auto own = faulty.buffer<uint32_t>(shared.size());
      for (uint32_t round = 0; round < kRounds; ++round) {
        auto list = faulty.commands();
        list.fill(own, round);
        if (round % 2 == 0) {
          list.copy(own, shared);
          list.copy(shared, own);
        }
        list.submit().wait();
        EXPECT_THAT(own.slice(100, 2).read(), Each(round));
      }
    });
  }
  for (auto& thread : all) thread.get();
}

TEST_P(Injection, ALossFailsWhatWaitsForAnEventOrACommit) {
  const auto injector = std::make_shared<Injector>();
  const Scene scene = {open_faulty(device, injector), Device::open("cpu")};
  const auto x = scene.ones();
  const Event never = scene.device.event(), done = scene.device.event();
  std::atomic<bool> stepped = false;
  auto list = scene.device.commands();
  list.wait(never, 1);
  list.fill(x, 2);
  list.signal(done, 1);
  const Submission gated = scene.watched(list.submit());
  list.host({{x}}, [&](std::span<const Use>) { stepped = true; });
  const Submission behind = scene.watched(list.submit());
  list.fill(x, 3);
  Deferred deferred = list.enqueue();
  const auto healthy = scene.other.buffer<uint32_t>(1);
  auto abroad = scene.other.commands();
  abroad.wait(never, 1);
  abroad.fill(healthy, 4);
  abroad.submit();

  injector->arm(Fault::device_lost, 0);
  EXPECT_ERROR(scene.device.buffer<char>(8 << 20), Errc::device_lost, kInjected);
  EXPECT_ERROR(gated.wait(60s), Errc::device_lost, kInjected);
  EXPECT_ERROR(behind.wait(60s), Errc::device_lost, kInjected);
  EXPECT_ERROR(done.wait(1, 60s), Errc::device_lost, kInjected);
  EXPECT_ERROR(scene.device.synchronize(), Errc::device_lost, kInjected);
  EXPECT_ERROR(deferred.commit().wait(), Errc::device_lost, kInjected);
  never.signal(1);
  EXPECT_THAT(healthy.read(), ElementsAre(4));
  EXPECT_FALSE(stepped);
  EXPECT_EQ(scene.callbacks->due, 0);
  EXPECT_EQ(scene.callbacks->failed, 2);
}

}  // namespace
}  // namespace plait::test
