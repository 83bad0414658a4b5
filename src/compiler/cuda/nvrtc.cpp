#include "compiler/cuda/nvrtc.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "compiler/workers.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "os/library.hpp"
#include "os/location.hpp"
#include "os/paths.hpp"

namespace plait::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLibraries = {"libnvrtc.so.13", "libnvrtc.so.12"};

// Plait's own copy, or else that of NVIDIA's wheel or of a toolkit. Empty leaves the search to the
// loader.
std::string library_path() {
  std::vector<std::string> paths = {
      support_file(kLibraries[0]),
      file_beside_python_package(text("nvidia/cu13/lib/{}", kLibraries[0]))};
  for (const std::string& toolkit : cuda_toolkits()) {
    for (const char* name : kLibraries) {
      for (const char* folder : {"lib64", "bin/x64", "bin"}) {  // The last two are of Windows.
        paths.push_back(library_file(text("{}/{}/{}", toolkit, folder, name)));
      }
    }
  }
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::path real = fs::canonical(to_path(path), error);
    if (!error) return to_text(real);
  }
  return {};
}

// The headers that belong to the library come first.
std::vector<std::string> include_options(const fs::path& library) {
  std::vector<std::string> folders;
  if (!library.empty()) {
    fs::path root = library.parent_path().parent_path();
    if (root.filename() == "bin") root = root.parent_path();  // Windows has bin/x86_64.
    folders.push_back(to_text(root / "include"));
  }
  folders.push_back(to_text(to_path(support_file("cuda_fp16.h")).parent_path()));
  for (const std::string& toolkit : cuda_toolkits()) folders.push_back(toolkit + "/include");
  std::vector<std::string> options;
  for (const std::string& folder : folders) {
    if (file_stamp(folder + "/cuda_fp16.h").empty()) continue;
    options.push_back("--include-path=" + folder);
    options.push_back("--include-path=" + folder + "/cccl");
  }
  return options;
}

}  // namespace

std::vector<std::string> cuda_toolkits() {
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string folder = environment_variable(variable); !folder.empty()) {
      folders.push_back(folder);
    }
  }
  folders.emplace_back("/usr/local/cuda");
  return folders;
}

std::string nvrtc_identity() {
  static const std::string& identity = *new std::string([] {
    const std::string path = library_path();
    if (!path.empty()) return path + file_stamp(path);
    const char* search = std::getenv("LD_LIBRARY_PATH");
    return file_stamp("/etc/ld.so.cache") + (search != nullptr ? search : "");
  }());
  return identity;
}

CudaCode run_nvrtc(const std::string& source, const std::string& entry, const std::string& arch,
                   std::vector<std::string> options) {
  const std::string library = library_path();
  options.insert(options.end(),
                 {"--gpu-architecture=" + arch, "--no-source-include", "--disable-warnings"});
  for (std::string& option : include_options(to_path(library)))
    options.push_back(std::move(option));
  return decode<CudaCode>(ask_worker({.task = Task::nvrtc,
                                      .files = {{"kernel.cu", source}},
                                      .options = std::move(options),
                                      .name = entry,
                                      .libraries = {library, kLibraries[0], kLibraries[1]}}));
}

}  // namespace plait::compiler
