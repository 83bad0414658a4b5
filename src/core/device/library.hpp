// The libraries that the built-in operations are made of.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include <plait/compile_options.hpp>

#include "core/state/kernel_state.hpp"

namespace plait::detail {

/// A library of `operations`, which must last as long as the process.
Library make_library(std::shared_ptr<DeviceState> device, std::span<const Operation> operations);

Library load_library(std::shared_ptr<DeviceState> device, const std::filesystem::path& path,
                     Trust trust, const CompileOptions& options = {});

}  // namespace plait::detail
