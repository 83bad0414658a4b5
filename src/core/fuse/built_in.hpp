// Plait's own kernels as pieces. Each has views and then values, of which the first is its plan.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>

#include "core/fuse/fusible.hpp"

namespace plait::compiler {
class Module;
struct KernelSource;
}  // namespace plait::compiler

namespace plait::detail {

/// An entry point of Plait's own Slang, which is compiled on first use. Thread-safe.
class BuiltInSource {
 public:
  using Constants = std::map<std::string, std::uint32_t>;

  BuiltInSource(std::filesystem::path file, std::string macro, std::string entry,
                hal::Target target)
      : file_(std::move(file)),
        macro_(std::move(macro)),
        entry_(std::move(entry)),
        target_(std::move(target)) {}

  /// These two may run Slang, and throw what that does.
  compiler::KernelSource source(const Constants& constants = {}) const;
  /// For a kernel that works on one element, at which each of its buffers begins. Sets the code and
  /// the values of a piece that has its buffers. The command has the parameters at `offsets`.
  void finish_element(Piece& piece, const Constants& constants,
                      std::span<const std::uint32_t> offsets) const;

 private:
  std::filesystem::path file_;
  std::string macro_, entry_;
  hal::Target target_;
  mutable std::recursive_mutex mutex_;
  mutable std::shared_ptr<const compiler::Module> module_;
  mutable std::map<Constants, std::shared_ptr<const compiler::KeyedBody>> elements_;
};

/// Sets the coverage of each buffer, in the order of the parameters.
using Cover = void (*)(const CpuCall& arguments, std::span<Coverage> buffers);
/// For a general kernel on a GPU. Its pieces are hosts, made for their plans. `cover` may be null.
std::shared_ptr<const Fusible> make_fusible_host(std::unique_ptr<const BuiltInSource> source,
                                                 const hal::Artifact& general, Cover cover);

using Slice = Slicing (*)(const CpuCall& arguments);
/// For a C++ kernel on the CPU. Its pieces have no code, and can run tile by tile.
std::shared_ptr<const Fusible> make_fusible_pass(std::shared_ptr<const hal::Artifact> pass,
                                                 Slice slice);

}  // namespace plait::detail
