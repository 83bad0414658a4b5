// The intermediate files that PLAIT_DUMP_DIR keeps.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"

namespace plait::compiler {

/// Empty if none are kept.
inline std::string dump_folder() { return environment_variable("PLAIT_DUMP_DIR"); }

inline void dump(Digest key, std::string_view suffix, std::string_view bytes) {
  if (const std::string folder = dump_folder(); !folder.empty()) {
    write_file_atomically(text("{}/{:016x}.{}", folder, key.high, suffix), bytes);
  }
}

}  // namespace plait::compiler
