// What can be known of HIP's kernels without a GPU. The suite Hiprtc needs AMD's compiler, and
// skips without it unless scripts/test-rocm has set PLAIT_TEST_HIPRTC.
#include <plait/plait.hpp>

#include <plait/bundle.hpp>

#include "base/hip_target.hpp"
#include "compiler/bundle.hpp"
#include "compiler/bundle/targets.hpp"
#include "compiler/rocm/hiprtc.hpp"
#include "compiler/support.hpp"
#include "os/files.hpp"
#include "os/location.hpp"
#include "os/rocm.hpp"

namespace plait::compiler {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kKernels = kMacros + R"(
KERNEL saxpy(ID, StructuredBuffer<float> x, RWStructuredBuffer<float> y, uniform float a) {
  y[id] += a * x[id];
}
struct Table { float values[256]; };
KERNEL look_up(ID, RWStructuredBuffer<float> y, uniform Table table) { y[id] = table.values[id & 255]; }
KERNEL apart(ID, RWStructuredBuffer<uint> y) { if (y[id] != 0) y[id] = WaveActiveSum(id); }
)";

std::string as_text(const std::vector<std::byte>& code) {
  return {reinterpret_cast<const char*>(code.data()), code.size()};
}

std::string code_of(const std::string& name, const std::string& arch,
                    const std::string& source = kKernels, const CompileOptions& options = {}) {
  const auto module = module_from_source(source, options);
  return as_text(module->compile({name, {}, {}, {hal::Format::hip, arch}})->code);
}

std::shared_ptr<const Module> bundle_for(std::vector<std::string> targets) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "kernels.slang", kKernels);
  const Bundle bundle = compile_bundle(folder / "kernels.slang",
                                       {.targets = std::move(targets), .kernels = {{"saxpy"}}});
  return open_bundle(as_text(bundle.bytes), "kernels.plait");
}

TEST(HipSource, NeedsNoCompilerAndLeavesTheSizeOfAWaveOpen) {
  const std::string source = code_of("apart", "");
  const std::string kernel = source.substr(source.find("__global__ void"));
  EXPECT_THAT(source, AllOf(HasSubstr("__builtin_amdgcn_ballot_w64"), HasSubstr("%%laneid")));
  EXPECT_THAT(kernel, AllOf(HasSubstr("plait_native_whole_subgroup(64u"), HasSubstr("PLAIT_WAVE"),
                            Not(HasSubstr("32u;"))));
}

TEST(HipSource, SaysWhetherItsArithmeticIsFast) {
  const std::string line(kHipFastMathLine);
  EXPECT_THAT(code_of("saxpy", ""), Not(StartsWith(line)));
  EXPECT_THAT(code_of("saxpy", "", kKernels, {.fast_math = true}), StartsWith(line));
}

TEST(HipSource, RefusesWhatAmdsGpusLack) {
  const auto with_shared = [](int words) {
    return code_of("k", "", kMacros + "groupshared uint tile[" + std::to_string(words) + R"(];
      KERNEL k(ID, RWStructuredBuffer<uint> y) {
        tile[y[id]] = id;
        GroupMemoryBarrierWithGroupSync();
        y[id] = tile[id];
      })");
  };
  EXPECT_THAT(with_shared(16384), HasSubstr("[16384]"));
  EXPECT_THAT([&] { with_shared(16385); }, FailsWith(Errc::unsupported, "HIP allows 65536"));
  const std::string local = kMacros + R"(KERNEL k(ID, RWStructuredBuffer<uint> y) {
    uint own[30721];
    own[y[0]] = 1;
    y[id] = own[y[1]];
  })";
  EXPECT_THAT([&] { code_of("k", "", local); },
              FailsWith(Errc::unsupported, "122884 bytes of arrays"));
  const std::string image = kMacros + "KERNEL k(RWTexture2D<float> y) { y[uint2(0)] = 1; }";
  EXPECT_THAT([&] { code_of("k", "", image); }, FailsWith(Errc::unsupported, "HIP lacks"));
}

TEST(HipTargets, EachChipHasItsWave) {
  for (const char* chip : {"gfx906", "gfx90a", "gfx942", "gfx950"})
    EXPECT_EQ(hip_wave_size(chip), 64);
  for (const char* chip : {"gfx1030", "gfx1100", "gfx1201", "gfx1250", "compute_90"})
    EXPECT_EQ(hip_wave_size(chip), 32);
}

TEST(HipTargets, SourceSuitsAnyChipAndCodeOnlyItsOwn) {
  const hal::Target source = targets_named("rocm").at(0), code = targets_named("gfx90a").at(0);
  EXPECT_GT(suitability(code, code), suitability(source, code));
  EXPECT_GT(suitability(source, code), 0);
  EXPECT_EQ(suitability(code, targets_named("gfx942").at(0)), 0);
  for (const char* name : {"gfx", "gfx94", "gfx942:xnack-", "gfx9 42"}) {
    EXPECT_THAT([&] { targets_named(name); }, FailsWith(Errc::invalid_argument, "gfxNNN"));
  }
  const Request wanted = {"saxpy", {}, {}, code};
  EXPECT_EQ(bundle_for({"rocm"})->compile(wanted)->target.arch, "");
  EXPECT_THAT([&] { bundle_for({"spirv"})->compile(wanted); },
              FailsWith(Errc::backend_not_compiled, "--target rocm"));
}

TEST(HipRuntime, TheVariablesComeBeforeTheLoadersSearch) {
  const ScopedVariable root("ROCM_PATH", "/some/rocm");
  const std::vector<std::string> paths = rocm_library_paths("hiprtc");
  const auto place = [&](const char* path) {
    return std::ranges::find(paths, path) - paths.begin();
  };
  EXPECT_LT(place("/some/rocm/lib/libhiprtc.so.6"), place("libhiprtc.so.7"));
  EXPECT_LT(place("libhiprtc.so.7"), place("/opt/rocm/lib/libhiprtc.so.7"));
  EXPECT_LT(place("/opt/rocm/lib/libhiprtc.so.7"), std::ssize(paths));
}

TEST(HipRuntime, WithoutAGpuTheReasonIsGiven) {
  try {
    Device::open("rocm");
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::backend_unavailable);
    EXPECT_THAT(error.what(), testing::ContainsRegex("could not be loaded|/dev/kfd|needs 6.3"));
    return;
  }
  GTEST_SKIP() << "there is one";
}

class Hiprtc : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("PLAIT_TEST_HIPRTC") == nullptr) GTEST_SKIP() << "scripts/test-rocm runs it";
  }
};

// A code object describes its kernels in MessagePack, where a small number is one byte.
std::string entry_of(const std::string& key, char number) { return key + number; }

TEST_F(Hiprtc, CodeHasTheWaveThatTheBackEndExpects) {
  for (const char* chip :
       {"gfx90a", "gfx942", "gfx942-portable", "gfx1030", "gfx1100", "gfx1201"}) {
    const auto wave = static_cast<char>(hip_wave_size(chip));
    EXPECT_THAT(code_of("apart", chip),
                AllOf(StartsWith("\177ELF"), HasSubstr(entry_of(".wavefront_size", wave))))
        << chip;
  }
}

TEST_F(Hiprtc, ArgumentsAreNotCopiedToTheStack) {
  for (const char* name : {"saxpy", "look_up"}) {
    const std::string code = code_of(name, "gfx942"), key = ".private_segment_fixed_size";
    ASSERT_THAT(code, HasSubstr(key));
    for (std::size_t at = code.find(key); at != std::string::npos; at = code.find(key, at + 1)) {
      EXPECT_EQ(code[at + key.size()], 0) << name;
    }
  }
}

TEST_F(Hiprtc, OnlyAKernelThatPrintsIsTakenToPrint) {
  const char* sign = "hidden_hostcall_buffer";
  EXPECT_THAT(code_of("saxpy", "gfx1100"), Not(HasSubstr(sign)));
  EXPECT_THAT(code_of("k", "gfx1100", kMacros + R"(KERNEL k(ID) { printf("%u\n", id); })"),
              HasSubstr(sign));
}

TEST_F(Hiprtc, AChipThatItDoesNotKnowIsRefusedEvenIfItCrashes) {
  for (const char* chip : {"gfx950", "gfx9999"}) {
    EXPECT_THAT([&] { code_of("saxpy", chip); }, FailsWith(Errc::unsupported, "newer ROCm"));
  }
  EXPECT_THAT(code_of("saxpy", "gfx1201"), StartsWith("\177ELF"));
}

TEST_F(Hiprtc, ABundleHasCodeForEachChip) {
  const auto bundle = bundle_for({"gfx942", "gfx1100", "rocm"});
  const auto arch_for = [&](const char* chip) {
    return bundle->compile({"saxpy", {}, {}, {hal::Format::hip, chip}})->target.arch;
  };
  EXPECT_EQ(arch_for("gfx942"), "gfx942");
  EXPECT_EQ(arch_for("gfx1100"), "gfx1100");
  EXPECT_EQ(arch_for("gfx1201"), "");
}

TEST(HipOperations, TheirBundlesHoldSourceForIt) {
  const std::string bundle = support_file("ops/elementwise.f32.plait");
  if (!std::filesystem::exists(bundle)) GTEST_SKIP() << "this build compiles them on first use";
  const auto artifact =
      open_module(bundle, {})->compile({.name = "elementwise", .target = {hal::Format::hip, ""}});
  EXPECT_THAT(as_text(artifact->code), HasSubstr("__global__"));
}

TEST_F(Hiprtc, AUsersSourceIsCompiledWithTheSizesOfItsParameters) {
  const hal::Target target = {hal::Format::hip, "gfx942"};
  const std::string source =
      "template <class T> __global__ void set(T* y, short v) { y[threadIdx.x] = v; }";
  const CudaCode made = compile_cuda(source, "set<float>", target);
  EXPECT_EQ(made.entry, "_Z3setIfEvPT_s");
  EXPECT_THAT(as_text(made.code), AllOf(HasSubstr(kHipSizesSymbol),
                                        HasSubstr(std::string("\10\0\0\0\2\0\0\0\0\0\0\0", 12))));
  EXPECT_THAT([&] { compile_cuda(source, "other", target); },
              FailsWith(Errc::missing_kernel, "other"));
  EXPECT_THAT([&] { compile_cuda("\n\nnot C++", "set", target); },
              FailsWith(Errc::compile_failed, ":3:"));
}

}  // namespace
}  // namespace plait::compiler
