#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>

#include "core/fuse/fusible.hpp"

namespace plait::compiler {
class Module;
}

namespace plait::detail {

/// A kernel of Plait's own Slang that works on one element, at which each of its buffers begins.
/// Thread-safe.
class ElementKernel {
 public:
  ElementKernel(std::filesystem::path file, std::string macro, std::string entry,
                hal::Target target)
      : file_(std::move(file)),
        macro_(std::move(macro)),
        entry_(std::move(entry)),
        target_(std::move(target)) {}

  /// Sets the code and the values of a piece that has its buffers. The command has the kernel's
  /// parameters at `offsets`. It may run Slang, and throw what that does.
  void finish(Piece& piece, const std::map<std::string, std::uint32_t>& constants,
              std::span<const std::uint32_t> offsets) const;

 private:
  std::filesystem::path file_;
  std::string macro_, entry_;
  hal::Target target_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const compiler::Module> module_;
  mutable std::map<std::map<std::string, std::uint32_t>, std::shared_ptr<const compiler::KeyedBody>>
      bodies_;
};

}  // namespace plait::detail
