// In a build with no GPU back end, this takes the place of what plait-precompile writes.
#include "backends/common/built_ins.hpp"

namespace plait {

std::span<const BuiltInCode> built_in_code() { return {}; }

}  // namespace plait
