// The plait-slang processes. Starting one costs several compilations, so they are kept for reuse.
#pragma once

#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// The encoded answer. Throws what the worker threw, or compile_failed if it crashed or hung.
std::string ask_worker(Order order);

}  // namespace plait::compiler
