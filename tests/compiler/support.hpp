#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>

#include <plait/error.hpp>

#include "compiler/module.hpp"

namespace plait::compiler {

/// Matches a callable that throws `code` with `part` in its message.
inline auto FailsWith(Errc code, const std::string& part) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(part))));
}

/// For the target that is quickest to compile.
inline Request request(std::string name, std::vector<Constant> constants = {}) {
  return {std::move(name), std::move(constants), {}, {hal::Format::spirv}};
}

/// Lets a test's source declare a kernel on one line.
inline const std::string kMacros = R"(
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
#define ID uint id : SV_DispatchThreadID
)";

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace plait::compiler
