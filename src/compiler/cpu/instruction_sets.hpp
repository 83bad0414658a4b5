// The instruction sets that host code can be compiled for ahead of time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler {

/// Those of this architecture, each a superset of the one before. Any is a hal::Target::arch.
std::vector<std::string> instruction_sets();
/// This system's name for what compilers call `set`: on Windows "x86-64-v3" is "win64-v3".
std::string_view own_name_of(std::string_view set);

/// Whether this processor and system run code for `set`. False for a name that is not listed.
bool can_run(std::string_view set);

/// Whether `arch`, which is "native" or one of them, multiplies and adds in one instruction.
bool has_fma(std::string_view arch);

/// Text that differs between processors for which "native" means something different.
std::string processor_identity();

}  // namespace plait::compiler
