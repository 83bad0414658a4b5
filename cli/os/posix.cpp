#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "cli/os/calls.hpp"

namespace plait::cli::os {

void replace_ending_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ}) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = 0;
    sigaction(signal, &action, nullptr);
  }
}

bool may_write(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

int open_to_write(const std::filesystem::path& path, bool must_be_new) {
  return open(path.c_str(), O_WRONLY | O_CLOEXEC | (must_be_new ? O_CREAT | O_EXCL : 0), 0666);
}

std::ptrdiff_t write(int file, std::span<const std::byte> bytes) {
  return ::write(file, bytes.data(), bytes.size());
}

bool flush(int file) { return fsync(file) == 0; }
bool close(int file) { return ::close(file) == 0; }

std::size_t size_of(std::FILE* file) {
  struct stat status = {};
  fstat(fileno(file), &status);
  return static_cast<std::size_t>(status.st_size);
}

void say_on_fault(const char* message) {
  static std::string_view said;
  static void (*before)(int) = SIG_DFL;
  const auto report = [](int) {
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, said.data(), said.size());
    _exit(1);
  };
  if (message != nullptr) said = message;
  before = std::signal(SIGSEGV, message != nullptr ? +report : before);
}

void print_utf8() {}

}  // namespace plait::cli::os
