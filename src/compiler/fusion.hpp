// What the core asks of the compiler to fuse kernels.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "base/hash.hpp"
#include "compiler/module.hpp"
#include "shader/fuse/fuse.hpp"
#include "shader/fuse/own_indices.hpp"
#include "shader/fuse/specialise.hpp"
#include "shader/known_dispatch.hpp"

namespace plait::compiler {

struct KeyedBody {
  shader::Body body;
  Digest key;  ///< Stands for all that it was made from.
};

/// The bodies that were made of one kernel, by what was known. Thread-safe.
template <class Known>
class BodyCache {
 public:
  template <class Make>
  std::shared_ptr<const KeyedBody> find(const Known& known, const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (bodies_.size() == kMostKept) bodies_.clear();
    std::shared_ptr<const KeyedBody>& body = bodies_[known];
    if (!body) body = make();
    return body;
  }

 private:
  static constexpr std::size_t kMostKept = 64;

  mutable std::mutex mutex_;
  mutable std::map<Known, std::shared_ptr<const KeyedBody>> bodies_;
};

/// For a dispatch whose threads each have one element of KnownDispatch::own_buffers.
std::shared_ptr<const KeyedBody> make_body(const KernelSource& source,
                                           const shader::KnownDispatch& known);

/// For one plan of a built-in kernel. Throws unsupported if it cannot be part of a fused kernel.
std::shared_ptr<const KeyedBody> special_body(const KernelSource& source,
                                              const shader::KnownArguments& known);

/// One kernel's code, from which bodies are made. Thread-safe.
class Ingredient {
 public:
  explicit Ingredient(KernelSource source);

  /// Why it cannot be fused, or null.
  const char* objection() const { return objection_; }
  const std::map<shader::Word, shader::OwnIndex>& own_indices() const { return own_indices_; }
  /// Where it reads 32-bit integers of the parameters that are values.
  const std::set<shader::KnownDispatch::Place>& integers() const { return integers_; }
  /// As make_body, and remembered.
  std::shared_ptr<const KeyedBody> body(const shader::KnownDispatch& known) const;

 private:
  KernelSource source_;
  const char* objection_ = nullptr;
  std::map<shader::Word, shader::OwnIndex> own_indices_;
  std::set<shader::KnownDispatch::Place> integers_;
  BodyCache<shader::KnownDispatch> bodies_;
};

/// See shader::copy_body and shader::fill_body.
std::shared_ptr<const KeyedBody> transfer_body(bool fills, DType scalar, std::uint32_t bytes);

/// Stands for the code of `recipe`, whose bodies have these keys.
Digest key_of(const shader::Recipe& recipe, std::span<const Digest> bodies);
/// Cached on disk. Throws as Module::compile does.
std::shared_ptr<const hal::Artifact> compile_fused(const shader::Recipe& recipe, Digest key,
                                                   const std::string& name,
                                                   const hal::Target& target);

}  // namespace plait::compiler
