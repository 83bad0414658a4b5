#include "os/library.hpp"

#include "base/error.hpp"

namespace plait {

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail(Errc::backend_unavailable, "{} lacks {}; it is too old", what_, symbol);
  }
  return address;
}

}  // namespace plait
