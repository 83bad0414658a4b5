// reproc does not suit a library that lives in another's program. It starts children with fork(),
// which copies a large process's page tables and runs its fork handlers. It raises SIGPIPE when a
// child has died. And it makes no process group, so a compiler's own children would outlive a kill.
#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#include "base/error.hpp"

#if defined(__APPLE__)
#include <crt_externs.h>
#endif

namespace plait {
namespace {

using Clock = std::chrono::steady_clock;

bool is_executable(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

bool wait_until_ready(int channel, short event, Process::Deadline deadline) {
  constexpr std::int64_t kLongestPoll = 60'000;
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    pollfd request = {channel, event, 0};
    if (poll(&request, 1, static_cast<int>(std::min<std::int64_t>(left, kLongestPoll))) > 0) {
      return true;
    }
  }
}

#if defined(__APPLE__)

constexpr int kSendFlags = 0;

char** environment() { return *_NSGetEnviron(); }  // Only programs have `environ`.

// Returns 0 or an errno. What Linux takes as flags of a call are settings of the socket here.
int open_channel(std::array<int, 2>& ends) {
  const int yes = 1;
  const bool opened = socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 &&
                      fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
                      fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0 &&
                      fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
                      setsockopt(ends[0], SOL_SOCKET, SO_NOSIGPIPE, &yes, sizeof yes) == 0;
  return opened ? 0 : errno;
}

int open_lifeline(std::array<int, 2>& /*ends*/) { return 0; }
void arm_lifeline(int /*read_end*/, pid_t /*group*/) {}

#else

constexpr int kSendFlags = MSG_NOSIGNAL | MSG_DONTWAIT;

char** environment() { return environ; }

int open_channel(std::array<int, 2>& ends) {
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
}

// A library must not handle signals, so it cannot stop its children as it dies. Linux can: the
// child holds the read end of a pipe, which signals its process group when the write end closes.
int open_lifeline(std::array<int, 2>& ends) {
  return pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
}

void arm_lifeline(int read_end, pid_t group) {
  fcntl(read_end, F_SETOWN, -group);
  fcntl(read_end, F_SETSIG, SIGTERM);
  fcntl(read_end, F_SETFL, O_ASYNC);
}

#endif

// Returns 0 or an errno. The child leads a process group, so that its helpers can be killed too.
int spawn(pid_t& id, const std::vector<std::string>& command, int channel, int lifeline,
          Process::Errors errors) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
  if (errors == Process::Errors::merged) {
    posix_spawn_file_actions_adddup2(&actions, channel, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  constexpr int kLifeline = STDERR_FILENO + 1;
  if (lifeline >= 0) posix_spawn_file_actions_adddup2(&actions, lifeline, kLifeline);
  // The child gets no other descriptor.
  short flags = POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
#if defined(__APPLE__)
  flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#elif __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, kLifeline + 1);
#endif

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, flags);

  const int cause =
      posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), environment());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return cause;
}

// A Workspace locks its folder and then puts this file there. So a folder that has the file and can
// be locked has lost its owner.
constexpr const char* kWorkspaceMark = ".plait-workspace";

// The descriptor is -1 if the folder is locked already, is a link, or belongs to another user.
Descriptor try_lock_folder(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  const bool locked = fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
                      flock(folder.get(), LOCK_EX | LOCK_NB) == 0;
  return locked ? std::move(folder) : Descriptor(-1);
}

void remove_abandoned(const std::filesystem::path& parent) {
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (path.filename().string().starts_with("plait-") &&
        std::filesystem::exists(path / kWorkspaceMark, ignored) &&
        try_lock_folder(path).get() >= 0) {
      std::filesystem::remove_all(path, ignored);
    }
  }
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_executable(name) ? name : std::string();
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable != nullptr ? variable : "/usr/bin:/bin"; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    std::string path = text("{}/{}", folder, name);
    if (!folder.empty() && is_executable(path)) return path;
  }
  return {};
}

// A socket, where a pipe would raise SIGPIPE in the user's program when the child dies.
Process::Process(const std::vector<std::string>& command, Errors errors) : parent_(getpid()) {
  std::array<int, 2> ends = {-1, -1};
  int cause = open_channel(ends);
  channel_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  ends = {-1, -1};
  if (cause == 0) cause = open_lifeline(ends);
  const Descriptor their_lifeline(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  if (cause == 0) cause = spawn(id_, command, theirs.get(), their_lifeline.get(), errors);
  if (cause != 0) fail(Errc::io, "cannot run '{}': {}", command[0], std::strerror(cause));
  arm_lifeline(their_lifeline.get(), id_);
}

Process::~Process() {
  if (is_ours()) finish(Clock::now());
}

bool Process::is_ours() const { return parent_ == getpid(); }

bool Process::send(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!wait_until_ready(channel_.get(), POLLOUT, deadline)) return false;
    const ssize_t put = ::send(channel_.get(), bytes.data(), bytes.size(), kSendFlags);
    if (put < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (put > 0) bytes.remove_prefix(static_cast<std::size_t>(put));
  }
  return true;
}

void Process::close_input() { shutdown(channel_.get(), SHUT_WR); }

bool Process::receive(std::string& bytes, std::size_t size, Deadline deadline) {
  std::array<char, 16384> chunk;
  while (bytes.size() < size) {
    if (!wait_until_ready(channel_.get(), POLLIN, deadline)) return false;
    const ssize_t got =
        read(channel_.get(), chunk.data(), std::min(chunk.size(), size - bytes.size()));
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) return false;
    if (got > 0) bytes.append(chunk.data(), static_cast<std::size_t>(got));
  }
  return true;
}

std::string Process::finish(Deadline deadline) {
  if (id_ == 0) return {};
  // Where the program ignores SIGCHLD or reaps every child itself, the status is lost and reads as
  // success. Callers find out from the output that is missing.
  int status = 0;
  bool killed = false;
  for (;;) {
    const pid_t ended = waitpid(id_, &status, killed ? 0 : WNOHANG);
    if (ended > 0 || (ended < 0 && errno != EINTR)) break;
    if (Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else if (!killed) {
      kill(-id_, SIGKILL);
      killed = true;
    }
  }
  id_ = 0;
  if (killed) return "timed out";
  if (WIFSIGNALED(status)) return text("crashed ({})", strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : text("exited with status {}", WEXITSTATUS(status));
}

Workspace::Workspace() {
  remove_abandoned(std::filesystem::path(folder_.path()).parent_path());
  lock_ = try_lock_folder(folder_.path());
  if (lock_.get() >= 0) write_file_atomically(folder_ / kWorkspaceMark, "");
}

}  // namespace plait
