#include "os/rocm.hpp"

#include <fstream>

#include "base/error.hpp"
#include "os/environment.hpp"

namespace plait {
namespace {

// Empty if there is none, or if the system is not Linux.
std::string loaded_hip_runtime() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/libamdhip64.so") != std::string::npos) return line.substr(line.find('/'));
  }
  return {};
}

}  // namespace

std::vector<std::string> rocm_library_paths(std::string_view name) {
  std::vector<std::string> paths, folders;
  if (const std::string loaded = loaded_hip_runtime(); !loaded.empty()) {
    if (name == "amdhip64") paths.push_back(loaded);
    folders.push_back(loaded.substr(0, loaded.rfind('/') + 1));
  }
  for (const char* variable : {"ROCM_PATH", "HIP_PATH"}) {
    const std::string root = environment_variable(variable);
    if (!root.empty()) folders.push_back(text("{}/lib/", root));
  }
  folders.insert(folders.end(), {"", "/opt/rocm/lib/"});
  for (const std::string& folder : folders) {
    for (const char* version : {".7", ".6", ".5", ""}) {
      paths.push_back(text("{}lib{}.so{}", folder, name, version));
    }
  }
  return paths;
}

}  // namespace plait
