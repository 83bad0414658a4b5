#include "base/error.hpp"
#include "compiler/cuda_like/rtc.hpp"
#include "compiler/worker/tasks.hpp"
#include "os/files.hpp"

namespace plait::compiler {
namespace {

Rtc load_nvrtc(const std::vector<std::string>& paths) {
  Rtc nvrtc("NVRTC", "nvrtc", paths);
  // NVRTC opens this by its bare name, which finds it only if it is loaded or on the path.
  const std::string builtins =
      text("{}/libnvrtc-builtins.so.{}", paths[0].substr(0, paths[0].rfind('/')), nvrtc.version);
  if (!file_stamp(library_file(builtins)).empty()) {
    const SharedLibrary loaded("NVRTC's built-in functions", {builtins});
  }
  return nvrtc;
}

}  // namespace

CudaCode compile_with_nvrtc(const Order& order) {
  static const Rtc nvrtc = load_nvrtc(order.libraries);
  const Rtc::Program program(nvrtc, order);
  if (!program.succeeded()) {
    const std::string log = program.log();
    if (program.refused_an_option()) {
      fail(Errc::unsupported, "NVRTC {} cannot compile for this architecture: {}", nvrtc.version,
           log);
    }
    // That is the file in which NVRTC looks up name expressions.
    if (log.starts_with("__nv_name_map")) {
      fail(Errc::missing_kernel, "the CUDA source has no kernel '{}':\n{}", order.name, log);
    }
    fail(Errc::compile_failed, "NVRTC {} failed:\n{}", nvrtc.version, log);
  }
  const std::string cubin = program.fetch("CUBIN");  // Empty for a virtual architecture.
  return {program.symbol(order.name), to_bytes(cubin.empty() ? program.fetch("PTX") : cubin)};
}

}  // namespace plait::compiler
