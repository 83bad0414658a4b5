// The argument block and the buffers, which are read and written by byte offset, as words.
#pragma once

#include "compiler/wgsl/atomics.hpp"

namespace plait::compiler::wgsl_text {

class Buffers {
 public:
  /// Declares the block, and each buffer in the form that its accesses need.
  explicit Buffers(Code& code);

  /// Prints an argument, or an instruction that gives or takes an address. Returns false for
  /// others.
  bool print(Id id);

 private:
  struct Buffer {
    std::string name;
    Cell cell = {};
    bool quads = true;  ///< Every access is of an aligned 16 bytes, which loads much faster.
  };

  void note(const Instruction& access, Word parameter);
  void declare(Word parameter, const Buffer& buffer);
  std::string place_in_block(Word parameter) const;
  void print_argument(Id id);
  void load(Id id, Word parameter);
  void store(const Instruction& access, Word parameter);
  void access(Id id, Word parameter);

  Code& code_;
  const Form& form_;
  std::map<Word, Buffer> buffers_;  // By parameter.
};

}  // namespace plait::compiler::wgsl_text
