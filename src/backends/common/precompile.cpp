// A step of Plait's own build. It compiles built_ins.slang, and writes the C++ source that defines
// built_in_code(). That source suits any machine, so a cross build runs a native build's program.
//
// Usage: plait-precompile SOURCE OUTPUT FORMAT...
// A FORMAT is cuda, hip, spirv, wgsl or hlsl.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "backends/common/built_ins.hpp"
#include "base/cuda_target.hpp"
#include "base/error.hpp"
#include "compiler/module.hpp"
#include "os/files.hpp"

namespace plait {
namespace {

struct Wanted {
  BuiltIn kernel;
  hal::Target target;
};

std::vector<Wanted> wanted_for(std::string_view format) {
  using enum hal::Format;
  if (format == "cuda") {
    // The oldest GPU that CUDA 13 has, and the first with early launches.
    const hal::Target oldest = {cuda, "compute_75"}, early = {cuda, "compute_90"};
    return {{BuiltIn::transfer, oldest},
            {BuiltIn::transfer, early},
            {BuiltIn::condition, oldest},
            {BuiltIn::condition, early}};
  }
  if (format == "hip") return {{BuiltIn::transfer, {hip}}, {BuiltIn::condition, {hip}}};
  if (format != "spirv" && format != "wgsl" && format != "hlsl") {
    fail(Errc::invalid_argument, "'{}' is not cuda, hip, spirv, wgsl or hlsl", format);
  }
  // HLSL stays source, since its compilers run only on Windows.
  const hal::Target target = {format == "spirv" ? spirv : format == "wgsl" ? wgsl : direct3d};
  return {{BuiltIn::transfer, target}, {BuiltIn::clamp, target}, {BuiltIn::condition, target}};
}

void check_signature(BuiltIn kernel, const hal::Signature& compiled) {
  const hal::Signature assumed = signature_of(kernel);
  const auto same = [](const Parameter& a, const Parameter& b) {
    return a.access == b.access && a.any_view == b.any_view && a.size == b.size;
  };
  if (!std::ranges::equal(compiled.parameters, assumed.parameters, same) ||
      compiled.block_bytes != assumed.block_bytes || compiled.group_size != assumed.group_size ||
      compiled.whole_groups != assumed.whole_groups) {
    fail(Errc::compile_failed, "kernel '{}' does not have the signature that built_ins.hpp assumes",
         name_of(kernel));
  }
}

// Without that call, a loop on CUDA would never learn that it has ended.
void check_code(BuiltIn kernel, const hal::Artifact& artifact) {
  if (kernel != BuiltIn::condition || artifact.target.format != hal::Format::cuda) return;
  const std::string_view ptx(reinterpret_cast<const char*>(artifact.code.data()),
                             artifact.code.size());
  for (const std::string& wanted :
       {std::string("cudaGraphSetConditional"), artifact.entry + kCudaTwinSuffix}) {
    if (ptx.find(wanted) != std::string_view::npos) continue;
    fail(Errc::compile_failed, "the PTX of kernel '{}' lacks {}", name_of(kernel), wanted);
  }
}

std::string as_row(BuiltIn kernel, const hal::Artifact& artifact) {
  std::string row =
      text("  {{BuiltIn({}), hal::Format({}), {:?}, {:?}, {{\"", static_cast<int>(kernel),
           static_cast<int>(artifact.target.format), artifact.target.arch, artifact.entry);
  constexpr std::size_t kLineBytes = 1024;  // MSVC refuses a long literal in one piece.
  for (std::size_t count = 0; const std::byte byte : artifact.code) {
    row += text("\\{:o}{}", static_cast<int>(byte), ++count % kLineBytes == 0 ? "\"\n\"" : "");
  }
  return row + text("\", {}}}}},\n", artifact.code.size());
}

void precompile(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) fail(Errc::invalid_argument, "it takes SOURCE OUTPUT FORMAT...");
  const auto module = compiler::open_module(arguments[0], {.bounds = Bounds::unchecked});
  std::string rows;
  for (const std::string& format : std::span(arguments).subspan(2)) {
    for (const auto& [kernel, target] : wanted_for(format)) {
      const auto artifact = module->compile({.name = name_of(kernel), .target = target});
      check_signature(kernel, artifact->signature);
      check_code(kernel, *artifact);
      rows += as_row(kernel, *artifact);
    }
  }
  write_file_atomically(arguments[1], text(R"(// Written by plait-precompile.
#include "backends/common/built_ins.hpp"
namespace plait {{
constexpr BuiltInCode kBuiltInCode[] = {{
{}}};
std::span<const BuiltInCode> built_in_code() {{ return kBuiltInCode; }}
}}
)",
                                           rows));
}

}  // namespace
}  // namespace plait

int main(int count, char** arguments) try {
  plait::precompile({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "plait-precompile: %s\n", error.what());
  return 1;
}
