// The emulator's libhiprtc; see thread.h. A module is its size in 8 bytes, and a shared object.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "embedded/emulated_built_ins.hpp"
#include "embedded/emulated_thread.hpp"

namespace {

constexpr int kFailed = 6;
constexpr const char* kNamedSymbol = "named";

struct Program {
  std::string source, name = {}, log = {}, code = {};
};

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string descriptions_of_kernels(const Program& program) {
  const std::string& source = program.source;
  const std::string_view start = "__global__ void __launch_bounds__(";
  const auto has = [&](const char* word) {
    return source.find(word, source.find(start)) != std::string::npos;
  };
  const bool cooperates = has("__sync") || has("plait_lanes(");
  std::string text;
  const auto describe = [&](const std::string& symbol, const std::string& function) {
    text += "\nextern \"C\" const EmulatedKernel emulated_" + symbol + " = Emulated<&" + function +
            ">::kernel(" + (cooperates ? "true" : "false") + ");";
  };
  if (!program.name.empty()) describe(kNamedSymbol, program.name);
  for (std::size_t at = source.find(start); at != std::string::npos; at = source.find(start, at)) {
    at = source.find(") ", at) + 2;
    const std::string symbol = source.substr(at, source.find('(', at) - at);
    describe(symbol, symbol);
  }
  return text;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int hiprtcVersion(int* major, int* minor) {
  *major = 9;
  *minor = 0;
  return 0;
}

const char* hiprtcGetErrorString(int /*result*/) { return "the emulator's hiprtc failed"; }

int hiprtcCreateProgram(Program** program, const char* source, const char* /*name*/, int /*count*/,
                        const char** /*headers*/, const char** /*names*/) {
  *program = new Program{source};
  return 0;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int hiprtcAddNameExpression(Program* program, const char* name) {
  program->name = name;
  return 0;
}

int hiprtcGetLoweredName(Program* /*program*/, const char* /*name*/, const char** symbol) {
  *symbol = kNamedSymbol;
  return 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** options) {
  std::string folder = std::filesystem::temp_directory_path() / "plait-emulated-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return kFailed;
  std::ofstream(folder + "/kernel.cpp")
      << plait::embedded::emulated_thread() << plait::embedded::emulated_built_ins()
      << "#line 1 \"kernel.hip\"\n"
      << program->source << descriptions_of_kernels(*program);
  std::string command =
      "cd '" + folder +
      "' && g++ -std=c++20 -O1 -w -pipe -march=native -ffp-contract=off -fno-strict-aliasing "
      "-fno-gnu-unique -fPIC -shared -nostdlib kernel.cpp -o kernel.so -lm -lc -lgcc 2>log";
  for (int index = 0; index < count; ++index) {
    if (std::string_view(options[index]).starts_with("-D")) command.append(" ") += options[index];
  }
  const bool compiled = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  program->log = contents_of(folder + "/log");
  const std::string object = contents_of(folder + "/kernel.so");
  const std::uint64_t size = object.size();
  program->code = std::string(reinterpret_cast<const char*>(&size), sizeof size) + object;
  std::filesystem::remove_all(folder);
  return compiled ? 0 : kFailed;
}

int hiprtcGetProgramLogSize(Program* program, std::size_t* size) {
  *size = program->log.size();
  return 0;
}

int hiprtcGetProgramLog(Program* program, char* log) {
  program->log.copy(log, program->log.size());
  return 0;
}

int hiprtcGetCodeSize(Program* program, std::size_t* size) {
  *size = program->code.size();
  return 0;
}

int hiprtcGetCode(Program* program, char* code) {
  program->code.copy(code, program->code.size());
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
