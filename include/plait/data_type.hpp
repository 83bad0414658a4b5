// The layouts of structs and arrays, by which the host's data is compared with what a kernel takes.
//
// Fields are paired by name, at any depth, and the names of structs do not count. A pair must have
// the same numbers in the same shape, and in a buffer also the same offset. Copies,
// Program::rebind, Program::set, as<T>() and the stages of a pipeline compare them as a dispatch
// does.
//
// - A name that NumPy made up, such as `f0`, or that is no ASCII identifier, pairs with the next
//   field that is left.
// - A field that the kernel lacks is allowed only where it fills padding, and all else is in place.
// - A vector or a matrix also takes a flat array or a struct of its numbers, such as `{x, y, z}`
//   for a float3.
// - Of a handle, an enumeration, a union or an undeclared struct, only the size and the offset are
//   compared.
// - The fields of a base struct count as those of the derived one.
// - If an element or a value is a bare array of integers, its sign does not count, and one of bytes
//   is raw data.
// - A record that only wraps an array of integers stands for a struct of several integers of that
//   width.
//
// A tensor of vectors, matrices or structs also takes a view of their numbers with one more axis,
// which is dense and holds one element.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <plait/api.hpp>
#include <plait/dtype.hpp>

namespace plait {

namespace detail {
struct DataTypeState;
}
struct Field;

/// A number, an array, a struct, or bytes of which nothing is known. Equal types are one object,
/// which lasts as long as the process, so this handle is copied and compared like a pointer. It is
/// empty when default-constructed, and using an empty one throws.
class PLAIT_API DataType {
 public:
  DataType() = default;

  static DataType number(DType dtype);  ///< DType::opaque gives one byte.
  static DataType bytes(std::size_t size);
  /// A vector is an array of numbers, and a matrix an array of its rows, or with `column_major` of
  /// its columns. `stride` is in bytes, and 0 stands for the element's size.
  static DataType array(DataType element, std::size_t count, std::size_t stride = 0);
  /// Throws invalid_argument for fields that overlap, share a name or reach past `size`. A field
  /// without a name is compared with the next one that is left, in the order of their offsets.
  static DataType structure(std::string name, std::size_t size, std::vector<Field> fields);

  std::size_t size() const;    ///< In bytes.
  DType dtype() const;         ///< Of a number, or of an array of them at any depth; else opaque.
  DataType element() const;    ///< Of an array; else empty.
  std::size_t count() const;   ///< Of an array's elements; else 0.
  std::size_t stride() const;  ///< Between an array's elements, in bytes; else 0.
  std::string_view name() const;          ///< Of a struct. It is shown, and never compared.
  std::span<const Field> fields() const;  ///< Of a struct, in the order of their offsets.

  explicit operator bool() const { return state_ != nullptr; }
  friend bool operator==(DataType, DataType) = default;

 private:
  friend struct detail::DataTypeState;
  const detail::DataTypeState* state_ = nullptr;
};

struct Field {
  std::string name;
  DataType type;
  std::size_t offset = 0;  ///< In bytes, from the start of its struct.

  friend bool operator==(const Field&, const Field&) = default;
};

/// "f32[3]", or "Body {place: f32[3] at 0, charge: i32 at 12; 16 bytes}".
PLAIT_API std::string to_string(DataType type);

/// Why memory of the type `given` cannot be used as `wanted`, such as "field 'n' is at byte 0, not
/// 4". It is empty if it can, or if either handle is empty. The text lasts as long as the process.
PLAIT_API std::string_view layout_difference(DataType given, DataType wanted);

/// Copies elements from one layout to another, each field to the one of its name. The two must not
/// overlap. Throws invalid_argument, naming the field, if one is missing, left over or of another
/// type.
PLAIT_API void copy_fields(DataType from_type, std::span<const std::byte> from, DataType to_type,
                           std::span<std::byte> to);

namespace detail {

template <class T>
concept DeclaresFields = requires { plait_declared_type(std::type_identity<T>()); };

template <class T>
struct ArrayParts {};
template <class T, std::size_t N>
struct ArrayParts<T[N]> {
  using Element = std::remove_cv_t<T>;
  static constexpr std::size_t kCount = N;
};
template <class T, std::size_t N>
  requires(N != 0)
struct ArrayParts<std::array<T, N>> : ArrayParts<T[N]> {};

template <class T>
concept IsArray = requires { ArrayParts<T>::kCount; };

/// Whether T has parts that can be compared. A lone number goes by its DType.
template <class T>
inline constexpr bool kHasParts = DeclaresFields<T> || IsArray<T>;

}  // namespace detail

/// A struct is known by its PLAIT_FIELDS, and without them is so many bytes.
template <class T>
DataType data_type_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (detail::DeclaresFields<U>) {
    return plait_declared_type(std::type_identity<U>());
  } else if constexpr (detail::IsArray<U>) {
    using Parts = detail::ArrayParts<U>;
    return DataType::array(data_type_of<typename Parts::Element>(), Parts::kCount);
  } else if constexpr (dtype_of<U>() != DType::opaque) {
    return DataType::number(dtype_of<U>());
  } else {
    return DataType::bytes(sizeof(U));
  }
}

namespace detail {

/// Worked out once.
template <class T>
const DataType& parts_of() {
  static const DataType type = data_type_of<T>();
  return type;
}

template <class T, class Member, class Owner>
Field field_of(const char* name, Member Owner::* member) {
  // offsetof is not defined for a struct that adds members to those of a base.
  static union Storage {
    Storage() : none() {}
    char none;
    T object;
  } storage;
  const auto* at = reinterpret_cast<const char*>(&(storage.object.*member));
  return {name, data_type_of<Member>(), static_cast<std::size_t>(at - &storage.none)};
}

}  // namespace detail
}  // namespace plait

/// Declares the fields of a struct, so that its buffers and values are compared with a kernel's
/// parameters: `PLAIT_FIELDS(Body, place, charge);`. Write it straight after the struct, in the
/// same namespace. It takes up to 80 fields, in any order.
#define PLAIT_FIELDS(Type, ...)                                                               \
  [[maybe_unused]] inline ::plait::DataType plait_declared_type(std::type_identity<Type>) {   \
    return ::plait::DataType::structure(#Type, sizeof(Type),                                  \
                                        {PLAIT_RESCAN(PLAIT_EACH_FIELD(Type, __VA_ARGS__))}); \
  }                                                                                           \
  static_assert(std::is_trivially_copyable_v<Type>,                                           \
                "a device holds only trivially copyable "                                     \
                "types")

// A macro cannot call itself, so each field leaves a call for the next scan to expand.
#define PLAIT_EACH_FIELD(Type, name, ...)              \
  ::plait::detail::field_of<Type>(#name, &Type::name), \
      __VA_OPT__(PLAIT_NEXT_FIELD PLAIT_PARENTHESES(Type, __VA_ARGS__))
#define PLAIT_NEXT_FIELD() PLAIT_EACH_FIELD
#define PLAIT_PARENTHESES ()
#define PLAIT_RESCAN(...) PLAIT_SCAN21(PLAIT_SCAN21(PLAIT_SCAN21(PLAIT_SCAN21(__VA_ARGS__))))
#define PLAIT_SCAN21(...) PLAIT_SCAN5(PLAIT_SCAN5(PLAIT_SCAN5(PLAIT_SCAN5(__VA_ARGS__))))
#define PLAIT_SCAN5(...) PLAIT_SCAN(PLAIT_SCAN(PLAIT_SCAN(PLAIT_SCAN(__VA_ARGS__))))
#define PLAIT_SCAN(...) __VA_ARGS__
