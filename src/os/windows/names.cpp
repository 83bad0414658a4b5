#include "os/windows/names.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"

namespace plait::windows {
namespace {

// A {} stands for the version, without its dots. Any other libNAME.so is NAME.dll.
constexpr auto kLibraries = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"amdhip64", "amdhip64_{}"},
    {"cublasLt", "cublasLt64_{}"},
    {"cuda", "nvcuda"},
    {"nvrtc", "nvrtc64_{}0_0"},
    {"nvrtc-builtins", "nvrtc-builtins64_{}"},
    {"vulkan", "vulkan-{}"},
});

}  // namespace

std::string native_name(std::string_view path) {
  const std::size_t start = path.find_last_of("/\\") + 1;
  const std::string_view folder = path.substr(0, start), file = path.substr(start);
  if (file.starts_with("plait-") && file.find('.') == std::string_view::npos) {
    return text("{}.exe", path);
  }
  const std::size_t suffix = file.find(".so");
  if (!file.starts_with("lib") || suffix == std::string_view::npos || file.ends_with(".dll")) {
    return std::string(path);
  }
  std::string name(file.substr(3, suffix - 3)), version(file.substr(suffix + 3));
  std::erase(version, '.');
  const auto known = std::ranges::find(kLibraries, name, [](const auto& row) { return row.first; });
  if (known != kLibraries.end()) name = vformat_text(known->second, fmt::make_format_args(version));
  return text("{}{}.dll", folder, name);
}

}  // namespace plait::windows
