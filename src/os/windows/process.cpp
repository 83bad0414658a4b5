// Each child is in a job of its own, which holds whatever it starts too, and ends them all when its
// handle closes. The channel is two named pipes, since an anonymous one cannot be used with a time
// limit.
#include "os/process.hpp"

#include <algorithm>
#include <array>
#include <cwchar>
#include <random>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/paths.hpp"
#include "os/windows/api.hpp"

namespace plait {
namespace {

using windows::handle_of;
using windows::own;

constexpr DWORD kPipeBytes = 1 << 16;

[[noreturn]] void cannot_run(const std::string& program) {
  fail(Errc::io, "cannot run '{}': {}", program, windows::error_text());
}

DWORD milliseconds_until(Process::Deadline deadline) {
  const auto now = std::chrono::steady_clock::now();
  if (deadline <= now) return 0;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count();
  return static_cast<DWORD>(std::min<std::int64_t>(left, INFINITE - 1));
}

Descriptor open_for_child(const std::wstring& name, DWORD access) {
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, nullptr, TRUE};
  return own(CreateFileW(name.c_str(), access, 0, &inherited, OPEN_EXISTING, 0, nullptr));
}

// Returns the child's end. A pipe has room for one client, so if that opens, nobody else has it.
Descriptor open_pipe(Descriptor& ours, bool child_reads) {
  std::random_device random;
  const std::wstring name = windows::widen(
      text(R"(\\.\pipe\plait-{}-{:08x}{:08x})", GetCurrentProcessId(), random(), random()));
  const DWORD direction = child_reads ? PIPE_ACCESS_OUTBOUND : PIPE_ACCESS_INBOUND;
  ours = own(CreateNamedPipeW(name.c_str(),
                              direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                              PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
  if (!ours) return Descriptor();
  return open_for_child(name, child_reads ? GENERIC_READ : GENERIC_WRITE | FILE_READ_ATTRIBUTES);
}

// Returns how many bytes `start` moved, or -1 if the pipe has closed or time ran out.
template <class Start>
std::ptrdiff_t transfer(const Descriptor& pipe, Process::Deadline deadline, const Start& start) {
  const Descriptor done = own(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  if (!done || std::chrono::steady_clock::now() >= deadline) return -1;
  OVERLAPPED request = {};
  request.hEvent = handle_of(done);
  if (start(handle_of(pipe), &request) == 0 && GetLastError() != ERROR_IO_PENDING) return -1;
  // A wait may end a little early, and callers ask the clock why this failed.
  while (WaitForSingleObject(request.hEvent, milliseconds_until(deadline)) != WAIT_OBJECT_0) {
    if (milliseconds_until(deadline) != 0) continue;
    CancelIoEx(handle_of(pipe), &request);
    break;
  }
  DWORD moved = 0;
  if (GetOverlappedResult(handle_of(pipe), &request, &moved, TRUE) == 0) return -1;
  return moved;
}

// A program gets one line, which its C run time splits. There, backslashes are plain characters
// unless a quote follows them.
std::wstring command_line(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    line += line.empty() ? "\"" : " \"";
    std::size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\') += '"';
  }
  return windows::widen(line);
}

Descriptor make_job() {
  Descriptor job = own(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  const bool made =
      job && SetInformationJobObject(handle_of(job), JobObjectExtendedLimitInformation, &limits,
                                     sizeof limits) != 0;
  return made ? std::move(job) : Descriptor();
}

// This process's variables, each followed by a zero, with the library's folder first on the PATH.
std::wstring environment_for_helpers() {
  const std::wstring path = L"PATH=" + windows::system_path(windows::own_folder()) + L";" +
                            windows::widen(environment_variable("PATH"));
  std::wstring block = path + L'\0';
  wchar_t* const all = GetEnvironmentStringsW();
  for (const wchar_t* one = all; one != nullptr && *one != 0; one += std::wcslen(one) + 1) {
    if (_wcsnicmp(one, L"PATH=", 5) != 0) block.append(one, std::wcslen(one) + 1);
  }
  FreeEnvironmentStringsW(all);
  return block;
}

// Starts it suspended, with no other handle than those three. It runs in its own folder, since it
// would keep the user's from being removed.
bool spawn(const std::string& program, const std::vector<std::string>& command,
           std::array<HANDLE, 3> streams, PROCESS_INFORMATION& child) {
  SIZE_T bytes = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
  std::vector<std::byte> list(bytes);
  STARTUPINFOEXW start = {};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = streams[0];
  start.StartupInfo.hStdOutput = streams[1];
  start.StartupInfo.hStdError = streams[2];
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(list.data());
  std::wstring line = command_line(command);
  const std::wstring file = windows::system_path(program);
  const std::wstring folder = std::filesystem::path(file).parent_path();
  const bool is_helper = to_path(program).filename().native().starts_with(L"plait-");
  std::wstring variables = is_helper ? environment_for_helpers() : L"";
  if (InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &bytes) == 0) return false;
  const std::size_t distinct = streams[1] == streams[2] ? 2 : 3;
  const bool started =
      UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                streams.data(), distinct * sizeof(HANDLE), nullptr, nullptr) != 0 &&
      CreateProcessW(file.c_str(), line.data(), nullptr, nullptr, TRUE,
                     CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT |
                         EXTENDED_STARTUPINFO_PRESENT,
                     is_helper ? variables.data() : nullptr, folder.c_str(), &start.StartupInfo,
                     &child) != 0;
  DeleteProcThreadAttributeList(start.lpAttributeList);
  return started;
}

std::string describe_end(DWORD status) {
  constexpr DWORD kFirstException = 0x8000'0000, kNoLibrary = 0xc000'0135, kNoSymbol = 0xc000'0139;
  if (status == 0) return {};
  if (status == kNoLibrary || status == kNoSymbol) return std::string(kLacksLibrary);
  if (status >= kFirstException) return text("crashed (exception {:#x})", status);
  return text("exited with status {}", status);
}

// The owner of a Workspace keeps this file open. So if it can be opened alone, the owner has gone.
constexpr std::string_view kWorkspaceMark = ".plait-workspace";

void remove_abandoned(const std::filesystem::path& parent) {
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (!path.filename().native().starts_with(L"plait-")) continue;
    const DWORD kind = GetFileAttributesW(path.c_str());
    const bool abandoned = (kind & FILE_ATTRIBUTE_REPARSE_POINT) == 0 &&
                           own(CreateFileW((path / kWorkspaceMark).c_str(), GENERIC_WRITE, 0,
                                           nullptr, OPEN_EXISTING, 0, nullptr));
    if (abandoned) std::filesystem::remove_all(path, ignored);
  }
}

}  // namespace

// Only an .exe, since a batch file's arguments would pass through a shell. Its name is given in
// lower case, by which callers know a compiler.
std::string find_program(const std::string& name) {
  std::string file = name;
  for (std::size_t at = name.find_last_of("/\\") + 1; at < file.size(); ++at) {
    if (file[at] >= 'A' && file[at] <= 'Z') file[at] += 'a' - 'A';
  }
  if (!file.ends_with(".exe")) file += ".exe";
  if (name.find_first_of("/\\") == std::string::npos) return windows::find_on_path(file);
  const std::filesystem::path path = windows::system_path(file);
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? to_text(path) : std::string();
}

Process::Process(const std::vector<std::string>& command, Errors errors) {
  const std::string program = find_program(command[0]);
  if (program.empty()) fail(Errc::io, "cannot run '{}': there is no such .exe", command[0]);
  const Descriptor their_input = open_pipe(input_, true);
  if (!their_input) cannot_run(program);
  const Descriptor their_output = open_pipe(output_, false);
  if (!their_output) cannot_run(program);
  const Descriptor nowhere = open_for_child(L"NUL", GENERIC_WRITE);
  if (!nowhere) cannot_run(program);
  lifeline_ = make_job();
  PROCESS_INFORMATION child = {};
  if (!lifeline_ || !spawn(program, command,
                           {handle_of(their_input), handle_of(their_output),
                            handle_of(errors == Errors::merged ? their_output : nowhere)},
                           child)) {
    cannot_run(program);
  }
  process_ = own(child.hProcess);
  const Descriptor thread = own(child.hThread);
  // A sandbox may forbid a job within its own. The child then still leaves when its pipe closes.
  AssignProcessToJobObject(handle_of(lifeline_), child.hProcess);
  ResumeThread(child.hThread);
}

Process::~Process() { finish(std::chrono::steady_clock::now()); }

bool Process::is_ours() const { return true; }  // NOLINT(*-convert-member-functions-to-static)

bool Process::send(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const auto part = static_cast<DWORD>(std::min<std::size_t>(bytes.size(), kPipeBytes));
    const std::ptrdiff_t put = transfer(input_, deadline, [&](HANDLE pipe, OVERLAPPED* request) {
      return WriteFile(pipe, bytes.data(), part, nullptr, request);
    });
    if (put < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(put));
  }
  return true;
}

void Process::close_input() { input_ = Descriptor(); }

bool Process::receive(std::string& bytes, std::size_t size, Deadline deadline) {
  std::array<char, 16384> chunk;
  while (bytes.size() < size) {
    const auto part = static_cast<DWORD>(std::min(chunk.size(), size - bytes.size()));
    const std::ptrdiff_t got = transfer(output_, deadline, [&](HANDLE pipe, OVERLAPPED* request) {
      return ReadFile(pipe, chunk.data(), part, nullptr, request);
    });
    if (got < 0) return false;
    bytes.append(chunk.data(), static_cast<std::size_t>(got));
  }
  return true;
}

std::string Process::finish(Deadline deadline) {
  const Descriptor process = std::move(process_);
  if (!process) return {};
  if (WaitForSingleObject(handle_of(process), milliseconds_until(deadline)) != WAIT_OBJECT_0) {
    constexpr DWORD kLongestEnd = 10'000;  // Until then it holds its files.
    TerminateJobObject(handle_of(lifeline_), 1);
    TerminateProcess(handle_of(process), 1);
    WaitForSingleObject(handle_of(process), kLongestEnd);
    return "timed out";
  }
  DWORD status = 0;
  GetExitCodeProcess(handle_of(process), &status);
  return describe_end(status);
}

Workspace::Workspace() {
  remove_abandoned(to_path(folder_.path()).parent_path());
  lock_ = windows::open_file(folder_ / kWorkspaceMark, GENERIC_WRITE, CREATE_NEW);
}

}  // namespace plait
