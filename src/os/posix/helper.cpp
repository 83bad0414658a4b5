#include "os/helper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

namespace plait::helper {
namespace {

// This process has a group of its own, so Ctrl-C does not reach it.
[[noreturn]] void leave_with_parent() {
  for (pollfd closed = {STDIN_FILENO, 0, 0}; poll(&closed, 1, -1) <= 0;) {
  }
  _exit(0);
}

}  // namespace

bool is_on_terminal() { return isatty(STDIN_FILENO) != 0; }

std::FILE* connect_to_parent() {
  std::FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::thread(leave_with_parent).detach();
  return replies;
}

bool wait_for_input(int milliseconds) {
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, milliseconds) > 0;
}

void set_alarm(unsigned seconds) { alarm(seconds); }

void send_errors_to(const std::string& path) {
  const int log = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (log < 0) return;
  dup2(log, STDERR_FILENO);
  close(log);
}

void crash_quietly() {
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

void set_variable(const char* name, const char* value) { setenv(name, value, 1); }

}  // namespace plait::helper
