// A user's source, loaded into Slang.
#pragma once

#include <slang.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "compiler/protocol.hpp"
#include "compiler/worker/listing.hpp"

namespace plait::compiler {

/// Owns one reference to a Slang object.
template <class T>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() {
    if (object_ != nullptr) object_->release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T** put() { return &object_; }  ///< For an output parameter, while it is empty.

 private:
  T* object_ = nullptr;
};

std::string text_of(const Owned<slang::IBlob>& blob);

/// Throws `code` with Slang's errors, unless the call succeeded.
void check(bool succeeded, const Owned<slang::IBlob>& diagnostics,
           Errc code = Errc::compile_failed);

/// Slang would read a file named like GLSL as GLSL, so it is told another name for the root.
std::string path_for_slang(const std::string& path);

/// Compiles a linked entry point.
std::vector<std::uint32_t> spirv_of(slang::IComponentType& program);

/// What a source is loaded with only if it has the need.
struct Extras {
  /// Vulkan's, without which Slang has no loadCoherent and storeCoherent.
  bool memory_model = false;
  /// Arithmetic stays in the listing as far as Slang allows. For a session that makes no code.
  bool as_written = false;
};

class Files;

class Session {
 public:
  struct EntryPoint {
    std::string name;  ///< With its namespaces.
    Stage stage;
    std::vector<slang::IModule*> imports;  ///< Of another session, each after those that it needs.
  };

  /// Throws compile_failed if the source has errors. With `only`, the other entry points of the
  /// root and of its `imports` are plain functions.
  explicit Session(const Order& order, const Extras& extras = {}, const EntryPoint* only = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  slang::IModule& root() const { return *root_; }
  std::vector<slang::IModule*> modules() const;  ///< The user's own.
  std::vector<Listing> listings() const;         ///< Of those.
  /// Sets `files` and `absent`.
  void list_files(Survey& survey) const;

  /// `entry`, with the root and the module `constants`.
  Owned<slang::IComponentType> link(slang::IComponentType* entry, const std::string& constants,
                                    bool with_replacements);

 private:
  void load_for(const EntryPoint& entry, const std::string& name, const SourceFile& root);

  std::unique_ptr<Files> files_;
  Owned<slang::ISession> session_;
  Owned<slang::ICompileRequest> request_;  ///< Owns the root if it has only one entry point.
  slang::IModule* root_ = nullptr;
  slang::IModule* replacements_ = nullptr;
  int linked_ = 0;
};

}  // namespace plait::compiler
