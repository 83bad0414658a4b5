// Emscripten's file system, which is linked only into a program that uses it.
#include "os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "os/pages.hpp"

namespace plait {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY)) {
  if (!file_) {
    fail(Errc::io, "cannot open '{}': {}; a page has the files that --preload-file gave it", path_,
         std::strerror(errno));
  }
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(Errc::io, "'{}' is not a regular file", path_);
  }
  size_ = static_cast<std::size_t>(status.st_size);
}

// The files are in memory, so a read is never cut short.
void InputFile::read(std::size_t offset, std::span<std::byte> to) const {
  const ssize_t got = pread(file_.get(), to.data(), to.size(), static_cast<off_t>(offset));
  if (std::cmp_equal(got, to.size())) return;
  fail(Errc::io, "cannot read '{}' at byte {}: {}", path_, offset,
       got >= 0 ? "it has shrunk" : std::strerror(errno));
}

std::shared_ptr<std::byte> InputFile::map(std::size_t offset, std::size_t bytes) const {
  std::shared_ptr<std::byte> copy = allocate_pages(bytes);
  if (!copy) fail(Errc::out_of_memory, "there is no memory for {} bytes of '{}'", bytes, path_);
  read(offset, {copy.get(), bytes});
  return copy;
}

std::string read_file(const std::string& path, SizeLimit /*limit*/) {
  const InputFile file(path);
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// Nothing else runs meanwhile.
void write_file_atomically(const std::string& path, std::string_view bytes) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR));
  if (file && std::cmp_equal(write(file.get(), bytes.data(), bytes.size()), bytes.size())) return;
  fail(Errc::io, "cannot write '{}': {}", path, std::strerror(errno));
}

}  // namespace plait
