// A WGSL variable that is an array of 32-bit words, and the functions that read and write values in
// it by byte offset, in the host's C layout.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/wgsl/shader.hpp"

namespace plait::compiler {

class Words {
 public:
  /// `prefix` goes before the name in the declaration. `count` is zero for a binding.
  Words(std::string prefix, std::string name, std::size_t count)
      : prefix_(std::move(prefix)), name_(std::move(name)), count_(count) {}

  /// Makes it an array of vec4<u32>, which loads much faster. Nothing but such a vector at a
  /// multiple of 16 bytes may then be asked for.
  void load_only_quads() { quads_ = true; }
  /// From now on, an offset of 2^31 or more reads zero and writes nothing.
  void skip_outside() { skips_outside_ = true; }

  // Each of these returns the name of a function whose first parameter is the byte offset.
  std::string loader(const wgsl::Type& type);
  std::string storer(const wgsl::Type& type);
  /// `operation` is a WGSL built-in such as "atomicAdd", and `dtype` has 32 bits. It works on
  /// floats too. Compare-and-exchange never fails spuriously, and returns only the old value.
  std::string atomic(std::string_view operation, DType dtype);

  /// The variable, and the functions that were asked for. A prefix that ends in `read>` gets none
  /// that writes.
  std::string source() const;

 private:
  std::string unless_outside(std::string_view type) const;
  std::string load_body(const wgsl::Type& type);
  std::string store_body(const wgsl::Type& type);
  std::string atomic_source(const std::string& operation, DType dtype, DType word) const;

  std::string prefix_, name_;
  std::size_t count_;
  std::map<std::string, std::string> loaders_, storers_;  // By the type's name.
  std::set<std::pair<std::string, DType>> atomics_;
  std::string functions_;
  bool stores_parts_ = false, quads_ = false, skips_outside_ = false;
};

}  // namespace plait::compiler
