// The passes on lists. Each returns a rewritten copy, or null if there is nothing to change.
// pipeline.cpp has their order, and which lists need each.
#pragma once

#include <memory>
#include <vector>

#include "core/list/recording.hpp"
#include "core/lower/lowered_list.hpp"

namespace plait::detail {

/// Gives the temporaries memory. Throws out_of_memory.
std::shared_ptr<Recording> place_temporaries(const Recording& list);

/// Back ends copy texels only at aligned offsets. Recording sees to that, but Program::rebind can
/// move a buffer later. Such a copy then goes through another buffer. Throws out_of_memory.
std::shared_ptr<Recording> align_texels(const Recording& list);

/// For checked mode: fills each temporary with poison before its first use.
std::shared_ptr<Recording> poison_temporaries(const Recording& list);

/// Adds what commands read without naming it: textures through bindless handles, and the bottom
/// levels of a top-level structure. The copy holds all that has a handle now.
std::shared_ptr<Recording> add_implicit_reads(const Recording& list);

/// Gives each loop's first command the operands of its body, so that it can be ordered as one.
std::shared_ptr<Recording> add_loop_operands(const Recording& list);

/// This one works on the plan, and leaves the list as it is. The result is by part.
std::vector<UnifiedCopies> make_unified_copies(const PlannedList& list);

}  // namespace plait::detail
