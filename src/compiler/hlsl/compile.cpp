#include "compiler/hlsl/compile.hpp"

#include <array>

#include "compiler/cache.hpp"
#include "compiler/hlsl/helper/compilers.hpp"
#include "compiler/workers.hpp"
#include "os/files.hpp"
#include "os/location.hpp"

namespace plait::compiler::hlsl {
namespace {

Order order_for(const Program& program, Bytecode kind) {
  constexpr std::array kStages = {"cs", "vs", "ps"};
  if (program.needs_dxil && kind != Bytecode::dxil) {
    fail(Errc::unsupported, "it has waves or numbers of 64 bits, which need shader model 6");
  }
  Order order = {.task = Task::hlsl,
                 .files = {{"kernel.hlsl", program.source}},
                 .name = text("{}_{}_0", kStages.at(static_cast<std::size_t>(program.stage)),
                              kind == Bytecode::dxil ? 6 : 5)};
  if (!program.fast_math) order.options.emplace_back(kStrictFloats);
  return order;
}

std::string through_compiler(const Order& order, std::string (*run)(const Order&)) {
  return through_cache(cache_key(encode(compilers_identity(), order)), [&] { return run(order); });
}

std::string ask_helper(const Order& order) { return ask_worker(order); }

}  // namespace

std::string compilers_identity() {
  static const std::string& identity = *new std::string(file_stamp(support_file(kDxcLibrary)) +
                                                        file_stamp(support_file(kFxcLibrary)));
  return identity;
}

std::string compile(const Program& program, Bytecode kind) {
  return through_compiler(order_for(program, kind), ask_helper);
}

std::string compile_own(const Program& program) {
  Order order = order_for(program, Bytecode::dxbc);
#ifdef _WIN32
  order.libraries = {support_file(kFxcLibrary)};
  return through_compiler(order, run_compiler);
#else
  return through_compiler(order, ask_helper);
#endif
}

}  // namespace plait::compiler::hlsl
