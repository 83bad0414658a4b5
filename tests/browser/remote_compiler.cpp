// Answers the questions of remote.hpp on its standard input. Each message follows its 32-bit
// length.
#include <iostream>
#include <map>

#include "browser/remote.hpp"

namespace plait::compiler {
namespace {

std::string answer_to(RemoteQuestion question) {
  static std::map<std::string, std::shared_ptr<const Module>> modules;
  auto& module =
      modules[encode(question.source, question.defines, question.fast_math, question.bounds)];
  if (!module) {
    CompileOptions options = {.fast_math = question.fast_math, .bounds = question.bounds};
    for (std::size_t at = 0; at + 1 < question.defines.size(); at += 2) {
      options.defines[question.defines[at]] = question.defines[at + 1];
    }
    module = module_from_source(question.source, options);
  }
  if (question.request.name.empty()) return encode(module->names_in(question.stage));
  question.request.target = {hal::Format::wgsl, ""};
  return encode(*module->compile(question.request));
}

void serve() {
  for (std::uint32_t size = 0; std::cin.read(reinterpret_cast<char*>(&size), sizeof size);) {
    std::string bytes(size, '\0');
    std::cin.read(bytes.data(), size);
    RemoteAnswer answer;
    try {
      answer.body = answer_to(decode<RemoteQuestion>(bytes));
    } catch (const Error& error) {
      answer = {true, error.code(), error.what()};
    }
    std::cout << encode(encode(answer)) << std::flush;
  }
}

}  // namespace
}  // namespace plait::compiler

int main() { plait::compiler::serve(); }  // NOLINT(bugprone-exception-escape)
