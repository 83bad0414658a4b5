// Makes a general kernel of the operations one for a single plan.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "shader/form.hpp"

namespace plait::shader {

struct KnownArguments {
  std::map<Word, std::vector<std::byte>> values;  ///< By parameter.
  std::map<Word, Word> misalignments;             ///< By buffer: its address, modulo 16.

  auto operator<=>(const KnownArguments&) const = default;
};

/// `form` is lowered, and turns an address into a number only to test its alignment. Afterwards it
/// reads kHiddenZero, so it is of use only as a Body. Its results keep their bits.
void specialise(Form& form, const KnownArguments& known);

}  // namespace plait::shader
