// What can be known of CUDA kernels without a GPU: their PTX.
#include "support.hpp"

namespace plait::compiler {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::shared_ptr<const hal::Artifact> compile(const char* name, const char* arch = "compute_90") {
  static const auto module = module_from_source(kMacros + R"slang(
struct Table { float values[1024]; };
struct Odd { half a; half3 b; bool2 c; float4 d; double2 e; BFloat16 f; float4x4 g; };
struct Pair { half a; half2 b; };
uint ticks() { __target_switch { case cuda: __intrinsic_asm "clock()"; } }

KERNEL saxpy(ID, StructuredBuffer<float4> x, RWStructuredBuffer<float4> y, uniform float a) {
  y[id] += a * x[id];
}
KERNEL look_up(ID, RWStructuredBuffer<float> y, uniform Table table) { y[id] = table.values[id]; }
KERNEL odd(ID, StructuredBuffer<Odd> x, RWStructuredBuffer<Odd> y, uniform Odd one, uniform bool b) {
  y[id] = b ? one : x[id];
  y[0].d = WaveActiveSum(mul(one.g, x[1].d)) + WaveActiveBallot(b) + WaveMatch(id);
}
static const float kGrid[2][2] = {{1, 2}, {3, 4}};
static const float3 kRays[2] = {normalize(float3(0, 1, 2)), float3(2)};
static const half kHalves[2] = {1.0h, 2.0h};
KERNEL tables(ID, RWStructuredBuffer<float> y) { y[id] = kGrid[id][id] + kRays[id].z + kHalves[id]; }
KERNEL narrow(RWStructuredBuffer<uint> y, uniform uint x) {
  let most = uint8_t(x | 255);  // NVRTC knows what this is, and Slang does not.
  y[0] = 1000 + uint(most * most + most + most) + 7000 * uint(~most) + uint(-most) + mad(x, 0u, 0u);
  y[1] = sign(int(x)) + min(most, uint8_t(x)) + abs(int16_t(x)) + uint(asinh(double(x)));
}
KERNEL pair(RWStructuredBuffer<Pair> y) { y[0].a = 1; }
KERNEL timed(RWStructuredBuffer<uint> y) { y[0] = ticks(); AllMemoryBarrierWithGroupSync(); }
)slang");
  return module->compile({.name = name, .target = {hal::Format::cuda, arch}});
}

std::string text_of(const std::vector<std::byte>& code) {
  return {reinterpret_cast<const char*>(code.data()), code.size()};
}

TEST(Cuda, WaitsBeforeItTouchesMemory) {
  const auto artifact = compile("saxpy");
  const std::string ptx = text_of(artifact->code);
  EXPECT_EQ(ptx.back(), '\0');
  const std::size_t entry = ptx.find(".entry " + artifact->entry + "(");
  const std::size_t wait = ptx.find("griddepcontrol.wait;", entry);
  const std::size_t launch = ptx.find("griddepcontrol.launch_dependents;", wait);
  ASSERT_NE(launch, std::string::npos);
  // The profiler's stamp comes first, behind branches and a wait of its own.
  const std::size_t stamp = ptx.find("@first st.u64", wait);
  const std::size_t body = ptx.find('\n', stamp);
  ASSERT_LT(body, launch);
  const std::string access = "(ld|st|atom|red)\\.(global|[usfbv])";
  EXPECT_THAT(ptx.substr(entry, stamp - entry), Not(ContainsRegex(access)));
  // Then only the edge guard may branch before the wait that every launch reaches.
  const std::string before = ptx.substr(body, launch - body);
  EXPECT_THAT(before, HasSubstr("griddepcontrol.wait;"));
  EXPECT_THAT(before, Not(ContainsRegex(access + "|bra.*bra")));
  EXPECT_THAT(ptx, Not(HasSubstr(".nc")));
  EXPECT_THAT(text_of(compile("saxpy", "compute_75")->code), Not(HasSubstr("griddepcontrol")));
}

TEST(Cuda, LoadsVectorsWhole) {
  const auto artifact = compile("saxpy");
  EXPECT_THAT(text_of(artifact->code),
              AllOf(HasSubstr("ld.global.v4"), HasSubstr("st.global.v4"), Not(HasSubstr("call"))));
  EXPECT_EQ(artifact->signature.placements[0].alignment, 16U);
}

// The second is the address of the profiler's stamp.
TEST(Cuda, TakesOneLargeParameterAndDoesNotSpillIt) {
  EXPECT_THAT(text_of(compile("look_up")->code),
              AllOf(ContainsRegex("\\.param \\.align 16 \\.b8 \\w+_param_0\\[4144\\]"),
                    Not(HasSubstr("_param_2")), Not(HasSubstr(".local"))));
  EXPECT_TRUE(text_of(compile("look_up", "sm_90")->code).starts_with("\177ELF"));
}

// The generated code asserts the size of every type, so compiling it checks the layout.
TEST(Cuda, PacksVectorsWhereItMust) {
  const auto artifact = compile("odd");
  EXPECT_EQ(artifact->signature.parameters[0].size, 120U);
  EXPECT_EQ(artifact->signature.placements[0].alignment, 8U);
  EXPECT_THAT(text_of(artifact->code),
              AllOf(Not(HasSubstr("global.v4.f32")), HasSubstr("match.any")));
  EXPECT_THAT([] { compile("pair"); }, FailsWith(Errc::unsupported, "Pair"));
}

TEST(Cuda, KeepsLiteralTablesInMemoryAndComputesTheOthers) {
  EXPECT_THAT(text_of(compile("tables")->code),
              AllOf(ContainsRegex("\\.global [^\n]*kGrid"), Not(HasSubstr("kRays"))));
}

TEST(Cuda, NarrowIntegersWrapAtEveryStep) {
  EXPECT_THAT(text_of(compile("narrow")->code), HasSubstr(" 1256;"));
}

TEST(Cuda, SeesPastCodeThatOnlyItHas) { EXPECT_TRUE(compile("timed")->signature.whole_groups); }

TEST(Cuda, CompilesCudaCpp) {
  const hal::Target target = {hal::Format::cuda, "compute_75"};
  const std::string source = "template <class T> __global__ void set(T* y) { *y = 1; }";
  const CudaCode code = compile_cuda(source, "set<float>", target);
  EXPECT_THAT(text_of(code.code), HasSubstr(".entry " + code.entry + "("));
  EXPECT_EQ(compile_cuda("extern \"C\" __global__ void k() {}", "k", target).entry, "k");

  EXPECT_THAT([&] { compile_cuda(source, "get", target); }, FailsWith(Errc::missing_kernel, "get"));
  EXPECT_THAT([&] { compile_cuda("\n__global__ void k() { no; }", "k", target); },
              FailsWith(Errc::compile_failed, "kernel.cu(2)"));
  EXPECT_THAT(([&] { compile_cuda(source, "set<int>", {hal::Format::cuda, "sm_11"}); }),
              FailsWith(Errc::unsupported, "architecture"));
}

}  // namespace
}  // namespace plait::compiler
