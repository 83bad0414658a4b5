// Code of an extreme shape gives the right result or an error, and never ends the process.
#include "common/system.hpp"
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(ExtremeCode);

std::string kernel_around(const std::string& body, const std::string& before = "") {
  return before + R"([shader("compute")] [numthreads(1, 1, 1)]
    void k(uint i : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
      const uint v = x[i];)" +
         body + "}";
}

/// Adds v + 1 to y[i] in the v-th of `count` branches, each of which ends with `exit`.
std::string chain_of(uint32_t count, const std::string& exit, const std::string& between = "") {
  std::string chain;
  for (uint32_t at = 0; at < count; ++at) {
    chain += (at == 0 ? "" : between) + "if (v == " + std::to_string(at) +
             ") { y[i] += " + std::to_string(at + 1) + "; " + exit + "}";
  }
  return chain;
}

std::vector<uint32_t> results_for_each(const Device& device, const Kernel& kernel, uint32_t count) {
  const auto y = device.buffer<uint32_t>(count);
  auto list = device.commands();
  list.dispatch(kernel, threads(count), device.buffer_from(iota(count)), y);
  list.submit();
  return y.read();
}

TEST_P(ExtremeCode, DeepCodeIsRightOrRefused) {
  const std::string loop = "for (uint turn = 0; turn <= v / 1000; ++turn) {";
  const bool lavapipe = device.info().adapter.starts_with("llvmpipe");
  for (const std::string& body : {chain_of(90, "return;"), chain_of(90, "", " else "),
                                  loop + chain_of(90, "continue;") + "}"}) {
    const auto compile = [&] { return device.compile(kernel_around(body)).kernel("k"); };
    if (lavapipe) {
      EXPECT_TRUE(throws(compile, Errc::unsupported, "lavapipe runs it wrongly"));
    } else if (GetParam() != "webgpu") {
      EXPECT_EQ(results_for_each(device, compile(), 90), iota(90, 1));
    }
  }
  EXPECT_EQ(results_for_each(device, kernel(kernel_around(chain_of(70, "return;")), "k"), 70),
            iota(70, 1));
  const std::string breaks = loop + chain_of(90, "break;") + "}";
  EXPECT_EQ(results_for_each(device, kernel(kernel_around(breaks), "k"), 90), iota(90, 1));
}

TEST_P(ExtremeCode, CompilingNeedsLittleOfTheCallersStack) {
  if (GetParam() != "cpu") GTEST_SKIP() << "the passes are those of every back end";
  // Each call is inlined within the one before. Slang takes little more depth than this.
  std::string functions = "void f0(RWStructuredBuffer<uint> y, uint i) { y[i] += 1; }";
  for (int depth = 1; depth <= 100; ++depth) {
    functions += "void f" + std::to_string(depth) + "(RWStructuredBuffer<uint> y, uint i) { f" +
                 std::to_string(depth - 1) + "(y, i); }";
  }
  const Library library = device.compile(kernel_around("f100(y, i); y[i] += v;", functions));
  Kernel made;
  ASSERT_TRUE(run_with_stack_of(std::size_t{128} << 10, [&] { made = library.kernel("k"); }));
  EXPECT_EQ(results_for_each(device, made, 4), iota(4, 1));
}

TEST_P(ExtremeCode, ALocalArrayOfMegabytesRunsOrIsRefused) {
  if (GetParam() == "cuda") GTEST_SKIP() << "the driver has a limit of its own";
  const std::string source = kernel_around("uint a[4000000]; a[v] = v + 1; y[i] = a[x[v]];");
  const auto compile = [&] { return device.compile(source).kernel("k"); };
  if (GetParam() != "vulkan" && GetParam() != "webgpu" && GetParam() != "rocm" &&
      GetParam() != "d3d12") {
    EXPECT_EQ(results_for_each(device, compile(), 3), iota(3, 1));
  } else {
    EXPECT_TRUE(throws(compile, Errc::unsupported, "16000000 bytes of arrays for each thread"));
  }
}

// Its size in 32 bits is zero.
TEST_P(ExtremeCode, AnArrayOfMoreNumbersThanAnIndexHoldsIsRefused) {
  const std::string source = kernel_around("uint a[65536][65536]; a[v][v] = 1; y[i] = a[x[v]][i];");
  EXPECT_ERROR(device.compile(source).kernel("k"), Errc::unsupported, "2^31 or more numbers");
}

TEST_P(ExtremeCode, ArraysOfTerabytesFailTheList) {
  if (GetParam() != "cpu") GTEST_SKIP() << "a GPU refuses them when they are compiled";
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's allocator ends the process";
#endif
  const Kernel huge = kernel(R"([shader("compute")] [numthreads(1024, 1, 1)]
    void k(uint lane : SV_GroupIndex, StructuredBuffer<uint> x, RWStructuredBuffer<double> y) {
      double a[2000000000];
      a[x[0] + lane] = 1;
      GroupMemoryBarrierWithGroupSync();
      y[0] = a[x[1]];
    })",
                             "k");
  auto list = device.commands();
  list.dispatch(huge, groups(1), device.buffer<uint32_t>(2), device.buffer<double>(1));
  // A system that overcommits would grant the 16 TB.
  run_with_memory_of(std::size_t{1} << 43, [&] {
    EXPECT_TRUE(throws([&] { list.submit().wait(); }, Errc::out_of_memory, "or local array"));
  });
  device.check();
}

}  // namespace
}  // namespace plait::test
