// The intermediate files that PLAIT_DUMP_DIR keeps.
#pragma once

#include <cstdlib>
#include <string_view>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "os/files.hpp"

namespace plait::compiler {

/// Null if none are kept.
inline const char* dump_folder() {
  const char* folder = std::getenv("PLAIT_DUMP_DIR");
  return folder != nullptr && *folder != '\0' ? folder : nullptr;
}

inline void dump(Digest key, std::string_view suffix, std::string_view bytes) {
  if (const char* folder = dump_folder()) {
    write_file_atomically(text("{}/{:016x}.{}", folder, key.high, suffix), bytes);
  }
}

}  // namespace plait::compiler
