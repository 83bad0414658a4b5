#include "compiler/rocm/hiprtc.hpp"

#include "base/error.hpp"
#include "base/hip_target.hpp"
#include "compiler/cache.hpp"
#include "compiler/cuda_like/nvidia.hpp"
#include "compiler/workers.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "os/rocm.hpp"

namespace plait::compiler {
namespace {

// Parsing HIP's own header takes several times as long as most kernels, and prelude/amd.cuh needs
// nothing of it. AMD calls this option temporary, so that prelude also works after the header.
constexpr const char* kWithoutHeader = "--hiprtc-no-builtin-header";
// Errors in the text that follows a user's source are said to be in this file.
constexpr const char* kEntryFile = "plait_entry";

const std::vector<std::string>& hiprtc_paths() {
  static const auto& paths = *new std::vector<std::string>(rocm_library_paths("hiprtc"));
  return paths;
}

std::string chip_of(const std::string& arch) { return arch.substr(0, arch.find('-')); }

bool says(const Error& error, std::string_view part) {
  return std::string_view(error.what()).find(part) != std::string_view::npos;
}

CudaCode ask_hiprtc(std::string source, const std::string& entry, const std::string& arch,
                    std::vector<std::string> options) {
  options.insert(
      options.end(),
      {(is_amd_chip(arch) ? "--offload-arch=" : "--gpu-architecture=") + chip_of(arch), "-w"});
  return decode<CudaCode>(ask_worker({.task = Task::hiprtc,
                                      .files = {{"kernel.hip", std::move(source)}},
                                      .options = std::move(options),
                                      .name = entry,
                                      .libraries = hiprtc_paths()}));
}

// hiprtc has no way to list its chips, and one that it does not know may crash it. So after a
// failure, a kernel that does nothing tells whether the chip is to blame.
template <class Compile>
auto blaming_the_chip(const std::string& arch, const Compile& compile) {
  try {
    return compile();
  } catch (const Error& error) {
    if (error.code() != Errc::compile_failed || is_out_of_time(error)) throw;
    try {
      ask_hiprtc("__global__ void nothing() {}", "", arch, {});
    } catch (const Error& again) {
      fail(Errc::unsupported,
           "this hiprtc cannot compile for {}; if that is a GPU, it needs a newer ROCm ({})",
           chip_of(arch), again.what());
    }
    throw;
  }
}

std::vector<std::string> amd_options(const std::string& arch, bool fast_math) {
  std::vector<std::string> options = {"-std=c++17", "-fno-strict-aliasing", "-fbracket-depth=4096",
                                      text("-DPLAIT_WAVE={}u", hip_wave_size(arch))};
  if (fast_math) {
    options.insert(options.end(), {"-ffp-contract=fast-honor-pragmas", "-fapprox-func",
                                   "-fno-hip-fp32-correctly-rounded-divide-sqrt"});
  } else {
    options.emplace_back("-ffp-contract=off");
  }
  if ((arch.starts_with("gfx94") || arch.starts_with("gfx95")) &&
      !arch.ends_with(kHipPortableSuffix)) {
    options.insert(options.end(), {"-DPLAIT_CDNA3", "-munsafe-fp-atomics"});
  }
  return options;
}

}  // namespace

std::string hiprtc_identity() {
  static const std::string& identity = *new std::string([] {
    std::string searched;
    for (const std::string& path : hiprtc_paths()) {
      if (path.find('/') != std::string::npos) {
        if (const std::string stamp = file_stamp(path); !stamp.empty()) {
          return text("{}{}{}", searched, path, stamp);
        }
      } else if (searched.empty()) {
        searched =
            text("{}:{}", file_stamp("/etc/ld.so.cache"), environment_variable("LD_LIBRARY_PATH"));
      }
    }
    return searched;
  }());
  return identity;
}

std::vector<std::byte> run_hiprtc(std::string_view source, const std::string& arch) {
  const bool fast_math = source.starts_with(kHipFastMathLine);
  const auto compile = [&](std::vector<std::string> options) {
    return ask_hiprtc(std::string(source), "", arch, std::move(options)).code;
  };
  return blaming_the_chip(arch, [&] {
    if (!is_amd_chip(arch)) return compile(nvrtc_options(fast_math));
    std::vector<std::string> options = amd_options(arch, fast_math);
    options.insert(options.end(), {kWithoutHeader, "-nogpuinc"});
    try {
      return compile(std::move(options));
    } catch (const Error& error) {
      if (!says(error, kWithoutHeader)) throw;
    }
    return compile(amd_options(arch, fast_math));
  });
}

std::vector<std::byte> compile_generated_hip(std::string_view source, const std::string& arch) {
  const Digest key = cache_key(encode(hiprtc_identity(), arch, std::string(source)));
  return decode<CudaCode>(
             through_cache(key, [&] { return encode(CudaCode{"", run_hiprtc(source, arch)}); }))
      .code;
}

CudaCode run_hiprtc_on_foreign(const std::string& source, const std::string& entry,
                               const std::string& arch) {
  const std::string sizes = text(R"(
#line 1 "{}"
template <unsigned N> struct plait_sizes {{ unsigned each[N + 1]; }};
template <class... P> __host__ __device__ constexpr plait_sizes<sizeof...(P)>
plait_sizes_of(void (*)(P...)) {{ return {{{{sizeof(P)...}}}}; }}
extern "C" {{ __device__ auto {} = plait_sizes_of(static_cast<decltype(&{})>(nullptr)); }}
)",
                                 kEntryFile, kHipSizesSymbol, entry);
  return blaming_the_chip(arch, [&] {
    try {
      return ask_hiprtc(source + sizes, entry, arch, {"-std=c++20"});
    } catch (const Error& error) {
      // Both compilers start a message with its file, and give them in the order of the source.
      const std::string_view log = error.what();
      const std::string_view first = log.substr(0, log.find("error"));
      if (first.find(kEntryFile) == std::string_view::npos) throw;
      fail(Errc::missing_kernel, "the source has no kernel '{}': {}", entry, log);
    }
  });
}

}  // namespace plait::compiler
