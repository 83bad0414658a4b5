// The types of the form. Equal types are one object, so they are compared by their addresses. The
// exceptions are structs and device pointers as SPIR-V declares them, which may be recursive.
#pragma once

#define SPV_ENABLE_UTILITY_CODE
#include <cstdint>
#include <memory>
#include <spirv/unified1/spirv.hpp11>
#include <string>
#include <vector>

#include <plait/dtype.hpp>

namespace plait::shader {

using Word = std::uint32_t;
using Words = std::vector<Word>;
using Id = Word;  ///< Zero is no value.
using Ids = std::vector<Id>;
using spv::Op;
using spv::StorageClass;

template <class Enum>
constexpr Word word(Enum value) {
  return static_cast<Word>(value);
}

struct Type {
  enum class Kind : std::uint8_t {
    boolean,
    integer,
    floating,
    vector,
    matrix,  ///< `count` vectors, which SPIR-V calls columns and Slang rows.
    array,   ///< `count` is zero for one that its buffer sizes.
    structure,
    pointer,  ///< To a variable or a part of one. Before lowering, to device memory too.
    address,  ///< Of a byte of device memory. It has no element type, and 64 bits in memory.
    opaque,   ///< Whatever `op` declares: an image, a sampler, a cooperative matrix and so on.
  };
  struct Member {
    const Type* type = nullptr;
    Word offset = 0;
    Word matrix_stride = 0;   ///< Of a matrix, or of those in an array.
    bool transposed = false;  ///< That stride separates a vector's lanes, not the vectors.
    bool coherent = false;
  };

  Kind kind = Kind::boolean;
  Word bits = 0;  ///< Of an integer or a float.
  bool is_signed = false;
  /// The `element` of a pointer is what it points to. That of an opaque type is its first operand,
  /// if that is a type.
  const Type* element = nullptr;
  Word count = 0;
  Word stride = 0;  ///< Of an array or a pointer in device memory.
  StorageClass storage = StorageClass::Function;
  Op op = Op::OpNop;
  /// An opaque type's other operands, constants as their values. A float's encoding, if it has one.
  Words words = {};
  std::vector<Member> members = {};

  bool is_integer() const { return kind == Kind::integer; }
  bool is_floating() const { return kind == Kind::floating; }
  bool is_bfloat16() const { return is_floating() && bits == 16 && !words.empty(); }
  bool is_scalar() const { return kind <= Kind::floating; }
  bool is_composite() const { return kind >= Kind::vector && kind <= Kind::structure; }
  /// The number of a composite's parts, and the type of one.
  Word parts() const { return kind == Kind::structure ? word(members.size()) : count; }
  const Type* part(Word index) const {
    return kind == Kind::structure ? members.at(index).type : element;
  }
  const Type* scalar() const { return kind == Kind::vector ? element : this; }
  Word lanes() const { return kind == Kind::vector ? count : 1; }
  /// Of a number, an address or a vector in device memory.
  Word bytes() const { return kind == Kind::vector ? count * element->bytes() : bits / 8; }
  DType dtype() const;  ///< Opaque unless it is a scalar that the host has.
};

std::string to_text(const Type& type);

/// Copies of a form share their types. One thread at a time may use them.
class Types {
 public:
  Types();

  const Type* intern(Type type);
  Type* add_distinct(Type type);

  const Type* integer(Word bits, bool is_signed = false);
  const Type* floating(Word bits);
  const Type* of(DType dtype);
  const Type* vector(const Type* scalar, Word lanes);  ///< The scalar itself for one lane.
  const Type* array(const Type* element, Word count);
  const Type* pointer(const Type* pointee, StorageClass storage);

 private:
  struct Pool;
  std::shared_ptr<Pool> pool_;

 public:
  const Type *boolean, *u32, *i32, *u64, *f32, *address;
};

}  // namespace plait::shader
