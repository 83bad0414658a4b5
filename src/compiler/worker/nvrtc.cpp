#include <nvrtc.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "compiler/worker/tasks.hpp"
#include "os/files.hpp"
#include "os/library.hpp"

namespace plait::compiler {
namespace {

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
  explicit Nvrtc(const std::vector<std::string>& paths) {
    const SharedLibrary library("NVRTC", paths);
#define PLAIT_BIND(name) library.bind(name, #name);
    PLAIT_NVRTC_FUNCTIONS(PLAIT_BIND)
#undef PLAIT_BIND
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    version = text("{}.{}", major, minor);
    // NVRTC opens this by its bare name, which finds it only if it is loaded or on the path.
    const std::string builtins =
        text("{}/libnvrtc-builtins.so.{}", paths[0].substr(0, paths[0].rfind('/')), version);
    if (!file_stamp(builtins).empty()) {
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

  [[noreturn]] void report(nvrtcProgram program, nvrtcResult result,
                           const std::string& entry) const {
    std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
    if (result == NVRTC_ERROR_INVALID_OPTION) {
      fail(Errc::unsupported, "NVRTC {} cannot compile for this architecture: {}", version, log);
    }
    // That is the file in which NVRTC looks up name expressions.
    if (log.starts_with("__nv_name_map")) {
      fail(Errc::missing_kernel, "the CUDA source has no kernel '{}':\n{}", entry, log);
    }
    fail(Errc::compile_failed, "NVRTC {} failed:\n{}", version,
         log.empty() ? nvrtcGetErrorString(result) : log);
  }

#define PLAIT_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PLAIT_NVRTC_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
  std::string version;
};

}  // namespace

CudaCode compile_with_nvrtc(const Order& order) {
  static const Nvrtc api(order.libraries);
  const std::vector<std::string>& options = order.options;
  std::vector<const char*> words(options.size());
  std::transform(options.begin(), options.end(), words.begin(),
                 [](const std::string& option) { return option.c_str(); });

  const SourceFile& file = order.files.at(0);
  nvrtcProgram program = nullptr;
  api.check(
      api.nvrtcCreateProgram(&program, file.text.c_str(), file.path.c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  api.check(api.nvrtcAddNameExpression(program, order.name.c_str()));
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  if (result != NVRTC_SUCCESS) api.report(program, result, order.name);

  const char* symbol = nullptr;
  api.check(api.nvrtcGetLoweredName(program, order.name.c_str(), &symbol));
  std::size_t cubin_bytes = 0;  // None for a virtual architecture.
  api.check(api.nvrtcGetCUBINSize(program, &cubin_bytes));
  return {symbol,
          to_bytes(cubin_bytes != 0 ? api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                                    : api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX))};
}

}  // namespace plait::compiler
