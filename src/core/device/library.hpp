// The libraries that the built-in operations are made of.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <utility>

#include <plait/compile_options.hpp>

#include "core/state/kernel_state.hpp"

namespace plait::compiler {
class Module;
}

namespace plait::detail {

/// A library of `operations`, which must last as long as the process.
Library make_library(std::shared_ptr<DeviceState> device, std::span<const Operation> operations);

Library make_library(std::shared_ptr<DeviceState> device,
                     std::shared_ptr<const compiler::Module> module);
/// The module is null for a library of operations.
std::pair<std::shared_ptr<DeviceState>, std::shared_ptr<const compiler::Module>> source_of(
    const Library& library);

Library load_library(std::shared_ptr<DeviceState> device, const std::filesystem::path& path,
                     Trust trust, const CompileOptions& options = {});
Library load_library(std::shared_ptr<DeviceState> device, std::span<const std::byte> bundle,
                     Trust trust);

}  // namespace plait::detail
