// What a target implements to turn a lowered kernel into an artifact. Targets run in the calling
// process, on any thread. Only Slang itself and NVRTC run in a child.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "compiler/module.hpp"
#include "shader/lower.hpp"

namespace plait::compiler {

struct Job {
  shader::Form& form;  ///< The target may run more passes on it.
  const hal::Target& target;
  Variant variant;
  /// Keeps an intermediate file if PLAIT_DUMP_DIR is set.
  std::function<void(std::string_view suffix, std::string_view bytes)> dump;
};

struct Generator {
  /// Text that changes whenever the output would, for reasons outside Plait and Slang: a compiler's
  /// file and time, what "native" means here. It runs on a warm cache too, so it starts no process.
  /// May be null.
  std::string (*identity)(const hal::Target& target) = nullptr;
  /// May be null, for the defaults.
  shader::Profile (*profile)(const hal::Target& target) = nullptr;
  /// Sets `code` and `entry`; the rest is filled in, the signature from the form's. It may raise
  /// the alignments there, alike for every variant. Throws unsupported, naming what it cannot do.
  void (*generate)(const Job& job, hal::Artifact& artifact) = nullptr;
  bool heeds_in_place = false;  ///< Otherwise one artifact serves both variants.
};

/// Throws backend_not_compiled if this build lacks the format.
Generator generator_for(hal::Format format);

inline shader::Profile profile_for(const hal::Target& target) {
  const Generator generator = generator_for(target.format);
  return generator.profile != nullptr ? generator.profile(target) : shader::Profile{};
}

}  // namespace plait::compiler
