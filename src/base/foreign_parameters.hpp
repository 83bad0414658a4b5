// What foreign SPIR-V and foreign WGSL share in comparing code with declared parameters, and in
// making parameters of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <plait/parameter.hpp>

namespace plait {

/// As DataType's own functions, but empty where a part is empty, or the layout is more than a
/// DataType can describe. Such data goes by its size alone.
DataType array_if_known(DataType element, std::uint64_t count, std::uint64_t stride);
DataType struct_if_known(std::string name, std::uint64_t size, std::vector<Field> fields);

/// The type of a parameter of `size` bytes, whose code has `type` there. It may be empty.
DataType padded_to(DataType type, std::size_t size);

/// Throws invalid_argument if both are structs with known fields, and those differ.
void compare_fields(const Parameter& declared, DataType in_code);

/// Code may have no names, or use one twice. Such a parameter gets its position into its name.
void make_names_unique(std::vector<Parameter>& parameters);

}  // namespace plait
