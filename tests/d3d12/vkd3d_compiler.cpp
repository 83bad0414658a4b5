// Stands in for plait-hlsl under scripts/test-vkd3d. It rewrites DXC's finished code, without
// changing what that means, around two faults of vkd3d 2.1:
//
// - It keeps each phi in a variable, and overwrites that while the old value is still needed, by
//   another phi or after a loop. So every phi is copied at once, and only the copy is used.
// - It lets the driver regroup strict arithmetic of doubles, unless that is also marked as precise.
#include <sstream>

#include "compiler/hlsl/helper/compilers.hpp"
#include "compiler/serve.hpp"
#include "os/library.hpp"

// clang-format off: DXC's header needs those of Windows before it.
#include <windows.h>
#include <objbase.h>
#include <dxcapi.h>
// clang-format on

namespace plait::compiler::hlsl {
namespace {

std::string rewritten(const std::string& assembly) {
  constexpr std::string_view kPhi = " = phi ";
  constexpr std::string_view kPrecise = "!999999";
  std::istringstream lines(assembly);
  std::string out, copies;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t at = line.find(kPhi);
    if (at == std::string::npos) {
      for (const char* op : {" fadd double ", " fsub double ", " fmul double ", " fdiv double "}) {
        if (line.find(op) != std::string::npos) line += text(", !dx.precise {}", kPrecise);
      }
      out += std::exchange(copies, {}) + line + '\n';
      continue;
    }
    // The copy takes the phi's number, so the numbers stay in order.
    const std::string name = line.substr(3, at - 3);
    const std::string type = line.substr(at + kPhi.size(), line.find(" [") - at - kPhi.size());
    out += text("  %phi.{}{}\n", name, line.substr(at));
    copies += text("  %{0} = select i1 true, {1} %phi.{0}, {1} %phi.{0}\n", name, type);
  }
  return out + text("{} = !{{i32 1}}\n", kPrecise);
}

// The process is short-lived, so DXC's objects are not released.
template <class T>
T& create(const CLSID& kind) {
  static const SharedLibrary& library = *new SharedLibrary("DXC", {kDxcLibrary});
  DxcCreateInstanceProc create_instance = nullptr;
  library.bind(create_instance, "DxcCreateInstance");
  void* made = nullptr;
  if (FAILED(create_instance(kind, __uuidof(T), &made))) fail(Errc::compile_failed, "no DXC");
  return *static_cast<T*>(made);
}

IDxcBlob& result_of(void* operation, const char* step) {
  auto& result = *static_cast<IDxcOperationResult*>(operation);
  HRESULT status = E_FAIL;
  result.GetStatus(&status);
  IDxcBlob* blob = nullptr;
  if (SUCCEEDED(status)) result.GetResult(&blob);
  if (blob == nullptr) fail(Errc::compile_failed, "DXC could not {} the code for vkd3d", step);
  return *blob;
}

std::string compile_for_vkd3d(const Order& order) {
  std::string code = run_compiler(order);
  if (order.name.ends_with("5_0")) return code;
  const DxcBuffer compiled = {code.data(), code.size(), 0};
  void* listed = nullptr;
  create<IDxcCompiler3>(CLSID_DxcCompiler)
      .Disassemble(&compiled, __uuidof(IDxcOperationResult), &listed);
  const std::string assembly =
      rewritten(static_cast<const char*>(result_of(listed, "list").GetBufferPointer()));
  IDxcBlobEncoding* source = nullptr;
  create<IDxcUtils>(CLSID_DxcUtils)
      .CreateBlob(assembly.data(), static_cast<UINT32>(assembly.size()), DXC_CP_UTF8, &source);
  IDxcOperationResult* result = nullptr;
  create<IDxcAssembler>(CLSID_DxcAssembler).AssembleToContainer(source, &result);
  IDxcBlob& container = result_of(result, "assemble");
  // This also signs it.
  create<IDxcValidator>(CLSID_DxcValidator)
      .Validate(&container, DxcValidatorFlags_InPlaceEdit, &result);
  result_of(result, "validate");
  return {static_cast<const char*>(container.GetBufferPointer()), container.GetBufferSize()};
}

}  // namespace
}  // namespace plait::compiler::hlsl

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape): a crash is reported.
  constexpr int kIdleMilliseconds = 15'000;
  return plait::compiler::serve_orders(argc, "plait-hlsl-for-vkd3d",
                                       plait::compiler::hlsl::compile_for_vkd3d, kIdleMilliseconds);
}
