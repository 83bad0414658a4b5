// Libraries, their shaders, and the ways to load them.
#include "core/device/library.hpp"

#include <map>
#include <set>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "compiler/bundle.hpp"
#include "compiler/module.hpp"
#include "core/common/internal.hpp"
#include "core/fuse/slang_kernel.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "os/page.hpp"

namespace plait {

using detail::Internal;

namespace detail {

class LibraryState {
 public:
  LibraryState(std::shared_ptr<DeviceState> device, std::shared_ptr<const compiler::Module> module,
               Trust trust = Trust::none)
      : device_(std::move(device)), module_(std::move(module)), trust_(trust) {}

  LibraryState(std::shared_ptr<DeviceState> device, std::span<const Operation> operations)
      : device_(std::move(device)), operations_(operations) {}

  auto source() const { return std::pair(device_, module_); }

  std::vector<std::string> names(Stage stage) const {
    device_->check();
    if (module_) return module_->names_in(stage);
    if (stage != Stage::compute) return {};
    std::vector<std::string> all;
    all.reserve(operations_.size());
    for (const Operation& operation : operations_) all.push_back(operation.name);
    return all;
  }

  std::shared_ptr<KernelState> kernel(std::string_view name, std::vector<Constant> constants) {
    device_->check();
    Entry& entry = entry_for(name, constants);
    const std::lock_guard lock(entry.mutex);
    if (entry.kernel) return entry.kernel;
    if (!module_) return entry.kernel = operation(name, constants);
    compiler::Request request = {
        std::string(name), std::move(constants), {}, device_->traits.target};
    return entry.kernel = build(request);
  }

  std::shared_ptr<const ShaderState> shader(std::string_view name,
                                            std::vector<Constant> constants) const {
    device_->check();
    if (!module_) fail(Errc::missing_kernel, "the built-in operations have no shader '{}'", name);
    compiler::Request request = {
        std::string(name), std::move(constants), {}, device_->traits.target};
    auto artifact = compile_for_device(request);
    if (artifact->signature.stage == Stage::compute) {
      fail(Errc::invalid_argument, "'{}' is a compute kernel; get it with Library::kernel", name);
    }
    check_features(*artifact, *device_);
    request.variant.silent = true;
    return std::make_shared<ShaderState>(
        ShaderState{device_, std::move(artifact),
                    [module = module_, request] { return module->compile(request); }});
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<KernelState> kernel;
  };
  // The name, then each constant's name, type and bits.
  using Key =
      std::pair<std::string, std::multiset<std::tuple<std::string, std::size_t, std::uint64_t>>>;

  // Makes the request silent if the device cannot take the report.
  std::shared_ptr<const hal::Artifact> compile_for_device(compiler::Request& request) const {
    auto artifact = module_->compile(request);
    if (can_report_or_warn(*artifact, *device_)) return artifact;
    request.variant.silent = true;
    return module_->compile(request);
  }

  std::shared_ptr<KernelState> build(compiler::Request request) const {
    auto artifact = compile_for_device(request);
    request.variant.in_place = true;
    auto kernel = std::make_shared<KernelState>(
        device_, artifact, trust_,
        [module = module_, request] { return module->compile(request); });
    if (!kInBrowser && trust_ == Trust::none && device_->fuses) {
      kernel->fusible = make_fusible(module_, std::move(request), std::move(artifact));
    }
    return kernel;
  }

  std::shared_ptr<KernelState> operation(std::string_view name,
                                         const std::vector<Constant>& constants) const {
    if (!constants.empty()) {
      fail(Errc::invalid_argument, "operation '{}' has no constant '{}'", name, constants[0].name);
    }
    std::string known;
    for (const Operation& each : operations_) {
      if (each.name == name) return std::make_shared<KernelState>(device_, each);
      known += (known.empty() ? "" : ", ") + each.name;
    }
    fail(Errc::missing_kernel,
         "there is no operation '{}'; the arguments give the types, and the names are: {}", name,
         known);
  }

  Entry& entry_for(std::string_view name, const std::vector<Constant>& constants) {
    Key key = {std::string(name), {}};
    for (const Constant& constant : constants) {
      std::uint64_t bits = 0;
      std::visit([&](auto value) { std::memcpy(&bits, &value, sizeof value); }, constant.value);
      key.second.emplace(constant.name, constant.value.index(), bits);
    }
    const std::lock_guard lock(mutex_);
    return entries_[std::move(key)];
  }

  std::shared_ptr<DeviceState> device_;
  std::shared_ptr<const compiler::Module> module_;
  Trust trust_ = Trust::none;
  std::span<const Operation> operations_;  // In place of a module.
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

Library make_library(std::shared_ptr<DeviceState> device, std::span<const Operation> operations) {
  return Internal::make<Library>(std::make_shared<LibraryState>(std::move(device), operations));
}

Library make_library(std::shared_ptr<DeviceState> device,
                     std::shared_ptr<const compiler::Module> module) {
  return Internal::make<Library>(
      std::make_shared<LibraryState>(std::move(device), std::move(module)));
}

std::pair<std::shared_ptr<DeviceState>, std::shared_ptr<const compiler::Module>> source_of(
    const Library& library) {
  return Internal::state(library, "library")->source();
}

Library load_library(std::shared_ptr<DeviceState> device, const std::filesystem::path& path,
                     Trust trust, const CompileOptions& options) {
  device->check();
  return Internal::make<Library>(std::make_shared<LibraryState>(
      std::move(device), compiler::open_module(path, options), trust));
}

Library load_library(std::shared_ptr<DeviceState> device, std::span<const std::byte> bundle,
                     Trust trust) {
  device->check();
  const std::string_view bytes(reinterpret_cast<const char*>(bundle.data()), bundle.size());
  return Internal::make<Library>(std::make_shared<LibraryState>(
      std::move(device), compiler::open_bundle(bytes, "the bundle"), trust));
}

}  // namespace detail

std::string_view Shader::name() const { return Internal::state(*this, "shader")->artifact->name; }

Stage Shader::stage() const { return Internal::state(*this, "shader")->artifact->signature.stage; }

std::span<const Parameter> Shader::parameters() const {
  return Internal::state(*this, "shader")->artifact->signature.parameters;
}

Shader Library::shader(std::string_view name, std::vector<Constant> constants) const {
  return Internal::make<Shader>(
      Internal::state(*this, "library")->shader(name, std::move(constants)));
}

std::vector<std::string> Library::names(Stage stage) const {
  return Internal::state(*this, "library")->names(stage);
}

std::vector<std::string> Library::names() const { return names(Stage::compute); }

Kernel Library::kernel(std::string_view name, std::vector<Constant> constants) const {
  return Internal::make<Kernel>(
      Internal::state(*this, "library")->kernel(name, std::move(constants)));
}

Library Device::load(const std::filesystem::path& path, const CompileOptions& options) const {
  return detail::load_library(Internal::state(*this, "device"), path, detail::Trust::none, options);
}

Library Device::load(std::span<const std::byte> bundle) const {
  return detail::load_library(Internal::state(*this, "device"), bundle, detail::Trust::none);
}

Library Device::compile(std::string_view slang_source, const CompileOptions& options) const {
  check();
  return Internal::make<Library>(std::make_shared<detail::LibraryState>(
      state_, compiler::module_from_source(slang_source, options)));
}

}  // namespace plait
