// Inside Plait a path is UTF-8 with forward slashes. On Windows, std::filesystem::path would read
// and write a narrow string in the user's code page, so every conversion goes through these.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace plait {

#if defined(_WIN32)
std::filesystem::path to_path(std::string_view text);
std::string to_text(const std::filesystem::path& path);
#else
inline std::filesystem::path to_path(std::string_view text) { return text; }
inline std::string to_text(const std::filesystem::path& path) { return path.string(); }
#endif

}  // namespace plait
