// The memory of a page, and what it lacks of a system.
#include "os/system.hpp"

#include <cstdlib>
#include <cstring>

#include <plait/memory.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/library.hpp"
#include "os/pages.hpp"
#include "os/rocm.hpp"

namespace plait {

// WebAssembly's own pages are no unit of allocation.
std::size_t page_size() { return 4096; }

// A browser does not tell. This is what Emscripten's memory may grow to, and two such sizes can
// still be added in 32 bits.
std::size_t physical_memory() { return (std::size_t{1} << 31) - page_size(); }

std::size_t usable_memory() { return physical_memory(); }

std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  if (bytes > physical_memory()) return nullptr;
  void* start = std::aligned_alloc(page_size(), round_up(bytes, page_size()));
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(std::memset(start, 0, bytes)), &std::free};
}

bool is_main_thread() { return true; }

std::string instruction_report() { return {}; }

std::vector<Capabilities> metal_gpus() { return {}; }

std::vector<std::string> rocm_library_paths(std::string_view /*name*/) { return {}; }

SharedLibrary::SharedLibrary(const std::string& what, const std::vector<std::string>& /*names*/) {
  fail(Errc::backend_unavailable, "a page cannot load {}", what);
}

void* SharedLibrary::require(const char* /*symbol*/) const { return handle_; }

}  // namespace plait
