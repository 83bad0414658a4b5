#include "shader/type.hpp"

#include <deque>
#include <map>
#include <tuple>

#include "base/error.hpp"

namespace plait::shader {

DType Type::dtype() const {
  if (kind == Kind::boolean) return DType::boolean;
  if (is_bfloat16()) return DType::bf16;
  if (is_floating() && words.empty()) {
    return bits == 16 ? DType::f16 : bits == 32 ? DType::f32 : DType::f64;
  }
  if (!is_integer()) return DType::opaque;
  if (bits == 8) return is_signed ? DType::i8 : DType::u8;
  if (bits == 16) return is_signed ? DType::i16 : DType::u16;
  if (bits == 32) return is_signed ? DType::i32 : DType::u32;
  return is_signed ? DType::i64 : DType::u64;
}

std::string to_text(const Type& type) {
  switch (type.kind) {
    case Type::Kind::vector:
    case Type::Kind::matrix:
      return text("{}x{}", to_text(*type.element), type.count);
    case Type::Kind::array:
      return text("{}[{}]", to_text(*type.element), type.count);
    case Type::Kind::structure:
      return "struct";
    case Type::Kind::pointer:
      return to_text(*type.element) + "*";
    case Type::Kind::address:
      return "address";
    case Type::Kind::opaque:
      return std::string(spv::OpToString(type.op)).substr(std::string_view("OpType").size());
    default:
      if (type.is_floating() && type.bits == 8) return "f8";
      return std::string(to_string(type.dtype()));
  }
}

struct Types::Pool {
  using Key = std::tuple<Type::Kind, Word, bool, const Type*, Word, Word, StorageClass, Op, Words>;

  std::deque<Type> all;
  std::map<Key, const Type*> interned;
};

Types::Types()
    : pool_(std::make_shared<Pool>()),
      boolean(intern({})),
      u32(integer(32)),
      i32(integer(32, true)),
      u64(integer(64)),
      f32(floating(32)),
      address(intern({.kind = Type::Kind::address, .bits = 64})) {}

const Type* Types::intern(Type type) {
  const Type*& known =
      pool_->interned[{type.kind, type.bits, type.is_signed, type.element, type.count, type.stride,
                       type.storage, type.op, type.words}];
  if (known == nullptr) known = add_distinct(std::move(type));
  return known;
}

Type* Types::add_distinct(Type type) { return &pool_->all.emplace_back(std::move(type)); }

const Type* Types::integer(Word bits, bool is_signed) {
  return intern({.kind = Type::Kind::integer, .bits = bits, .is_signed = is_signed});
}

const Type* Types::floating(Word bits) {
  return intern({.kind = Type::Kind::floating, .bits = bits});
}

const Type* Types::of(DType dtype) {
  const Word bits = word(8 * size_of(dtype));
  switch (dtype) {
    case DType::boolean:
      return boolean;
    case DType::bf16:
      return intern({.kind = Type::Kind::floating,
                     .bits = bits,
                     .words = {word(spv::FPEncoding::BFloat16KHR)}});
    case DType::f16:
    case DType::f32:
    case DType::f64:
      return floating(bits);
    default:
      return integer(bits, dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32 ||
                               dtype == DType::i64);
  }
}

const Type* Types::vector(const Type* scalar, Word lanes) {
  return lanes == 1 ? scalar
                    : intern({.kind = Type::Kind::vector, .element = scalar, .count = lanes});
}

const Type* Types::array(const Type* element, Word count) {
  return intern({.kind = Type::Kind::array, .element = element, .count = count});
}

const Type* Types::pointer(const Type* pointee, StorageClass storage) {
  return intern({.kind = Type::Kind::pointer, .element = pointee, .storage = storage});
}

}  // namespace plait::shader
