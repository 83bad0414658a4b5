#include "os/files.hpp"

#include "os/windows/api.hpp"
// These need <windows.h> before them.
#include <aclapi.h>
#include <sddl.h>

#include <algorithm>
#include <memory>
#include <random>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/native_files.hpp"
#include "os/paths.hpp"
#include "os/system.hpp"

namespace plait {
namespace native {
namespace {

using windows::handle_of;
using windows::system_path;

using LocalMemory = std::unique_ptr<void, decltype(&LocalFree)>;

int cause_unless(BOOL succeeded) { return succeeded != 0 ? 0 : static_cast<int>(GetLastError()); }

DWORD part_of(std::size_t bytes) { return static_cast<DWORD>(std::min(bytes, kMostBytesPerCall)); }

std::chrono::nanoseconds since_1970(FILETIME time) {
  constexpr std::uint64_t kTicksTo1970 = 116'444'736'000'000'000;
  const std::uint64_t ticks = std::uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
  return std::chrono::nanoseconds((ticks - kTicksTo1970) * 100);
}

// A user or a group, as "S-1-5-18".
std::wstring name_of(PSID who) {
  wchar_t* name = nullptr;
  if (ConvertSidToStringSidW(who, &name) == 0) return {};
  const LocalMemory owner(name, LocalFree);
  return name;
}

const std::wstring& this_user() {
  static const auto* const name = [] {
    struct {
      TOKEN_USER token;
      BYTE room[SECURITY_MAX_SID_SIZE];
    } user = {};
    HANDLE token = nullptr;
    OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token);
    const Descriptor owner = windows::own(token);
    DWORD size = 0;
    const bool known = GetTokenInformation(token, TokenUser, &user, sizeof user, &size) != 0;
    return new std::wstring(known ? name_of(user.token.User.Sid) : L"");
  }();
  return *name;
}

bool is_trusted(PSID who) {
  constexpr std::wstring_view kSystem = L"S-1-5-18", kAdministrators = L"S-1-5-32-544";
  constexpr std::wstring_view kOwner = L"S-1-3-4";
  const std::wstring name = name_of(who);
  return !name.empty() &&
         (name == this_user() || name == kSystem || name == kAdministrators || name == kOwner);
}

}  // namespace

std::string describe(int cause) { return windows::error_text(static_cast<DWORD>(cause)); }

std::optional<FileStatus> status_of(const std::string& path) {
  const Descriptor file = windows::open_file(path, 0);
  BY_HANDLE_FILE_INFORMATION status = {};
  if (!file || GetFileInformationByHandle(handle_of(file), &status) == 0) return std::nullopt;
  return FileStatus{std::uint64_t{status.nFileSizeHigh} << 32 | status.nFileSizeLow,
                    since_1970(status.ftLastWriteTime), since_1970(status.ftLastAccessTime)};
}

int open_to_read(const std::string& path, Descriptor& file, std::size_t& size) {
  file = windows::open_file(path, GENERIC_READ);
  if (!file) return cause_unless(FALSE);
  LARGE_INTEGER bytes = {};
  if (GetFileType(handle_of(file)) == FILE_TYPE_DISK) GetFileSizeEx(handle_of(file), &bytes);
  size = static_cast<std::size_t>(bytes.QuadPart);
  return 0;
}

int read_some(const Descriptor& file, std::span<char> to, std::size_t& got) {
  DWORD count = 0;
  const int cause =
      cause_unless(ReadFile(handle_of(file), to.data(), part_of(to.size()), &count, nullptr));
  got = count;
  return cause == ERROR_BROKEN_PIPE ? 0 : cause;
}

int create_file(const std::string& path, std::string_view bytes) {
  Descriptor file = windows::open_file(path, GENERIC_WRITE, CREATE_NEW);
  if (!file) return cause_unless(FALSE);
  int cause = 0;
  for (DWORD put = 0; cause == 0 && !bytes.empty(); bytes.remove_prefix(put)) {
    cause = cause_unless(
        WriteFile(handle_of(file), bytes.data(), part_of(bytes.size()), &put, nullptr));
  }
  file = Descriptor();
  if (cause != 0) DeleteFileW(system_path(path).c_str());
  return cause;
}

// A file cannot be replaced while it is open, and another process or a virus scanner often has it
// so for a moment.
int replace_file(const std::string& from, const std::string& to) {
  constexpr DWORD kLongestPause = 256;
  const std::wstring source = system_path(from), target = system_path(to);
  for (DWORD pause = 1;; pause *= 2) {
    const int cause =
        cause_unless(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING));
    const bool is_busy = cause == ERROR_ACCESS_DENIED || cause == ERROR_SHARING_VIOLATION;
    if (!is_busy || pause > kLongestPause) return cause;
    Sleep(pause);
  }
}

bool means_exists(int cause) { return cause == ERROR_FILE_EXISTS; }

std::uint32_t process_id() { return GetCurrentProcessId(); }

std::string usual_cache_root() {
  const std::string local = environment_variable("LOCALAPPDATA");
  return local.empty() ? local : local + "/plait";
}

bool make_private_folder(const std::string& path) {
  // All rights for this user, the system and administrators, and none that are inherited.
  const std::wstring rights =
      L"D:P(A;OICI;FA;;;" + this_user() + L")(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)";
  SECURITY_ATTRIBUTES attributes = {sizeof attributes};
  if (ConvertStringSecurityDescriptorToSecurityDescriptorW(
          rights.c_str(), SDDL_REVISION_1, &attributes.lpSecurityDescriptor, nullptr) == 0) {
    return false;
  }
  const std::wstring name = system_path(path);
  const int cause = cause_unless(CreateDirectoryW(name.c_str(), &attributes));
  LocalFree(attributes.lpSecurityDescriptor);
  SetLastError(static_cast<DWORD>(cause));
  return cause == 0;
}

bool others_can(Change change, const std::string& folder) {
  PSID owner = nullptr;
  ACL* list = nullptr;
  void* memory = nullptr;
  if (GetNamedSecurityInfoW(system_path(folder).c_str(), SE_FILE_OBJECT,
                            OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr,
                            &list, nullptr, &memory) != ERROR_SUCCESS) {
    return true;
  }
  const LocalMemory held(memory, LocalFree);
  if (list == nullptr || !is_trusted(owner)) return true;  // No list means no limits.
  ACCESS_MASK forbidden = GENERIC_ALL | FILE_DELETE_CHILD | DELETE | WRITE_DAC | WRITE_OWNER;
  if (change == Change::add_entries) forbidden |= GENERIC_WRITE | FILE_ADD_FILE;
  for (DWORD index = 0; index < list->AceCount; ++index) {
    void* found = nullptr;
    if (GetAce(list, index, &found) == 0) return true;
    auto& entry = *static_cast<ACCESS_ALLOWED_ACE*>(found);
    if (entry.Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
        (entry.Header.AceFlags & INHERIT_ONLY_ACE) == 0 && (entry.Mask & forbidden) != 0 &&
        !is_trusted(&entry.SidStart)) {
      return true;
    }
  }
  return false;
}

}  // namespace native

TemporaryFolder::TemporaryFolder() {
  const std::string parent =
      to_text(windows::filled([](wchar_t* to, DWORD room) { return GetTempPathW(room, to); }));
  std::random_device random;
  do {
    path_ = text("{}plait-{:08x}", parent, random());
    if (native::make_private_folder(path_)) return;
  } while (GetLastError() == ERROR_ALREADY_EXISTS);
  fail(Errc::io, "cannot make a temporary folder in {}: {}; set TMP", parent,
       windows::error_text());
}

Descriptor::~Descriptor() {
  if (number_ < 0) return;
  const DWORD error = GetLastError();
  CloseHandle(windows::handle_of(*this));
  SetLastError(error);
}

}  // namespace plait
