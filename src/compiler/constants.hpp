// Link-time constants and specialization constants.
#pragma once

#include <string>
#include <vector>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// The value of a specialization constant, in its declared type.
struct NamedBits {
  std::string name;
  std::uint64_t bits = 0;
};

template <class Archive>
void fields(Archive& archive, NamedBits& value) {
  archive(value.name, value.bits);
}

struct Constants {
  std::string module;  ///< Slang that exports the link-time constants.
  std::vector<NamedBits> specializations;
  std::vector<std::string> unset;  ///< Those that have no default and are not given.
};

/// Converts each to its declared type. Throws invalid_argument for one that is not declared, is
/// given twice or does not fit.
Constants resolve_constants(const std::vector<DeclaredConstant>& declared,
                            std::vector<Constant> given);

std::vector<shader::SpecializationValue> specialization_values(
    const Constants& constants, const std::vector<SpecializationId>& ids);

}  // namespace plait::compiler
