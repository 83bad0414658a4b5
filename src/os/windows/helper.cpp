#include "os/helper.hpp"

#include <fcntl.h>
#include <io.h>

#include <cstdint>
#include <cstdlib>

#include "os/windows/api.hpp"

namespace plait::helper {
namespace {

constexpr int kInput = 0, kOutput = 1, kErrors = 2;

// Ends the process with `kStatus` after that time. Zero takes that back.
template <UINT kStatus>
void end_after(std::uint64_t milliseconds) {
  static TP_TIMER* const timer =
      CreateThreadpoolTimer([](TP_CALLBACK_INSTANCE*, void*,
                               TP_TIMER*) { TerminateProcess(GetCurrentProcess(), kStatus); },
                            nullptr, nullptr);
  if (timer == nullptr) return;
  const std::uint64_t ticks = 0 - milliseconds * 10'000;  // A negative time counts from now.
  FILETIME due = {static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32)};
  SetThreadpoolTimer(timer, milliseconds != 0 ? &due : nullptr, 0, 0);
}

}  // namespace

bool is_on_terminal() { return _isatty(kInput) != 0; }

// The parent's job object ends this process.
std::FILE* connect_to_parent() {
  _setmode(kInput, _O_BINARY);
  _setmode(kOutput, _O_BINARY);
  std::FILE* replies = _fdopen(_dup(kOutput), "wb");
  _dup2(kErrors, kOutput);
  return replies;
}

// A pipe cannot be read with a time limit.
bool wait_for_input(int milliseconds) {
  end_after<0>(static_cast<std::uint64_t>(milliseconds));
  const int first = std::getc(stdin);
  end_after<0>(0);
  return std::ungetc(first, stdin) != EOF;
}

void set_alarm(unsigned seconds) { end_after<ERROR_TIMEOUT>(std::uint64_t{seconds} * 1000); }

void send_errors_to(const std::string& path) {
  // Without FILE_SHARE_DELETE, the parent could not remove the file.
  const Descriptor file = windows::open_file(path, GENERIC_WRITE, OPEN_ALWAYS);
  HANDLE copy = nullptr;
  if (!file || DuplicateHandle(GetCurrentProcess(), windows::handle_of(file), GetCurrentProcess(),
                               &copy, 0, FALSE, DUPLICATE_SAME_ACCESS) == 0) {
    return;
  }
  const int log = _open_osfhandle(reinterpret_cast<std::intptr_t>(copy), _O_WRONLY | _O_BINARY);
  _dup2(log, kErrors);
  _close(log);
}

void crash_quietly() {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  _set_abort_behavior(0, _WRITE_ABORT_MSG | _CALL_REPORTFAULT);
}

void set_variable(const char* name, const char* value) { _putenv_s(name, value); }

}  // namespace plait::helper
