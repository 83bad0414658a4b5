#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <clocale>
#include <csignal>
#include <string_view>

#include "cli/os/calls.hpp"

namespace plait::cli::os {

void replace_ending_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGBREAK}) {
    if (const auto old = std::signal(signal, to); old != from) std::signal(signal, old);
  }
}

bool may_write(const std::filesystem::path& path) {
  constexpr int kWrite = 2;
  return _waccess(path.c_str(), kWrite) == 0;
}

int open_to_write(const std::filesystem::path& path, bool must_be_new) {
  const int flags = _O_WRONLY | _O_BINARY | _O_NOINHERIT | (must_be_new ? _O_CREAT | _O_EXCL : 0);
  return _wopen(path.c_str(), flags, _S_IREAD | _S_IWRITE);
}

std::ptrdiff_t write(int file, std::span<const std::byte> bytes) {
  return _write(file, bytes.data(), static_cast<unsigned>(bytes.size()));
}

bool flush(int file) { return _commit(file) == 0; }
bool close(int file) { return _close(file) == 0; }

std::size_t size_of(std::FILE* file) {
  struct _stat64 status = {};
  _fstat64(_fileno(file), &status);
  return static_cast<std::size_t>(status.st_size);
}

// A handler of SIGSEGV would serve only this thread.
void say_on_fault(const char* message) {
  static std::string_view said;
  static LPTOP_LEVEL_EXCEPTION_FILTER before = nullptr;
  const auto report = [](EXCEPTION_POINTERS* fault) -> LONG {
    if (fault->ExceptionRecord->ExceptionCode == EXCEPTION_ACCESS_VIOLATION) {
      write(_fileno(stderr), std::as_bytes(std::span(said)));
      TerminateProcess(GetCurrentProcess(), 1);
    }
    return before != nullptr ? before(fault) : EXCEPTION_CONTINUE_SEARCH;
  };
  if (message != nullptr) said = message;
  before = SetUnhandledExceptionFilter(message != nullptr ? +report : before);
}

void print_utf8() { std::setlocale(LC_CTYPE, ".UTF8"); }

}  // namespace plait::cli::os
