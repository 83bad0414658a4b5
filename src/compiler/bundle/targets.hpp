// The targets of a bundle: their names, and which of them a device can run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

/// What a name in BundleOptions::targets stands for. Throws invalid_argument.
std::vector<hal::Target> targets_named(std::string_view name);

/// The name that stands for `target` alone.
std::string name_of(const hal::Target& target);

/// The name whose targets serve every device that asks for `format`.
std::string_view family_of(hal::Format format);

/// Zero if code for `held` cannot run on a device that asks for `wanted`; otherwise, more is
/// better.
int suitability(const hal::Target& held, const hal::Target& wanted);

}  // namespace plait::compiler
