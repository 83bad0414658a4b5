// The host target: a kernel as a shared object, by way of C++ that runs whole groups on one thread.
#pragma once

#include <string>

#include "compiler/target.hpp"

namespace plait::compiler {

Generator host_generator();

namespace host {

/// C++ that needs no header, and defines hal::kCpuEntryName. It uses up the form.
std::string translate(shader::Form& form, bool in_place);

}  // namespace host
}  // namespace plait::compiler
