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

KERNEL saxpy(ID, StructuredBuffer<float4> x, RWStructuredBuffer<float4> y, uniform float a) {
  y[id] += a * x[id];
}
KERNEL look_up(ID, RWStructuredBuffer<float> y, uniform Table table) { y[id] = table.values[id]; }
KERNEL odd(ID, StructuredBuffer<Odd> x, RWStructuredBuffer<Odd> y, uniform Odd one, uniform bool b) {
  y[id] = b ? one : x[id];
  y[0].d = WaveActiveSum(mul(one.g, x[1].d)) + WaveActiveBallot(b) + WaveMatch(id);
  y[1].d = WaveMultiPrefixCountBits(b, WaveMatch(id));
}
KERNEL bytes(ID, ByteAddressBuffer x, RWStructuredBuffer<float4> y) { y[id] = x.Load<float4>(4 * id); }
KERNEL pair(ID, RWStructuredBuffer<Pair> y) { y[id].b = y[id].b * y[id].a; }
static const float kRow[4] = {1, 2, 3, 4};
KERNEL table(ID, RWStructuredBuffer<float> y) { y[id] = kRow[id]; }
KERNEL arithmetic(RWStructuredBuffer<float> y) {
  precise float product = y[0] * y[1];
  precise float sum = product + y[2];
  y[3] = sum;
}
KERNEL timed(RWStructuredBuffer<uint2> y) { y[0] = getRealtimeClock(); }
KERNEL together(ID, uint group : SV_GroupID, RWStructuredBuffer<float> y, uniform uint count) {
  if (group >= count) return;
  float sum = 0;
  for (uint at = id; at < count; at += 64) sum += y[at];
  for (uint turn = 0; turn < count; ++turn) sum = WaveActiveSum(sum);
  if (id != 0) return;
  y[0] = sum;
}
KERNEL apart(ID, RWStructuredBuffer<uint> y) {
  if (y[id] != 0) y[id] = WaveActiveSum(id);
}
globallycoherent RWStructuredBuffer<uint> d;
KERNEL atomics(RWStructuredBuffer<Atomic<float>> a, RWStructuredBuffer<Atomic<half>> b,
               RWStructuredBuffer<Atomic<int64_t>> c) {
  a[0].add(a[1].max(2));
  b[0].add(b[1].min(2.0h));
  c[0].min(-1);
  d[0] = d[1];
}
using namespace linalg;
groupshared half tiles[512];
[shader("compute")] [numthreads(kThreads, 1, 1)]
void product<T : ICoopElement, S : ICoopElement, let N : int, let kThreads : int>(
    StructuredBuffer<T> x, RWStructuredBuffer<S> y) {
  typealias A = CoopMat<T, MemoryScope.Subgroup, N, N, CoopMatMatrixUse.MatrixA>;
  typealias B = CoopMat<T, MemoryScope.Subgroup, N, N, CoopMatMatrixUse.MatrixB>;
  typealias C = CoopMat<S, MemoryScope.Subgroup, N, N, CoopMatMatrixUse.MatrixAccumulator>;
  coopMatMulAdd<S, false>(A.Load<CoopMatMatrixLayout.RowMajor>(x, 0, N),
                          B.Load<CoopMatMatrixLayout.RowMajor>(tiles, 0, N), C(0))
      .Store<CoopMatMatrixLayout.RowMajor>(y, 0, N);
}
KERNEL talk(ID) { printf("\"); */ %n%d %s ??/\n", id); }
[shader("compute")] [numthreads(1, 1, 128)] void deep(RWStructuredBuffer<uint> y) { y[0] = 1; }
groupshared float large[16384];
KERNEL greedy(ID, RWStructuredBuffer<float> y) { large[id] = 1; y[id] = large[id * 7]; }
)slang");
  return module->compile({.name = name, .target = {hal::Format::cuda, arch}});
}

std::string text_of(const std::vector<std::byte>& code) {
  return {reinterpret_cast<const char*>(code.data()), code.size()};
}

TEST(Cuda, MultipliesMatricesOnTheTensorCoresOfEachGeneration) {
  constexpr std::array<std::array<const char*, 3>, 7> kCases = {{
      {"product<half, float, 16, 32>", "90", "m16n8k16.row.col.f32.f16.f16.f32"},
      {"product<half, half, 16, 32>", "75", "m16n8k8.row.col.f16.f16.f16.f16"},
      {"product<BFloat16, float, 16, 32>", "80", "m16n8k16.row.col.f32.bf16.bf16.f32"},
      {"product<BFloat16, float, 8, 32>", "75", "shfl.sync"},
      {"product<FloatE4M3, float, 16, 32>", "90", "m16n8k16.row.col.f32.f16.f16.f32"},
      {"product<int8_t, int, 32, 32>", "90", "m16n8k32.row.col.s32.s8.s8.s32"},
      {"product<uint8_t, uint, 16, 32>", "75", "m8n8k16.row.col.s32.u8.u8.s32"},
  }};
  for (const auto& [name, generation, instruction] : kCases) {
    const auto for_arch = [&](const std::string& kind) {
      return compile(name, (kind + generation).c_str())->code;
    };
    EXPECT_THAT(text_of(for_arch("compute_")), HasSubstr(instruction));
    // Only the assembler checks the registers of an instruction.
    EXPECT_FALSE(for_arch("sm_").empty());
  }
  EXPECT_THAT(text_of(compile("product<half, float, 16, 32>")->code),
              AllOf(HasSubstr("ldmatrix.sync.aligned.m8n8.x4.trans"), Not(HasSubstr(".local"))));
}

TEST(Cuda, RefusesMatricesThatAWarpCannotHold) {
  EXPECT_THAT([] { compile("product<half, float, 12, 32>"); },
              FailsWith(Errc::unsupported, "12x12"));
  EXPECT_THAT([] { compile("product<half, float, 16, 48>"); },
              FailsWith(Errc::unsupported, "whole subgroups of 32"));
}

TEST(Cuda, WaitsBeforeItTouchesMemory) {
  const auto artifact = compile("saxpy");
  const std::string ptx = text_of(artifact->code);
  EXPECT_EQ(ptx.back(), '\0');
  // The profiler's stamp and the indirect counts are behind a wait of their own.
  const std::size_t entry = ptx.find(".entry " + artifact->entry + "(");
  const std::size_t wait = ptx.find("griddepcontrol.wait;", entry);
  const std::size_t release = ptx.find("griddepcontrol.launch_dependents;", wait);
  ASSERT_NE(release, std::string::npos);
  EXPECT_THAT(ptx.substr(entry, wait - entry), Not(ContainsRegex("(ld|st)\\.(global|[usfbv])")));
  const std::size_t last_wait = ptx.rfind("griddepcontrol.wait;", release);
  EXPECT_GT(last_wait, ptx.find("@first st.u64"));
  EXPECT_GT(ptx.find("ld.global.v4"), release);
  EXPECT_THAT(ptx, Not(HasSubstr(".nc")));
  EXPECT_THAT(text_of(compile("saxpy", "compute_75")->code), Not(HasSubstr("griddepcontrol")));
}

TEST(Cuda, AShortKernelHasATwinThatTestsNothing) {
  const std::string source = "KERNEL twice(ID, RWStructuredBuffer<float4> y) { y[id] *= 2; }";
  const auto artifact =
      module_from_source(kMacros + source, {.bounds = Bounds::unchecked})
          ->compile({.name = "twice", .target = {hal::Format::cuda, "compute_90"}});
  const std::string ptx = text_of(artifact->code);
  const std::size_t twin = ptx.find(".entry " + artifact->entry + "_plain(");
  ASSERT_NE(twin, std::string::npos);
  EXPECT_THAT(ptx.substr(twin, ptx.find("ret;", twin) - twin),
              AllOf(HasSubstr("griddepcontrol.wait;"), HasSubstr("st.global"),
                    Not(ContainsRegex("setp|launch_dependents"))));
}

TEST(Cuda, PrefetchesWhatItOnlyReadsWhereItCanStartEarly) {
  const auto artifact = compile("saxpy");
  const std::string ptx = text_of(artifact->code);
  const std::size_t prefetch = ptx.find("prefetch.global.L2");
  ASSERT_LT(prefetch, ptx.find("griddepcontrol.launch_dependents;"));
  // There is one for `x` in the copy with checks, and one in the copy without.
  const std::size_t second = ptx.find("prefetch.global.L2", prefetch + 1);
  EXPECT_LT(second, ptx.find("griddepcontrol.launch_dependents;"));
  EXPECT_EQ(ptx.rfind("prefetch.global.L2"), second) << "not y, and not in a twin";
  EXPECT_THAT(text_of(compile("saxpy", "compute_80")->code), Not(HasSubstr("prefetch")));
}

TEST(Cuda, AKernelHasALayeredTwinIfItsArgumentsFitTwice) {
  EXPECT_THAT(text_of(compile("table")->code),
              AllOf(HasSubstr("_layers("), Not(ContainsRegex("_layers_param_[12]\\]"))));
  EXPECT_THAT(text_of(compile("look_up")->code), Not(HasSubstr("_layers(")));
}

TEST(Cuda, LoadsVectorsWhole) {
  const auto artifact = compile("saxpy");
  EXPECT_THAT(text_of(artifact->code),
              AllOf(HasSubstr("ld.global.v4"), HasSubstr("st.global.v4"), Not(HasSubstr("call"))));
  EXPECT_EQ(artifact->signature.placements[0].alignment, 16U);
}

// The others are the address of the profiler's stamp, and the buffers to prefetch.
TEST(Cuda, TakesOneLargeParameterAndDoesNotSpillIt) {
  EXPECT_THAT(text_of(compile("look_up")->code),
              AllOf(ContainsRegex("\\.param \\.align 16 \\.b8 \\w+_param_0\\[4160\\]"),
                    Not(HasSubstr("_param_3")), Not(HasSubstr(".local"))));
  EXPECT_TRUE(text_of(compile("look_up", "sm_90")->code).starts_with("\177ELF"));
}

std::string ptx_of(const char* name, const char* arch = "compute_90") {
  return text_of(compile(name, arch)->code);
}

TEST(Cuda, PacksVectorsWhereItMust) {
  const auto artifact = compile("odd");
  EXPECT_EQ(artifact->signature.parameters[0].size, 120U);
  EXPECT_EQ(artifact->signature.placements[0].alignment, 8U);
  EXPECT_THAT(text_of(artifact->code),
              AllOf(Not(HasSubstr("global.v4.f32")), HasSubstr("match.any")));
  EXPECT_EQ(compile("bytes")->signature.placements[1].alignment, 4U);
  EXPECT_EQ(compile("pair")->signature.placements[0].alignment, 2U);
  EXPECT_THAT(ptx_of("pair"), HasSubstr("mul.rn.f16"));
}

TEST(Cuda, KeepsConstantTablesInMemory) {
  EXPECT_THAT(ptx_of("table"), AllOf(HasSubstr("\n.global "), Not(HasSubstr(".local"))));
}

TEST(Cuda, LeavesNothingForTheAssemblerToContract) {
  EXPECT_THAT(ptx_of("arithmetic"),
              AllOf(HasSubstr("mul.rn.f32"), HasSubstr("add.rn.f32"), Not(HasSubstr("fma"))));
}

TEST(Cuda, ReadsTheCycleCounter) { EXPECT_THAT(ptx_of("timed"), HasSubstr("%clock64")); }

TEST(Cuda, TracksLanesOnlyWhereTheyMayBeApart) {
  EXPECT_THAT(ptx_of("together"), AllOf(HasSubstr("shfl.sync.bfly"), Not(HasSubstr("vote")),
                                        Not(HasSubstr("shfl.sync.idx"))));
  EXPECT_THAT(ptx_of("apart"), AllOf(HasSubstr("vote.sync.ballot"), HasSubstr("redux.sync.add"),
                                     Not(HasSubstr("activemask"))));
  EXPECT_THAT(ptx_of("apart", "compute_75"), AllOf(HasSubstr("shfl"), Not(HasSubstr("redux"))));
}

TEST(Cuda, HasAtomicsOfEveryWidthAndCoherentAccesses) {
  EXPECT_THAT(ptx_of("atomics"),
              AllOf(HasSubstr(".add.f32"), HasSubstr(".add.noftz.f16"), HasSubstr(".cas.b16"),
                    HasSubstr(".min.s64"), HasSubstr("st.volatile.global.u32")));
}

TEST(Cuda, AFormatStaysText) { EXPECT_THAT(ptx_of("talk"), HasSubstr("vprintf")); }

TEST(Cuda, RefusesMoreSharedMemoryThanItHas) {
  EXPECT_THAT([] { compile("greedy"); }, FailsWith(Errc::unsupported, "65536 bytes"));
}

TEST(Cuda, RefusesGroupsThatAreTooDeep) {
  EXPECT_THAT([] { compile("deep"); }, FailsWith(Errc::unsupported, "128 threads along z"));
}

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
