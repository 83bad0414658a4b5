// Which back ends there are, and how a device is chosen among them.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>

#include <plait/device.hpp>

#include "backends/cpu/provider.hpp"
#include "base/error.hpp"
#include "core/checked/checker.hpp"
#include "core/common/internal.hpp"
#include "core/device/capabilities.hpp"
#include "core/list/recording.hpp"
#include "core/list/unsubmitted_writes.hpp"
#include "core/loops/runner.hpp"
#include "core/profile/hooks.hpp"
#include "core/queue/exit.hpp"
#include "core/queue/reports.hpp"
#include "core/queue/waiting.hpp"
#include "os/detection.hpp"
#include "os/page.hpp"
#ifdef PLAIT_HAS_CUDA
#include "backends/cuda/provider.hpp"
#endif
#ifdef PLAIT_HAS_D3D12
#include "backends/d3d12/provider.hpp"
#endif
#ifdef PLAIT_HAS_ROCM
#include "backends/rocm/provider.hpp"
#include "compiler/rocm/hiprtc.hpp"
#endif
#ifdef PLAIT_HAS_VULKAN
#include "backends/vulkan/provider.hpp"
#endif
#ifdef PLAIT_HAS_WEBGPU
#include "backends/webgpu/provider.hpp"
#endif

namespace plait {

using namespace detail;

namespace {

struct Backend {
  std::string name;
  std::shared_ptr<hal::Provider> provider;  // Null if this build lacks it.
  std::string advice = "build Plait with it";
  bool built_in = true, opened = false;
};

// In the order of preference. Making a provider loads no driver.
struct Registry {
  Registry() {
    if constexpr (kInBrowser) {
      for (Backend& backend : backends) backend.advice = "in a browser there is only 'webgpu'";
    } else {
      find("cpu")->provider = cpu::make_provider();
    }
#ifdef PLAIT_HAS_CUDA
    find("cuda")->provider = cuda::make_provider();
#endif
#ifdef PLAIT_HAS_ROCM
    find("rocm")->provider = rocm::make_provider(compiler::compile_generated_hip);
#endif
#ifdef PLAIT_HAS_VULKAN
    find("vulkan")->provider = vulkan::make_provider();
#endif
#ifdef PLAIT_HAS_D3D12
    find("d3d12")->provider = d3d12::make_provider();
#endif
#ifdef PLAIT_HAS_WEBGPU
    find("webgpu")->provider = webgpu::make_provider();
#endif
  }

  Backend* find(std::string_view name) {
    for (Backend& backend : backends) {
      if (backend.name == name) return &backend;
    }
    return nullptr;
  }

  std::mutex mutex;
  std::vector<Backend> backends = {
      {"cuda", nullptr},
      {"vulkan", nullptr},
      {"d3d12", nullptr, "it is for Windows, so use 'vulkan' or 'webgpu'"},
      {"rocm", nullptr, "it is built only on Linux, and most AMD GPUs also have 'vulkan'"},
      {"webgpu", nullptr},
      {"cpu", nullptr},
      {"metal", nullptr, "Apple GPUs are reached through 'webgpu', or 'vulkan' with MoltenVK"},
  };
};

// A forked child keeps the providers that its parent registered.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::vector<Backend> all_backends() {
  const std::lock_guard lock(registry().mutex);
  return registry().backends;
}

std::vector<DeviceInfo> devices_of(const Backend& backend) {
  if (!backend.provider) {
    fail(Errc::backend_not_compiled, "this build has no {} back end; {}", backend.name,
         backend.advice);
  }
  std::vector<DeviceInfo> found = backend.provider->devices();
  if (found.empty())
    fail(Errc::backend_unavailable, "the {} back end found no device", backend.name);
  for (std::size_t ordinal = 0; ordinal < found.size(); ++ordinal) {
    found[ordinal].backend = backend.name;
    found[ordinal].id = text("{}:{}", backend.name, ordinal);
  }
  return found;
}

// The devices that can be opened, by ordinal. If there is none, this throws the last reason.
std::map<std::size_t, DeviceInfo> usable_devices(const Backend& backend) {
  std::vector<DeviceInfo> found = devices_of(backend);
  std::map<std::size_t, DeviceInfo> usable;
  for (std::size_t ordinal = 0; ordinal < found.size(); ++ordinal) {
    try {
      backend.provider->check_usable(ordinal);
      usable[ordinal] = std::move(found[ordinal]);
    } catch (const Error&) {
      if (usable.empty() && ordinal + 1 == found.size()) throw;
    }
  }
  return usable;
}

std::map<std::size_t, DeviceInfo> devices_if_any(const Backend& backend) {
  try {
    return backend.provider ? usable_devices(backend) : std::map<std::size_t, DeviceInfo>();
  } catch (const Error&) {
    return {};
  }
}

hal::Traits completed_traits(hal::Traits traits, const std::string& backend, std::size_t ordinal,
                             Capabilities mask) {
  traits.info.backend = backend;
  settle_capabilities(traits.info, mask);
  // Cooperative vectors are NVIDIA's, so a mask without that asks for the portable neural layers.
  if (traits.target.format == hal::Format::spirv && !mask.contains(Capability::nvidia)) {
    traits.target.arch.clear();
  }
  traits.info.id = text("{}:{}", backend, ordinal);
  return traits;
}

Device open_device(const Backend& backend, std::size_t ordinal, const DeviceOptions& asked) {
  DeviceOptions options = narrowed(profiling::with_environment(asked), backend.name);
  options.checked |= environment_switch("PLAIT_CHECK");
  options.fuse &= environment_switch("PLAIT_FUSE", true) && !kInBrowser;  // It needs the compiler.
  const std::optional<ForcedOrder> forced = forced_order();
  std::unique_ptr<hal::Device> opened = backend.provider->open(ordinal, options);
  if (options.checked) opened = std::make_unique<Checker>(std::move(opened));
  hal::Traits traits =
      completed_traits(opened->traits(), backend.name, ordinal, options.capabilities);
  const std::shared_ptr<DeviceState> state(
      new DeviceState(std::move(opened), std::move(traits), {wait_for_released, fail_lost_gates}),
      BackendDeleter());
  state->recordings = std::make_shared<RecordingPool>();
  state->reports = std::make_shared<ReportPool>(*state);
  state->loops = std::make_shared<LoopRunner>(*state->backend, options);
  state->checker = dynamic_cast<Checker*>(state->backend.get());
  if (options.checked) state->open_lists = std::make_shared<OpenLists>();
  state->forced_order = forced;
  state->fuses = options.fuse && !options.checked && !forced;
  profiling::attach(*state, options);
  const std::lock_guard lock(registry().mutex);
  // Exit handlers run last in, first out, so this one runs while the driver is still there.
  if (!std::exchange(registry().find(backend.name)->opened, true)) drain_at_exit();
  return Internal::make<Device>(state);
}

Device open_named(std::string_view id, const DeviceOptions& options) {
  const std::string_view name = id.substr(0, id.find(':'));
  std::size_t ordinal = 0;
  if (name.size() != id.size()) {
    const char* end = id.data() + id.size();
    const auto parsed = std::from_chars(id.data() + name.size() + 1, end, ordinal);
    if (parsed.ec != std::errc() || parsed.ptr != end) {
      fail(Errc::invalid_argument, "'{}' is no device; write it like 'vulkan' or 'vulkan:1'", id);
    }
  }
  std::string known = "auto";
  for (const Backend& backend : all_backends()) {
    if (backend.provider) known += ", " + backend.name;
    if (backend.name != name) continue;
    const std::size_t count = devices_of(backend).size();
    if (ordinal >= count) {
      fail(Errc::no_device, "there is no device '{}'; the last is '{}:{}'", id, name, count - 1);
    }
    if (name.size() == id.size()) ordinal = usable_devices(backend).begin()->first;
    backend.provider->check_usable(ordinal);
    return open_device(backend, ordinal, options);
  }
  fail(Errc::invalid_argument, "there is no back end named '{}'; there are {}", name, known);
}

Device open_best(const DeviceOptions& options) {
  if constexpr (kInBrowser) return open_named("webgpu", options);
  for (const Backend& backend : all_backends()) {
    if (backend.name == "cpu") break;
    if (!backend.built_in) continue;
    for (const auto& [ordinal, info] : devices_if_any(backend)) {
      try {
        if (!info.software) return open_device(backend, ordinal, options);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next one may open.
      }
    }
  }
  return open_named("cpu", options);
}

}  // namespace

void hal::register_provider(const std::string& name, std::shared_ptr<Provider> provider,
                            int version) {
  if (version != kVersion) {
    fail(Errc::unsupported, "provider '{}' was built for version {} of the contract; this is {}",
         name, version, kVersion);
  }
  if (!provider || name.empty() || name == "auto" ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    fail(Errc::invalid_argument,
         "provider '{}' is null, or its name is not made of a-z, 0-9, _ and -", name);
  }
  const std::lock_guard lock(registry().mutex);
  Backend* slot = registry().find(name);
  if (slot != nullptr && slot->provider) {
    fail(Errc::invalid_argument, "there is a provider named '{}' already", name);
  }
  if (slot == nullptr) slot = &registry().backends.emplace_back();
  *slot = {name, std::move(provider), "", false};
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all;
  std::vector<DeviceInfo> last;
  const Capabilities mask = environment_mask();
  for (const Backend& backend : all_backends()) {
    for (auto& [ordinal, info] : devices_if_any(backend)) {
      settle_capabilities(info, mask);
      (info.software || !backend.built_in ? last : all).push_back(std::move(info));
    }
  }
  all.insert(all.end(), last.begin(), last.end());
  return all;
}

std::vector<BackendInfo> backends() {
  std::vector<BackendInfo> all;
  for (const Backend& backend : all_backends()) {
    try {
      usable_devices(backend);
      all.push_back({backend.name, true});
    } catch (const Error& error) {
      all.push_back({backend.name, false, error.code(), error.what()});
    }
  }
  return all;
}

Device Device::open(std::string_view id, DeviceOptions options) {
  environment_mask();  // Throws here if it is malformed, so that no device gets the blame.
  if (id != "auto") return open_named(id, options);
  const char* chosen = std::getenv("PLAIT_DEVICE");
  if (chosen == nullptr || *chosen == 0 || id == chosen) return open_best(options);
  try {
    return open_named(chosen, options);
  } catch (const Error& error) {
    fail(error.code(), "PLAIT_DEVICE: {}", error.what());
  }
}

Device Device::shared() {
  struct Shared {
    std::mutex mutex;
    Device device;
  };
  Shared& shared = process_wide<Shared>();
  const std::lock_guard lock(shared.mutex);
  if (!shared.device) shared.device = open();
  return shared.device;
}

}  // namespace plait
