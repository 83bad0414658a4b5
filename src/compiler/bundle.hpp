// Bundles, as the rest of the library sees them.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "compiler/module.hpp"

namespace plait::compiler {

/// Whether `bytes` begin as a bundle does, as far as a transfer as text would leave them alone.
bool is_bundle(std::string_view bytes);

/// Copies what it needs of `bytes`, and calls the bundle `name` in messages. Throws io if it is
/// damaged, and unsupported if it needs a later release.
std::shared_ptr<const Module> open_bundle(std::string_view bytes, const std::string& name);

}  // namespace plait::compiler
