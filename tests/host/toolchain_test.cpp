// How the host target uses the C++ compiler, and what it hands over.
#include "compiler/cpu/toolchain.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/error.hpp"
#include "common/environment.hpp"
#include "common/errors.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "host/launch.hpp"
#include "os/process.hpp"

namespace plait::test {
namespace {

using compiler::host::Toolchain;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const compiler::Module& planned_kernels() {
  static const auto module = compiler::module_from_source(R"slang(
import plait;
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
KERNEL counters(uint lane : SV_GroupIndex, RWStructuredBuffer<float> y) {
  for (uint i = lane + 1; i < 64; i *= 2) y[i * 64 + lane] = 1;
  for (uint i = 32; i > 0; i >>= 1) {
    y[i * 64 + lane] += 1;
    GroupMemoryBarrierWithGroupSync();
  }
}
KERNEL keeps(uint lane : SV_GroupIndex, RWStructuredBuffer<float> y) {
  let next = lane * 2 + 1;
  let kept = y[next];
  AllMemoryBarrierWithGroupSync();
  y[next - 1] = kept + WaveActiveSum(1.0);
}
KERNEL guarded(uint id : SV_DispatchThreadID, StructuredBuffer<float> x,
               RWStructuredBuffer<float> y, uniform uint n, uniform uint base) {
  if (id >= n) return;
  y[base + id] = exp(x[id + 1]) * tanh(x[id]);
}
KERNEL blurred(uint2 id : SV_DispatchThreadID, Tensor<float, 2> x, RWTensor<float, 2> y) {
  float sum = 0;
  for (int i = -1; i <= 1; ++i) {
    for (int j = -1; j <= 1; ++j) sum += x[id.y + 1 + i, id.x + 1 + j];
  }
  y[id.y, id.x] = sum;
}
KERNEL strided(uint lane : SV_GroupIndex, uint group : SV_GroupID, RWStructuredBuffer<float> y,
               uniform uint n) {
  for (uint i = lane; i < n; i += 64) y[group * n + i] *= 3;
}
)slang");
  return *module;
}

std::string usual_compiler() {
  const std::string identity = Toolchain("native").identity();
  return identity.substr(0, identity.find(' '));
}

// A compiler that runs `commands` first.
std::string compiler_with(const std::string& path, const std::string& commands) {
  write_file_atomically(path,
                        text("#!/bin/sh\n{}\nexec '{}' \"$@\"\n", commands, usual_compiler()));
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

// What `commands`, run in the compiler's place, write to the file "$seen".
std::string seen_compiling(const std::string& kernel, const std::string& commands) {
  const TemporaryFolder folder;
  const std::string script = text("seen='{}'\n{}", folder / "seen", commands);
  const ScopedVariable spy("PLAIT_CXX", compiler_with(folder / "compiler", script));
  const Launch compiled(planned_kernels(), kernel);
  return try_read_file(folder / "seen").value();
}

// The kernel's own part of the C++.
std::string plan_of(const std::string& kernel) {
  const std::string code =
      seen_compiling(kernel, R"(for a; do case $a in *.cpp) cp "$a" "$seen";; esac; done)");
  return code.substr(code.find("void plait_run("));
}

TEST(HostPlan, UniformLoopNeedsNoMaskThoughItsCounterIsShared) {
  EXPECT_THAT(plan_of("counters"),
              AllOf(Not(HasSubstr("plait_resume")), Not(HasSubstr("_storage"))));
}

TEST(HostPlan, IndicesAreRecomputedAndOnlyLoadedValuesKept) {
  EXPECT_THAT(plan_of("keeps"),
              AllOf(HasSubstr("PlaitStorage<f32[64]>"), Not(HasSubstr("PlaitStorage<u")),
                    Not(HasSubstr("PlaitStorage<address"))));
}

TEST(HostPlan, RowsOfLanesAreLoadedAsVectors) {
  if (!usual_compiler().ends_with("/g++") || !compiler::can_run("x86-64-v3")) {
    GTEST_SKIP() << "this reads the assembly of g++ for masked stores";
  }
  for (const char* kernel : {"guarded", "blurred", "strided"}) {
    const std::string script = text(R"(for a; do case $a in *.so) made=$a;; esac; done
[ $# = 1 ] || {{ '{}' "$@" -S && cp "$made" "$seen"; }})",
                                    usual_compiler());
    const std::string assembly = seen_compiling(kernel, script);
    EXPECT_THAT(assembly, ::testing::ContainsRegex("v(add|mul)ps")) << kernel;
  }
}

TEST(HostToolchain, SaysWhatToDoWithoutACompiler) {
  const auto find = [] { Toolchain("native"); };
  const ScopedVariable path("PATH", "/nonexistent");
  const ScopedVariable unset("PLAIT_CXX", "");
  EXPECT_THAT(find, FailsWith(Errc::compile_failed, "needs a C++ compiler"));
  const ScopedVariable wrong("PLAIT_CXX", "no-such-compiler");
  EXPECT_THAT(find, FailsWith(Errc::compile_failed, "'no-such-compiler'"));
}

TEST(HostToolchain, ClangBuildsTheSameKernels) {
  if (find_program("clang++").empty()) GTEST_SKIP() << "clang++ is not installed";
  const std::string usual = Toolchain("native").identity();
  const ScopedVariable clang("PLAIT_CXX", "clang++");
  if (!usual.starts_with(find_program("clang++"))) {
    EXPECT_NE(Toolchain("native").identity(), usual);
  }
  std::vector<float> y(128, 5);
  Launch(planned_kernels(), "keeps")({64, 1, 1}, y);
  EXPECT_THAT(std::vector(y.end() - 2, y.end()), ElementsAre(37, 5));
  Launch(planned_kernels(), "blurred");
}

TEST(HostToolchain, ReportsACompilerThatFailsHangsOrWritesNothing) {
  const TemporaryFolder folder;
  const auto build_with = [&](const std::string& commands) {
    const ScopedVariable mock("PLAIT_CXX", compiler_with(folder / "compiler", commands));
    Toolchain("native").build("", {});
  };
  EXPECT_THAT([&] { build_with("echo its own words; exit 4"); },
              FailsWith(Errc::compile_failed, "status 4:\nits own words"));
  EXPECT_THAT([&] { build_with("exit 0"); }, FailsWith(Errc::compile_failed, "wrote no code"));
  const ScopedVariable limit("PLAIT_COMPILE_TIMEOUT", "1");
  EXPECT_THAT([&] { build_with("sleep 100"); },
              FailsWith(Errc::compile_failed, "stopped after 1 s"));
}

TEST(HostToolchain, LeavesOutThePassThatCrashesInGcc13) {
  const TemporaryFolder folder;
  const auto options = [&](const std::string& version) {
    const std::string script = text("[ $# = 1 ] && echo {} && exit; echo $*; exit 4", version);
    const ScopedVariable mock("PLAIT_CXX", compiler_with(folder / version, script));
    Toolchain("native").build("", {});
  };
  const auto leaves_out = FailsWith(Errc::compile_failed, "-fdisable-tree-fre5");
  EXPECT_THAT([&] { options("13.3.0"); }, leaves_out);
  EXPECT_THAT([&] { options("14.2.0"); },
              AllOf(FailsWith(Errc::compile_failed, "-O3"), Not(leaves_out)));
}

}  // namespace
}  // namespace plait::test
