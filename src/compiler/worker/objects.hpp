// Textures, samplers and acceleration structures as parameters.
#pragma once

#include <slang.h>

#include <string_view>

#include <plait/parameter.hpp>

namespace plait::compiler {

bool is_object(slang::TypeReflection& type);

/// Fills in `parameter`. Returns the reason if Plait has no such object, and otherwise nothing.
std::string_view read_object(slang::TypeReflection& type, Parameter& parameter);

}  // namespace plait::compiler
