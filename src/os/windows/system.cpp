#include "os/system.hpp"

#include "os/library.hpp"
#include "os/location.hpp"

namespace plait {
namespace {

bool is_gcc(const std::string& program) {
  const std::string name = program.substr(program.rfind('/') + 1);
  return name.find("clang") == std::string::npos && !name.starts_with("zig");
}

}  // namespace

// Windows does not tell. It would not help either: a DLL's thread_locals outlive all other threads.
bool is_main_thread() { return false; }

std::vector<Capabilities> metal_gpus() { return {}; }

// A g++ on the PATH often came with something else, and may be for 32 bits.
std::vector<std::string> usual_compilers() {
  return {file_beside_python_package("ziglang/zig"), "zig", "clang++", "g++"};
}

// With this target Clang needs nothing of Visual Studio. GCC does not align the stack for AVX.
std::vector<std::string> object_options(const std::string& program) {
  if (is_gcc(program)) return {"-Wa,-muse-unaligned-vector-move"};
  return {"--target=x86_64-w64-windows-gnu"};
}

// These linkers import straight from the C library's DLL, which every Windows has.
std::vector<std::string> zig_link_arguments(const std::string& from, const std::string& to) {
  return {"lld-link",  "-lldmingw",  "-dll", "-noentry",
          "-noimplib", "-out:" + to, from,   runtime_library_files().front()};
}

std::vector<std::string> object_link_options(const std::string& program) {
  std::vector<std::string> words = {"-shared", "-nostdlib", "-s", runtime_library_files().front()};
  if (!is_gcc(program)) words.emplace_back("-fuse-ld=lld");
  return words;
}

}  // namespace plait
