#include "compiler/cuda/nvrtc.hpp"

#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/library.hpp"
#include "base/location.hpp"
#include "compiler/cache.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLibraries = {"libnvrtc.so.13", "libnvrtc.so.12"};

std::vector<std::string> toolkits() {
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* folder = std::getenv(variable)) folders.emplace_back(folder);
  }
  folders.emplace_back("/usr/local/cuda");
  return folders;
}

// Plait's own copy, or else a toolkit's. Empty leaves the search to the loader.
std::string library_path() {
  std::vector<std::string> paths = {support_file(kLibraries[0])};
  for (const std::string& toolkit : toolkits()) {
    for (const char* name : kLibraries) paths.push_back(text("{}/lib64/{}", toolkit, name));
  }
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!error) return real;
  }
  return {};
}

// The headers that belong to the library come first.
std::vector<std::string> include_options(const fs::path& library) {
  std::vector<std::string> folders;
  if (!library.empty()) folders.push_back(library.parent_path().parent_path() / "include");
  folders.push_back(fs::path(support_file("cuda_fp16.h")).parent_path());
  for (const std::string& toolkit : toolkits()) folders.push_back(toolkit + "/include");
  std::vector<std::string> options;
  for (const std::string& folder : folders) {
    if (file_stamp(folder + "/cuda_fp16.h").empty()) continue;
    options.push_back("--include-path=" + folder);
    options.push_back("--include-path=" + folder + "/cccl");
  }
  return options;
}

#define PLAIT_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion)                \
  X(nvrtcGetErrorString)         \
  X(nvrtcCreateProgram)          \
  X(nvrtcDestroyProgram)         \
  X(nvrtcAddNameExpression)      \
  X(nvrtcCompileProgram)         \
  X(nvrtcGetLoweredName)         \
  X(nvrtcGetProgramLogSize)      \
  X(nvrtcGetProgramLog)          \
  X(nvrtcGetCUBINSize)           \
  X(nvrtcGetCUBIN)               \
  X(nvrtcGetPTXSize)             \
  X(nvrtcGetPTX)

struct Nvrtc {
  Nvrtc() {
    const fs::path path = library_path();
    const SharedLibrary library("NVRTC", {path, kLibraries[0], kLibraries[1]});
#define PLAIT_BIND(name) library.bind(name, #name);
    PLAIT_NVRTC_FUNCTIONS(PLAIT_BIND)
#undef PLAIT_BIND
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    version = text("{}.{}", major, minor);
    includes = include_options(path);
    // NVRTC opens this by its bare name, which finds it only if it is loaded or on the path.
    const fs::path builtins = path.parent_path() / ("libnvrtc-builtins.so." + version);
    if (!path.empty() && !file_stamp(builtins).empty()) {
      const SharedLibrary loaded("NVRTC's built-in functions", {builtins});
    }
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail(Errc::compile_failed, "{}", nvrtcGetErrorString(result));
  }

  // A zero byte ends the log and PTX.
  std::string fetch(nvrtcProgram program, decltype(&::nvrtcGetPTXSize) get_size,
                    decltype(&::nvrtcGetPTX) get) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

#define PLAIT_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PLAIT_NVRTC_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
  std::string version;
  std::vector<std::string> includes;
};

const Nvrtc& nvrtc() {
  static const Nvrtc& loaded = *new Nvrtc;
  return loaded;
}

[[noreturn]] void report(nvrtcResult result, std::string log, const std::string& entry,
                         const std::string& arch) {
  log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
  if (result == NVRTC_ERROR_INVALID_OPTION) {
    fail(Errc::unsupported, "NVRTC {} cannot compile for '{}': {}", nvrtc().version, arch, log);
  }
  // That is the file in which NVRTC looks up name expressions.
  if (log.starts_with("__nv_name_map")) {
    fail(Errc::missing_kernel, "the CUDA source has no kernel '{}':\n{}", entry, log);
  }
  fail(Errc::compile_failed, "NVRTC failed for {}:\n{}", arch,
       log.empty() ? nvrtc().nvrtcGetErrorString(result) : log);
}

}  // namespace

std::string nvrtc_identity() {
  static const std::string& identity = *new std::string([] {
    const std::string path = library_path();
    return path.empty() ? nvrtc().version : path + file_stamp(path);
  }());
  return identity;
}

CudaCode run_nvrtc(const std::string& source, const std::string& entry, const std::string& arch,
                   std::vector<std::string> options) {
  const Nvrtc& api = nvrtc();
  options.insert(options.end(),
                 {"--gpu-architecture=" + arch, "--no-source-include", "--disable-warnings"});
  options.insert(options.end(), api.includes.begin(), api.includes.end());
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  api.check(api.nvrtcAddNameExpression(program, entry.c_str()));
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  if (result != NVRTC_SUCCESS) {
    report(result, api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog), entry,
           arch);
  }
  const char* symbol = nullptr;
  api.check(api.nvrtcGetLoweredName(program, entry.c_str(), &symbol));
  return {symbol, to_bytes(arch.starts_with("sm_")
                               ? api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                               : api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX))};
}

template <class Archive>
void fields(Archive& archive, CudaCode& code) {
  archive(code.entry, code.code);
}

CudaCode compile_cuda(const std::string& source, const std::string& entry,
                      const hal::Target& target) {
  const auto compile = [&] { return run_nvrtc(source, entry, target.arch, {"--std=c++20"}); };
  // Only an absolute path reaches a header outside the toolkit, and the key would not cover it.
  if (source.find("include \"/") != std::string::npos ||
      source.find("include </") != std::string::npos) {
    return compile();
  }
  static Memo<CudaCode>& memo = *new Memo<CudaCode>;
  const Digest key = cache_key(encode(nvrtc_identity(), target.arch, entry, source));
  return *memo.get(
      key, [&] { return decode<CudaCode>(through_cache(key, [&] { return encode(compile()); })); });
}

}  // namespace plait::compiler
