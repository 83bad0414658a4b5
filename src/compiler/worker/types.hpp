// Questions about Slang's reflection of types and variables.
#pragma once

#include <slang.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <plait/dtype.hpp>

namespace plait::compiler {

/// With its type arguments.
std::string name_of(slang::TypeReflection& type);
bool is_named(slang::TypeReflection& type, std::string_view name);
bool is_handle(slang::TypeReflection& type);
/// Whether its elements are `unorm` or `snorm`.
bool is_normalised(slang::TypeReflection& resource);
/// What a struct inherits is in a first field, whose name no source can spell.
bool is_base(slang::VariableLayoutReflection& field);

/// With its type arguments applied.
slang::TypeReflection& declared_type(slang::VariableLayoutReflection& variable);

/// Of an array or a vector, with link-time constants applied.
std::size_t length_of(slang::TypeReflection& array, slang::ProgramLayout& program);

/// Opaque for anything but a scalar that the host has too.
DType scalar_dtype(slang::TypeReflection& type);

bool uses(slang::VariableLayoutReflection& variable, slang::ParameterCategory category);
/// Zero if it takes nothing of that category.
std::uint32_t offset_of(slang::VariableLayoutReflection& variable,
                        slang::ParameterCategory category);

}  // namespace plait::compiler
