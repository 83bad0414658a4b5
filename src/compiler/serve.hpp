// The worker's side of compiler/protocol.hpp.
#pragma once

#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// All that a worker's `main` does. It answers orders until its parent leaves or has none for
/// `idle_milliseconds`, and then ends the process. It returns only if a user started the program.
int serve_orders(int argc, const char* program, std::string (*carry_out)(const Order&),
                 int idle_milliseconds);

}  // namespace plait::compiler
