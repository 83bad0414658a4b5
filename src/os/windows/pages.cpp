#include "os/pages.hpp"

#include <algorithm>
#include <utility>

#include <plait/memory.hpp>

#include "base/error.hpp"
#include "os/system.hpp"
#include "os/windows/api.hpp"

namespace plait {
namespace {

const SYSTEM_INFO& system_info() {
  static const SYSTEM_INFO info = [] {
    SYSTEM_INFO told = {};
    GetSystemInfo(&told);
    return told;
  }();
  return info;
}

DWORD high_half(std::uint64_t offset) { return static_cast<DWORD>(offset >> 32); }

}  // namespace

std::size_t page_size() { return system_info().dwPageSize; }

std::size_t physical_memory() {
  MEMORYSTATUSEX status = {sizeof status};
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

// A container is a job.
std::size_t usable_memory() {
  std::size_t bytes = physical_memory();
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr);
  const DWORD limits = job.BasicLimitInformation.LimitFlags;
  if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) bytes = std::min(bytes, job.JobMemoryLimit);
  if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) {
    bytes = std::min(bytes, job.ProcessMemoryLimit);
  }
  return bytes;
}

// Large pages take a privilege that users do not have.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [](void* own) { VirtualFree(own, 0, MEM_RELEASE); }};
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  const DWORD kind = GetFileAttributesW(windows::system_path(path_).c_str());
  const bool is_folder = kind != INVALID_FILE_ATTRIBUTES && (kind & FILE_ATTRIBUTE_DIRECTORY) != 0;
  if (!is_folder) file_ = windows::open_file(path_, GENERIC_READ);
  if (!is_folder && !file_) fail(Errc::io, "cannot open '{}': {}", path_, windows::error_text());
  LARGE_INTEGER size = {};
  if (is_folder || GetFileType(windows::handle_of(file_)) != FILE_TYPE_DISK ||
      GetFileSizeEx(windows::handle_of(file_), &size) == 0) {
    fail(Errc::io, "'{}' is not a regular file", path_);
  }
  size_ = static_cast<std::size_t>(size.QuadPart);
}

void InputFile::read(std::size_t offset, std::span<std::byte> to) const {
  for (DWORD got = 0; !to.empty(); offset += got, to = to.subspan(got)) {
    OVERLAPPED place = {};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = high_half(offset);
    const auto bytes = static_cast<DWORD>(std::min(to.size(), kMostBytesPerCall));
    const bool failed = ReadFile(windows::handle_of(file_), to.data(), bytes, &got, &place) == 0 &&
                        GetLastError() != ERROR_HANDLE_EOF;
    if (failed || got == 0) {
      fail(Errc::io, "cannot read '{}' at byte {}: {}", path_, offset,
           failed ? windows::error_text() : "it has shrunk");
    }
  }
}

std::shared_ptr<std::byte> InputFile::map(std::size_t offset, std::size_t bytes) const {
  const std::size_t skip = offset % system_info().dwAllocationGranularity;
  const Descriptor section = windows::own(
      CreateFileMappingW(windows::handle_of(file_), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* start = nullptr;
  if (section) {
    start = MapViewOfFile(windows::handle_of(section), FILE_MAP_READ, high_half(offset - skip),
                          static_cast<DWORD>(offset - skip), skip + bytes);
  }
  if (start == nullptr) fail(Errc::io, "cannot map '{}': {}", path_, windows::error_text());
  return {static_cast<std::byte*>(start) + skip, [start](std::byte*) { UnmapViewOfFile(start); }};
}

}  // namespace plait
