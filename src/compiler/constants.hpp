// Link-time constants.
#pragma once

#include <string>
#include <vector>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// A Slang module that exports `given`, each in its declared type. Throws invalid_argument for one
/// that is not declared, is given twice or does not fit.
std::string constants_module(const std::vector<DeclaredConstant>& declared,
                             std::vector<Constant> given);

/// The names of those that have no default and are not given.
std::vector<std::string> unset_constants(const std::vector<DeclaredConstant>& declared,
                                         const std::vector<Constant>& given);

}  // namespace plait::compiler
