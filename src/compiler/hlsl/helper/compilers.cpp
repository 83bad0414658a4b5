#include "compiler/hlsl/helper/compilers.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "compiler/hlsl/program.hpp"
#include "os/library.hpp"

// clang-format off: the compilers' headers need that of Windows before them.
#include <windows.h>
#include <d3dcompiler.h>
#include <dxcapi.h>
// clang-format on
#undef interface

namespace plait::compiler::hlsl {
namespace {

struct Releaser {
  void operator()(IUnknown* object) const { object->Release(); }
};
template <class T>
using Held = std::unique_ptr<T, Releaser>;

SharedLibrary load_compiler(const char* what, const Order& order, const char* name) {
  std::vector<std::string> names = order.libraries;
  names.emplace_back(name);
  return {what, names};
}

bool asks_for(const Order& order, const char* option) {
  return std::ranges::count(order.options, option) != 0;
}

// It takes over the blob, which may be null.
template <class Blob>
std::string bytes_of(Blob* blob) {
  const Held<Blob> held(blob);
  if (!held) return {};
  return {static_cast<const char*>(held->GetBufferPointer()), held->GetBufferSize()};
}

// Warnings are of no use to the user, who has not written this HLSL.
std::string first_error_in(std::string_view log) {
  const std::size_t at = std::min(log.find("error"), log.size());
  return std::string(log.substr(at, log.find_first_of(std::string_view("\r\n\0", 3), at) - at));
}

bool refuses_a_barrier(std::string_view log) {
  const std::string error = first_error_in(log);
  return error.starts_with("error X3663") || error.starts_with("error X4026");
}

[[noreturn]] void fail_in_fxc(const std::string& log) {
  const std::string error = first_error_in(log);
  const auto is = [&](std::string_view code) { return error.find(code) != std::string::npos; };
  // Its registers, constants, samplers and nesting have limits, and before Windows 10 it loaded
  // only one channel of a storage texture.
  const bool past_limit = is("X4505") || is("X4600") || is("X4510") || is("X3528") || is("X3676");
  fail(past_limit ? Errc::unsupported : Errc::compile_failed, "FXC failed: {}",
       error.empty() ? log : error);
}

std::string run_fxc(const Order& order) {
  static const SharedLibrary& library =
      *new SharedLibrary(load_compiler("FXC", order, kFxcLibrary));
  decltype(&D3DCompile) compile_source = nullptr;
  library.bind(compile_source, "D3DCompile");
  const SourceFile& file = order.files.at(0);
  // The driver optimises anyway, and FXC's optimiser is slow and has many faults.
  const UINT flags = D3DCOMPILE_SKIP_OPTIMIZATION |
                     (order.name.starts_with("cs") ? D3DCOMPILE_RESOURCES_MAY_ALIAS : 0) |
                     (asks_for(order, kStrictFloats) ? D3DCOMPILE_IEEE_STRICTNESS : 0);
  const std::array<D3D_SHADER_MACRO, 2> agrees = {{{"PLAIT_AGREES", "1"}}};  // See agreed.hlsl.
  for (const D3D_SHADER_MACRO* macros = nullptr;; macros = agrees.data()) {
    ID3DBlob *code = nullptr, *messages = nullptr;
    const HRESULT result =
        compile_source(file.text.data(), file.text.size(), file.path.c_str(), macros, nullptr,
                       kEntryName, order.name.c_str(), flags, 0, &code, &messages);
    std::string bytecode = bytes_of(code);
    const std::string log = bytes_of(messages);
    if (SUCCEEDED(result)) return bytecode;
    if (macros != nullptr || !refuses_a_barrier(log)) fail_in_fxc(log);
  }
}

std::string run_dxc(const Order& order) {
  static const SharedLibrary& library = *new SharedLibrary(
      load_compiler("DXC, which PLAIT_D3D12_FXC=1 does without,", order, kDxcLibrary));
  DxcCreateInstanceProc create = nullptr;
  library.bind(create, "DxcCreateInstance");
  void* made = nullptr;
  if (FAILED(create(CLSID_DxcCompiler, __uuidof(IDxcCompiler3), &made))) {
    fail(Errc::backend_unavailable, "{} is too old", kDxcLibrary);
  }
  const Held<IDxcCompiler3> dxc(static_cast<IDxcCompiler3*>(made));

  const std::string entry = kEntryName;
  const std::wstring wide_entry(entry.begin(), entry.end());
  const std::wstring profile(order.name.begin(), order.name.end());
  std::vector<LPCWSTR> arguments = {
      L"-E",   wide_entry.c_str(), L"-T",           profile.c_str(),   L"-HV",
      L"2018", L"-res-may-alias",  L"-no-warnings", L"-Qstrip_reflect"};
  if (asks_for(order, kStrictFloats)) arguments.push_back(L"-Gis");
  const std::string& source = order.files.at(0).text;
  const DxcBuffer buffer = {source.data(), source.size(), DXC_CP_UTF8};
  if (FAILED(dxc->Compile(&buffer, arguments.data(), static_cast<UINT32>(arguments.size()), nullptr,
                          __uuidof(IDxcOperationResult), &made))) {
    fail(Errc::compile_failed, "DXC failed without a message");
  }
  const Held<IDxcOperationResult> result(static_cast<IDxcOperationResult*>(made));
  HRESULT status = E_FAIL;
  result->GetStatus(&status);
  if (FAILED(status)) {
    IDxcBlobEncoding* messages = nullptr;
    result->GetErrorBuffer(&messages);
    const std::string log = bytes_of(messages);
    fail(Errc::compile_failed, "DXC failed: {}", log.substr(0, log.find('\0')));
  }
  IDxcBlob* code = nullptr;
  result->GetResult(&code);
  return bytes_of(code);
}

}  // namespace

std::string run_compiler(const Order& order) {
  return order.name.ends_with("5_0") ? run_fxc(order) : run_dxc(order);
}

}  // namespace plait::compiler::hlsl
