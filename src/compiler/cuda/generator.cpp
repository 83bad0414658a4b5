// Slang's entry point becomes a device function that reads the argument block through a pointer,
// and the real kernel passes it the address of its __grid_constant__ parameter. After inlining
// every such read is a load from the parameter bank, as in a kernel written by hand.
#include "compiler/cuda/generator.hpp"

#include "base/error.hpp"
#include "compiler/cuda/layout.hpp"
#include "compiler/cuda/mend.hpp"
#include "compiler/cuda/nvrtc.hpp"
#include "compiler/cuda/prelude.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {
namespace {

// Addresses stay plain pointers. NVRTC sees for itself that one read from a parameter is global,
// and with __cvta_global_to_generic version 13.0 can loop for ever.
constexpr const char* kDeclarations = R"slang(
[require(cuda)] PlaitPtr<T> plait_sized<T>(PlaitPtr<T> pointer, int size) {
  __target_switch { case cuda: __intrinsic_asm "plait_sized<$1>($0)"; }
}
[require(cuda)] void plait_wait() {
  __target_switch { case cuda: __intrinsic_asm "plait_wait()"; }
}
)slang";

// Slang's own put the one word of a CUDA mask into all four. A function cannot be shadowed, so
// macros send the calls here.
constexpr const char* kSubgroups = R"(
public uint4 plait_ballot(bool condition) {
  return uint4(WaveMaskBallot(WaveGetActiveMask(), condition), 0, 0, 0);
}
#define PLAIT_MATCH { return uint4(WaveMaskMatch(WaveGetActiveMask(), value), 0, 0, 0); }
public uint4 plait_match<T : __BuiltinType>(T value) PLAIT_MATCH
public uint4 plait_match<T : __BuiltinType, let N : int>(vector<T, N> value) PLAIT_MATCH
public uint4 plait_match<T : __BuiltinType, let N : int, let M : int>(matrix<T, N, M> value)
    PLAIT_MATCH
)";

constexpr const char* kSizeCheck = R"(
template <int Size, class T> __device__ __forceinline__ T* plait_sized(T* pointer) {
  static_assert(sizeof(T) == Size, "CUDA does not give this type its C layout");
  return pointer;
}
)";

// Every grid waits for its predecessor: one that did not could finish first, and let its successor
// overtake that. Threads past the edge may leave before, since the first thread is never one, and
// so the guard's loads are off the critical path. The clobber keeps every access behind the wait.
constexpr const char* kWait = R"(
__device__ __forceinline__ void plait_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
)";

// The profiler's stamp is the time at which the wait was over. The whole group takes the branch, so
// that no warp enters the kernel divided.
constexpr const char* kStamp = R"(
__device__ __forceinline__ void plait_stamp(unsigned long long* stamp) {
  if (stamp == nullptr || (blockIdx.x | blockIdx.y | blockIdx.z) != 0) return;
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  asm volatile("{ .reg .pred first; .reg .u64 now; setp.eq.u32 first, %1, 0;"
               "@first mov.u64 now, %%globaltimer; @first st.u64 [%0], now; }"
               :: "l"(stamp), "r"(threadIdx.x | threadIdx.y | threadIdx.z) : "memory");
}
)";

constexpr const char* kKernel = R"(
struct __align__(16) PlaitBlock {{ unsigned char bytes[{0}]; }};
extern "C" __global__ void __launch_bounds__({1}) {2}(const __grid_constant__ PlaitBlock block,
                                                      unsigned long long* stamp) {{
  plait_stamp(stamp);
  {3}(const_cast<unsigned char*>(block.bytes));
}}
)";

std::string load(DType dtype, const std::string& offset) {
  return text("(*PlaitPtr<{}>(plait_block + {}))", slang_name(dtype), offset);
}

std::string load_buffer(const Argument& argument) {
  const bool raw = argument.kind == Argument::Kind::byte_buffer;
  return text("{}(plait_sized(PlaitPtr<{}>({}), {}), {})", argument.buffer_type,
              raw ? "uint" : argument.type.name, load(DType::u64, std::to_string(argument.offset)),
              raw ? sizeof(std::uint32_t) : argument.type.size,
              load(DType::u64, std::to_string(argument.offset + sizeof(std::uint64_t))));
}

std::string load_value(const Argument& argument) {
  return text("(*plait_sized(PlaitPtr<{}>(plait_block + {}), {}))", argument.type.name,
              argument.offset, argument.type.size);
}

std::string wrapper_for(const KernelInfo& kernel) {
  const BlockReader reader = {.scalar = load, .buffer = load_buffer, .value = load_value};
  return kDeclarations +
         entry_source(kernel,
                      guard_source(kernel, reader, "plait_wait();") + call_source(kernel, reader),
                      "uniform PlaitPtr<uint8_t> plait_block");
}

// Profilers show this.
std::string symbol_for(const std::string& name) {
  std::string symbol = "plait_kernel_" + name;
  for (char& letter : symbol) {
    if (!is_word(letter)) letter = '_';
  }
  return symbol;
}

std::vector<std::string> options_for(const std::string& code) {
  std::vector<std::string> options = {"--std=c++17"};
  const auto uses = [&](const char* type) { return code.find(type) != std::string::npos; };
  // Each of these headers takes longer to compile than most kernels.
  const bool fp8 = uses("__nv_fp8");
  const bool brain = fp8 || uses("__nv_bfloat16");
  if (fp8) options.emplace_back("-DSLANG_CUDA_ENABLE_FP8=1");
  if (brain) options.emplace_back("-DSLANG_CUDA_ENABLE_BF16=1");
  if (brain || uses("half") || uses("f16tof32") || uses("f32tof16") || uses("Wmma")) {
    options.emplace_back("-DSLANG_CUDA_ENABLE_HALF=1");
  }
  return options;
}

void generate(const Job& job, hal::Artifact& artifact) {
  const hal::Signature& signature = job.kernel.signature;
  const Vectors vectors = choose_vectors(job.kernel, artifact.signature);
  Emitted emitted = job.emit({.options = {"-target", "cuda", "-DWaveActiveBallot=plait_ballot",
                                          "-DWaveMatch=plait_match", "-DPLAIT_CUDA"},
                              .target_module = pointer_buffers() + kSubgroups,
                              .wrapper = wrapper_for(job.kernel)});
  std::string code = with_valid_constants(emitted.code);
  if (signature.features.has(Feature::int8) || signature.features.has(Feature::int16)) {
    code = with_narrow_arithmetic(code);
  }
  const std::string declaration = text("extern \"C\" __global__ void {}(", kWrapperName);
  const std::size_t at = code.find(declaration);
  if (at == std::string::npos) fail(Errc::compile_failed, "Slang emitted no CUDA entry point");
  code.replace(at, declaration.size(),
               text("static __device__ __forceinline__ void {}(", kWrapperName));

  const auto [x, y, z] = signature.group_size;
  artifact.entry = symbol_for(artifact.name);
  const std::string source =
      adapt_prelude(std::move(emitted.prelude), vectors) + kSizeCheck + kWait + kStamp + code +
      text(kKernel, signature.block_bytes, x * y * z, artifact.entry, kWrapperName);
  job.dump("cu", source);
  artifact.code = run_nvrtc(source, artifact.entry, job.target.arch, options_for(code)).code;
}

}  // namespace

Generator cuda_generator() {
  // No pointer is restricted or read through the non-coherent cache, so buffers may always overlap.
  return {.identity = [](const hal::Target&) { return nvrtc_identity(); }, .generate = generate};
}

}  // namespace plait::compiler
