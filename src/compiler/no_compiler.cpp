// What a build that only loads bundles has in place of the compiler. no_sources.cpp has the rest.
#include <plait/bundle.hpp>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/foreign.hpp"
#include "compiler/options.hpp"
#include "compiler/relocation.hpp"
#include "os/files.hpp"
#include "os/paths.hpp"

namespace plait {
namespace {

[[noreturn]] void refuse_to_compile(const char* what) {
  fail(Errc::backend_not_compiled, "this build of Plait cannot compile {}", what);
}

}  // namespace

std::shared_ptr<const compiler::Module> compiler::open_module(const std::filesystem::path& path,
                                                              const CompileOptions& options) {
  const std::string name = to_text(path), bytes = read_file(name);
  if (!is_bundle(bytes) && path.extension() != ".plait") return module_from_source(bytes, options);
  check_options_for_bundle(options, name);
  return open_bundle(bytes, name);
}

compiler::CudaCode compiler::compile_cuda(const std::string& /*source*/,
                                          const std::string& /*entry*/,
                                          const hal::Target& /*target*/) {
  refuse_to_compile("CUDA C++");
}

hal::Artifact compiler::compile_spirv(std::span<const std::uint32_t> /*code*/,
                                      const std::string& /*entry*/,
                                      const hal::Signature& /*declared*/,
                                      const hal::Target& /*target*/, Bounds /*bounds*/) {
  refuse_to_compile("SPIR-V");
}

std::vector<std::byte> compiler::relocate_spirv(std::string_view /*code*/,
                                                const Relocation& /*relocation*/) {
  refuse_to_compile("SPIR-V");
}

std::vector<std::byte> compiler::relocate_direct3d(std::string_view /*code*/,
                                                   const Relocation& /*relocation*/) {
  refuse_to_compile("code for Direct3D");
}

Bundle compile_bundle(const std::filesystem::path& /*source*/, const BundleOptions& /*options*/) {
  refuse_to_compile("a bundle");
}

}  // namespace plait
