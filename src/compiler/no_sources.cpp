// In a file of its own, so that a program can link another module_from_source. The tests do.
#include "base/error.hpp"
#include "compiler/module.hpp"

namespace plait::compiler {

std::shared_ptr<const Module> module_from_source(std::string_view /*slang_source*/,
                                                 const CompileOptions& /*options*/) {
  fail(Errc::unsupported,
       "this build of Plait has no compiler; load a bundle, as plait_add_kernels or `plait compile "
       "--target wgsl` makes it");
}

}  // namespace plait::compiler
