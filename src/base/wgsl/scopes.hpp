// What the names in a function refer to.
#pragma once

#include <functional>

#include "base/wgsl/shader.hpp"

namespace plait::wgsl {

/// The parameter, `var`, `let` or `const` that has a name at some place in a function. Null for a
/// name at module scope.
using FindLocal = std::function<const Declaration*(std::string_view name)>;

/// Calls `visit` with the index of each token of the function's body, but for the names of members
/// and those that are being declared.
void walk_scopes(const Declaration& function,
                 const std::function<void(std::size_t at, const FindLocal& local)>& visit);

}  // namespace plait::wgsl
