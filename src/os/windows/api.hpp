// The Windows API, and what the files of this folder share. Nothing outside it includes this.
#pragma once

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#include <string>
#include <string_view>

#include "os/files.hpp"

namespace plait::windows {

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// The absolute path with backslashes, in the form that has no limit of 260 characters if it needs
/// that. Empty, which names no file, for a path with a zero in it.
std::wstring system_path(std::string_view path);

/// The system's words for an error, by default this thread's last.
std::string error_text(DWORD error = GetLastError());

/// Takes null and INVALID_HANDLE_VALUE alike for a failure.
inline Descriptor own(HANDLE handle) {
  return Descriptor(handle == nullptr ? -1 : HandleToLong(handle));
}
inline HANDLE handle_of(const Descriptor& descriptor) { return LongToHandle(descriptor.get()); }

/// As on POSIX, others may go on to write, rename and delete it.
Descriptor open_file(std::string_view path, DWORD access, DWORD creation = OPEN_EXISTING);

/// The text of a call that fills a buffer, and returns its length, or a greater number than that
/// of a buffer that is too small.
template <class Fill>
std::wstring filled(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const std::size_t length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

/// A function that not every Windows 10 has. Null if it is missing.
template <class Function>
Function* optional_function(const wchar_t* library, const char* name) {
  const FARPROC found = GetProcAddress(GetModuleHandleW(library), name);
  return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(found));
}

/// The first file of that name in a folder of the PATH that is absolute. May be empty.
std::string find_on_path(std::string_view name);
/// Loads a DLL, whose own needs are sought beside it too. Null if that fails.
void* load_file(std::string_view path);

/// The folder of the library, or of the program that this code was linked into.
const std::string& own_folder();

}  // namespace plait::windows
