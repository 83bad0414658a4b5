#include "os/pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include <plait/memory.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/system.hpp"

namespace plait {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::shared_ptr<std::byte> own_mapping(void* start, std::size_t bytes, std::size_t skip) {
  return {static_cast<std::byte*>(start) + skip, [=](std::byte*) { munmap(start, bytes); }};
}

}  // namespace

std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
}

std::size_t usable_memory() {
  std::size_t share = 0;
  const bool limited = static_cast<bool>(std::ifstream("/sys/fs/cgroup/memory.max") >> share);
  return limited ? std::min(share, physical_memory()) : physical_memory();
}

std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  const std::size_t total = saturating_add(bytes, slack);
  void* start = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  if (slack == 0) return own_mapping(start, total, 0);
#ifdef MADV_HUGEPAGE
  madvise(start, total, MADV_HUGEPAGE);
#endif
  return own_mapping(start, total, round_up(address_of(start), kHugePage) - address_of(start));
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  file_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file_) fail(Errc::io, "cannot open '{}': {}", path_, std::strerror(errno));
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(Errc::io, "'{}' is not a regular file", path_);
  }
  size_ = static_cast<std::size_t>(status.st_size);
}

void InputFile::read(std::size_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const std::size_t bytes = std::min(to.size(), kMostBytesPerCall);
    const ssize_t got = pread(file_.get(), to.data(), bytes, static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      fail(Errc::io, "cannot read '{}' at byte {}: {}", path_, offset,
           got == 0 ? "it has shrunk" : std::strerror(errno));
    }
    offset += static_cast<std::size_t>(got);
    to = to.subspan(static_cast<std::size_t>(got));
  }
}

std::shared_ptr<std::byte> InputFile::map(std::size_t offset, std::size_t bytes) const {
  const std::size_t skip = offset % page_size();
  void* start = mmap(nullptr, skip + bytes, PROT_READ, MAP_PRIVATE, file_.get(),
                     static_cast<off_t>(offset - skip));
  if (start == MAP_FAILED) fail(Errc::io, "cannot map '{}': {}", path_, std::strerror(errno));
  return own_mapping(start, skip + bytes, skip);
}

}  // namespace plait
