#pragma once

#include <gmock/gmock.h>

#include <string>

#include "common/environment.hpp"
#include "common/errors.hpp"
#include "compiler/module.hpp"

namespace plait::compiler {

using test::FailsWith;
using test::ScopedVariable;

/// For the target that is quickest to compile.
inline Request request(std::string name, std::vector<Constant> constants = {}) {
  return {std::move(name), std::move(constants), {}, {hal::Format::spirv}};
}

/// Lets a test's source declare a kernel on one line.
inline const std::string kMacros = R"(
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
#define ID uint id : SV_DispatchThreadID
)";

}  // namespace plait::compiler
