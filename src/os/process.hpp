// Child processes. No shell reads their arguments, so those are only ever data.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "os/files.hpp"

namespace plait {

/// The executable that `name` means: itself if it has a slash, else the first on PATH. May be
/// empty.
std::string find_program(const std::string& name);

/// What Process::finish says of a program whose shared libraries could not be loaded.
#if defined(_WIN32)
inline constexpr std::string_view kLacksLibrary = "cannot load a DLL that it needs";
#else
inline constexpr std::string_view kLacksLibrary = "exited with status 127";
#endif

/// A running program whose standard input and output are one channel to this process. The
/// destructor kills it, and what it started; on Linux and Windows, so does the death of this
/// process. In a forked copy of its parent the destructor does nothing. On Windows it starts in its
/// own folder, so paths that it is given must be absolute.
class Process {
 public:
  using Deadline = std::chrono::steady_clock::time_point;
  enum class Errors { merged, discarded };  ///< What becomes of its standard error.

  /// Throws io if it cannot be started.
  Process(const std::vector<std::string>& command, Errors errors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// False if it stopped listening, or time ran out.
  bool send(std::string_view bytes, Deadline deadline);
  void close_input();
  /// Appends to `bytes` until that holds `size`. False if the output ended, or time ran out.
  bool receive(std::string& bytes, std::size_t size, Deadline deadline);
  /// Waits for its end, and kills it at the deadline. Empty if it succeeded; otherwise a phrase
  /// such as "exited with status 1", "crashed (Segmentation fault)" or "timed out".
  std::string finish(Deadline deadline);
  /// False in a forked child, which must leave it to the real parent.
  bool is_ours() const;

 private:
#if defined(_WIN32)
  Descriptor process_, input_, output_;
#else
  int id_ = 0;
  int parent_;
  Descriptor channel_;
#endif
  Descriptor lifeline_;  // The child is stopped when this closes.
};

struct ProcessResult {
  std::string failure;  ///< As Process::finish gives it.
  std::string output;   ///< Standard output and error together, up to 1 MiB.
};

/// A temporary folder for programs to work in. If this process is killed, the folder stays until
/// any process of the same user next makes a Workspace.
class Workspace {
 public:
  Workspace();  ///< Throws io.

  std::string operator/(std::string_view name) const { return folder_ / name; }
  /// Runs `command`, with nothing on its input. Throws io if it cannot start.
  ProcessResult run(const std::vector<std::string>& command, Process::Deadline deadline);

 private:
  TemporaryFolder folder_;
  Descriptor lock_;  // On the folder, to show that its owner is alive.
};

}  // namespace plait
