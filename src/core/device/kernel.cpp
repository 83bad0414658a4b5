// Kernels, and how one is made of a KernelDesc.
#include <set>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/wgsl/resources.hpp"
#include "compiler/foreign.hpp"
#include "compiler/module.hpp"
#include "compiler/trial.hpp"
#include "core/common/internal.hpp"
#include "core/common/settings.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "os/deep_stack.hpp"
#include "os/page.hpp"
#include "shader/limits.hpp"

namespace plait {

using detail::Internal;

namespace {

hal::Signature signature_of(const KernelDesc& desc) {
  const auto require = [&](bool holds, const std::string& what) {
    if (!holds) fail(Errc::invalid_argument, "kernel '{}': {}", desc.entry, what);
  };
  require(!desc.entry.empty(), "a KernelDesc needs the name of its entry point");
  require(desc.group_size[0] != 0 && desc.group_size[1] != 0 && desc.group_size[2] != 0,
          "its group size has a zero");
  require(desc.shared_bytes <= UINT32_MAX, text("{} shared bytes are too many", desc.shared_bytes));
  require(desc.bounds <= Bounds::unchecked, "its `bounds` is no Bounds");
  require(desc.parameters.size() <= kMaxArguments,
          text("it has {} parameters, and the limit is {}", desc.parameters.size(), kMaxArguments));
  std::set<std::string> names;
  std::uint64_t value_bytes = 0;
  for (const Parameter& parameter : desc.parameters) {
    const std::string name = text("parameter '{}'", parameter.name);
    require(names.insert(parameter.name).second, name + " is declared twice");
    require(parameter.size != 0 && parameter.size % size_of(parameter.dtype) == 0,
            text("{} has a size of {}, which does not suit {}", name, parameter.size,
                 to_string(parameter.dtype)));
    require(parameter.rank == 0, name + " has a rank, but only Slang kernels take tensors");
    require(parameter.object == ObjectKind::none,
            name +
                " is a texture, a sampler or a structure, which cannot be declared; SPIR-V and "
                "WGSL show their own if no parameter is");
    if (!parameter.access) value_bytes = saturating_add(value_bytes, parameter.size);
  }
  require(value_bytes <= kMaxValueBytes,
          text("its values take {} bytes, and the limit is {}", value_bytes, kMaxValueBytes));

  hal::Signature signature;
  signature.parameters = desc.parameters;
  signature.group_size = desc.group_size;
  signature.shared_bytes = static_cast<std::uint32_t>(desc.shared_bytes);
  signature.whole_groups = !desc.guards_edge;
  signature.guards_edge = desc.guards_edge;
  hal::lay_out(signature);
  return signature;
}

template <class Step>
void with_name_in_errors(const KernelDesc& desc, const Step& step) try {
  step();
} catch (const Error& error) {
  fail(error.code(), "kernel '{}': {}", desc.entry, error.what());
}

hal::Artifact translate_spirv(const KernelDesc& desc, const hal::Signature& declared,
                              const detail::DeviceState& device) {
  const auto with = [&](Bounds bounds) {
    return compiler::compile_spirv(desc.spirv, desc.entry, declared, device.traits.target, bounds);
  };
  hal::Artifact artifact = with(desc.bounds);
  return can_report_or_warn(artifact, device) ? artifact : with(Bounds::ignore);
}

// "main" may stand for another name. Damaged code is left to the back end, which says more.
std::string entry_in_wgsl(const KernelDesc& desc) try {
  if (desc.entry != "main") return desc.entry;
  const wgsl::Shader shader(desc.wgsl);
  return std::string(find_entry(shader, desc.entry).name);
} catch (const Error&) {
  return desc.entry;
}

void take_signature_from_wgsl(const KernelDesc& desc, hal::Signature& signature) {
  wgsl::Shader shader(desc.wgsl);
  const wgsl::Declaration& entry = find_entry(shader, desc.entry);
  signature.parameters = parameters_of(shader, entry, desc.guards_edge);
  signature.group_size = group_size_of(shader, entry);
  shader::check_argument_limits(signature, "its WGSL");
  hal::lay_out(signature);
}

std::shared_ptr<hal::Artifact> artifact_of(const KernelDesc& desc, hal::Signature signature,
                                           const detail::DeviceState& device) {
  const hal::Traits& traits = device.traits;
  auto artifact = std::make_shared<hal::Artifact>();
  *artifact = {traits.target, desc.entry, desc.entry, std::move(signature), {}, false, {}};
  const auto take = [&](const auto& code) {
    const auto bytes = std::as_bytes(std::span(code));
    artifact->code.assign(bytes.begin(), bytes.end());
  };
  const char* wanted = "";
  switch (traits.target.format) {
    case hal::Format::host:
      wanted = "cpu";
      artifact->callable = desc.cpu;
      artifact->signature.whole_groups = false;
      break;
    case hal::Format::cuda:
    case hal::Format::hip:
      wanted = traits.target.format == hal::Format::cuda ? "cuda or ptx" : "cuda";
      if (!desc.ptx.empty() && traits.target.format == hal::Format::cuda) {
        take(std::span(desc.ptx.c_str(), desc.ptx.size() + 1));
      } else if (!desc.cuda.empty()) {
        auto [entry, code] = compiler::compile_cuda(desc.cuda, desc.entry, traits.target);
        artifact->entry = std::move(entry);
        artifact->code = std::move(code);
      }
      break;
    case hal::Format::spirv:
      wanted = "spirv";
      if (desc.spirv.empty()) break;
      with_name_in_errors(desc,
                          [&] { *artifact = translate_spirv(desc, artifact->signature, device); });
      break;
    case hal::Format::wgsl:
      wanted = "wgsl";
      take(desc.wgsl);
      artifact->entry = entry_in_wgsl(desc);
      if (desc.wgsl.empty() || !desc.parameters.empty()) break;
      with_name_in_errors(desc, [&] { take_signature_from_wgsl(desc, artifact->signature); });
      break;
    case hal::Format::direct3d:
      fail(Errc::backend_not_compiled, "kernel '{}': device {} runs only Slang and HLSL source",
           desc.entry, traits.info.id);
  }
  if (artifact->code.empty() && !artifact->callable) {
    fail(Errc::backend_not_compiled, "kernel '{}' has nothing that device {} can run: set its {}",
         desc.entry, traits.info.id, wanted);
  }
  return artifact;
}

// Whether a child process should load the code first, in case it crashes the driver. CUDA C++ is
// compiled in a child anyway, and a child cannot open a back end that this program has registered.
bool needs_trial(const KernelDesc& desc, const DeviceInfo& device) {
  return (device.backend == "vulkan" && !desc.spirv.empty()) ||
         (device.backend == "webgpu" && !desc.wgsl.empty()) ||
         (device.backend == "cuda" && !desc.ptx.empty());
}

}  // namespace

std::string_view Kernel::name() const {
  return Internal::state(*this, "kernel")->plain().artifact().name;
}

std::span<const Parameter> Kernel::parameters() const {
  return Internal::state(*this, "kernel")->plain().signature().parameters;
}

std::array<std::uint32_t, 3> Kernel::group_size() const {
  return Internal::state(*this, "kernel")->plain().signature().group_size;
}

Kernel Device::kernel(const KernelDesc& desc) const {
  check();
  const hal::Signature signature = signature_of(desc);
  Kernel made;
  const auto load = [&] {
    made = Internal::make<Kernel>(std::make_shared<detail::KernelState>(
        state_, artifact_of(desc, signature, *state_), detail::Trust::none));
  };
  if constexpr (kInBrowser) {  // Its compiler runs in another process already.
    load();
    return made;
  }
  const DeviceInfo& info = state_->traits.info;
  if (needs_trial(desc, info)) {
    if (const std::string why = compiler::try_kernel(info, desc); !why.empty()) {
      detail::warn(text("kernel '{}' is loaded without a trial: {}", desc.entry, why));
    }
  }
  // The trial has had the same stack, so what it survived is survived here.
  const hal::Format format = state_->traits.target.format;
  if (format == hal::Format::spirv || format == hal::Format::wgsl) {
    run_on_deep_stack(load);
  } else {
    load();
  }
  return made;
}

}  // namespace plait
