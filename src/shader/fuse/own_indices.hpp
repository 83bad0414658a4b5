// Finds the buffers of which a thread touches only one element, and how the host can tell which.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "shader/form.hpp"

namespace plait::shader {

/// `factor`, times the `scales`, times the thread's index along `axis` if there is one.
struct IndexTerm {
  /// An integer of 32 bits in the argument block, at `offset` in a parameter's place or in kHeader.
  struct Scale {
    Word parameter, offset;
  };

  std::optional<Word> axis;
  std::int64_t factor;
  std::vector<Scale> scales = {};
};

/// A sum of terms for each axis of the view. It holds as long as no part of it reaches 2^31.
using OwnIndex = std::vector<std::vector<IndexTerm>>;

/// By parameter. `form` is lowered and unchecked.
std::map<Word, OwnIndex> find_own_indices(const Form& form);

}  // namespace plait::shader
