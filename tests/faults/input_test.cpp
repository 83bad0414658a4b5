// What users' code throws, and what their names and files hold.
#include "conformance/fixture.hpp"
#include "os/files.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Containment);
PLAIT_SUITE(Names);

// It need not be a std::exception.
TEST_P(Containment, OfWhateverAStepOrACallbackThrows) {
  const auto x = device.buffer<uint32_t>(1);
  const Event go = device.event();
  auto list = device.commands();
  list.wait(go, 1);
  list.host({}, [](std::span<const Use>) { throw 7; });
  const Submission submission = list.submit();
  std::atomic<int> calls = 0;
  for (int callback = 0; callback < 2; ++callback) {
    submission.then([&](const Error*) { throw ++calls; });
  }
  go.signal(1);
  EXPECT_ERROR(submission.wait(), Errc::execution_failed, "host step");
  EXPECT_EQ(calls, 2);
  EXPECT_THAT(x.read(), ElementsAre(0));
}

TEST_P(Containment, OfWhatEverySliceOfACppKernelThrows) {
  if (GetParam() != "cpu") GTEST_SKIP() << "only the CPU runs C++ kernels";
  const auto y = device.buffer<uint32_t>(1 << 20);
  const Kernel thrower = device.kernel({.entry = "thrower",
                                        .parameters = {writes<uint32_t>("y")},
                                        .guards_edge = true,
                                        .cpu = [](const CpuCall& call) { throw call.begin; }});
  auto list = device.commands();
  list.dispatch(thrower, threads(y.size()), y);
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "thrower");
  list.fill(y, 1);
  list.submit();
  EXPECT_THAT(y.slice(0, 2).read(), Each(1U));
}

TEST_P(Names, StayDataInCompilersAndInDot) {
  const TemporaryFolder folder;
  const std::string path = folder / "-o \"a\" 'b' $(c) \\ * %s {} 世界 🙂.slang";
  write_file_atomically(path, R"([shader("compute")] [numthreads(1, 1, 1)]
      void größe_世界(RWStructuredBuffer<uint> π, uniform uint ü) { π[0] = ü; })");
  const auto y = device.buffer<uint32_t>(1, {.label = "\"];\n\\"});
  auto list = device.commands();
  list.fill(y, 1);
  list.dispatch(device.load(path).kernel("größe_世界"), threads(1), y, 5U);
  const std::string dot = list.schedule().dot();
  EXPECT_THAT(dot, HasSubstr("größe_世界"));
  EXPECT_THAT(dot, HasSubstr(R"(\"]; \\)"));
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(5));
  EXPECT_ERROR(device.load(path).kernel("a\"; b"), Errc::missing_kernel, "a\"; b");
}

TEST(Limits, RefuseHugeSourcesAndBundlesUnread) {
  const Device device = Device::open("cpu");
  const TemporaryFolder folder;
  for (const auto& [start, limit] : {std::pair{"// a", "16 MiB"}, {"\x89PLAIT\r\n", "1024 MiB"}}) {
    write_file_atomically(folder / "sparse", start);
    std::filesystem::resize_file(folder / "sparse", std::uint64_t{1} << 36);
    EXPECT_ERROR(device.load(folder / "sparse"), Errc::io, limit);
  }
  EXPECT_ERROR(device.load("/dev/zero"), Errc::io, "16 MiB");
  EXPECT_ERROR(device.compile(std::string((16 << 20) + 1, ' ')), Errc::compile_failed, "16 MiB");
}

}  // namespace
}  // namespace plait::test
