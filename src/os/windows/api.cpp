#include "os/windows/api.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/paths.hpp"

// The table that the C run time's exit() goes through. A DLL's std::atexit has one of its own.
extern "C" __declspec(dllimport) int __cdecl _crt_atexit(void(__cdecl*)());  // NOLINT

namespace plait {
namespace windows {

std::wstring widen(std::string_view text) {
  const auto size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  const auto size = static_cast<int>(text.size());
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size, nullptr, nullptr));
  return bytes;
}

std::wstring system_path(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return {};
  const std::wstring given = widen(path);
  std::wstring full = filled(
      [&](wchar_t* to, DWORD room) { return GetFullPathNameW(given.c_str(), room, to, nullptr); });
  constexpr std::size_t kLongestFolder = MAX_PATH - 12;
  const bool is_device = full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)");
  if (full.size() < kLongestFolder || is_device) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::string error_text(DWORD error) {
  if (error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND)
    return "No such file or folder";
  std::array<wchar_t, 512> words = {};
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, error, 0, words.data(), static_cast<DWORD>(words.size()), nullptr);
  std::string message = narrow({words.data(), length});
  message.erase(message.find_last_not_of(". \r\n") + 1);
  return message.empty() ? text("error {:#x}", error) : message;
}

Descriptor open_file(std::string_view path, DWORD access, DWORD creation) {
  const std::wstring name = system_path(path);
  // The last flag lets a folder be opened, for its times.
  return own(CreateFileW(
      name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
      creation, access == 0 ? FILE_FLAG_BACKUP_SEMANTICS : FILE_ATTRIBUTE_NORMAL, nullptr));
}

std::string find_on_path(std::string_view name) {
  const std::string variable = environment_variable("PATH");
  for (std::string_view rest = variable; !rest.empty();) {
    std::string folder(rest.substr(0, rest.find(';')));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    std::erase(folder, '"');
    const std::filesystem::path path = to_path(folder) / to_path(name);
    std::error_code ignored;
    if (path.is_absolute() && std::filesystem::is_regular_file(path, ignored)) return to_text(path);
  }
  return {};
}

}  // namespace windows

std::filesystem::path to_path(std::string_view text) { return windows::widen(text); }

std::string to_text(const std::filesystem::path& path) {
  std::string text = windows::narrow(path.native());
  std::ranges::replace(text, '\\', '/');
  return text;
}

std::string environment_variable(const char* name) {
  const std::wstring wide = windows::widen(name);
  return windows::narrow(windows::filled(
      [&](wchar_t* to, DWORD room) { return GetEnvironmentVariableW(wide.c_str(), to, room); }));
}

bool at_exit(void (*function)()) { return _crt_atexit(function) == 0; }

}  // namespace plait
