#include "compiler/cuda/layout.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

enum class Vectors { native, packed };

std::uint32_t vector_alignment(const Type& vector, Vectors vectors) {
  const bool half = vector.dtype == DType::f16;
  const bool narrow_float = half || vector.dtype == DType::bf16;
  if (narrow_float && vector.count == 2) return 4;  // NVIDIA's own classes, which cannot change.
  if (vectors == Vectors::packed || vector.count == 1) return vector.alignment;
  if (narrow_float) return half ? 4 : 2;
  return vector.count == 3 ? vector.alignment : std::min(vector.size, 16U);
}

// The alignment of `type` in CUDA, or nothing if that gives it another layout than the host's.
std::optional<std::uint32_t> alignment_of(const Type& type, Vectors vectors) {
  std::uint32_t alignment =
      type.kind == Type::Kind::vector ? vector_alignment(type, vectors) : type.alignment;
  for (const Type& member : type.members) {
    const auto needed = alignment_of(member, vectors);
    if (!needed || member.offset % *needed != 0) return std::nullopt;
    alignment = std::max(alignment, *needed);
  }
  if (type.size % alignment != 0) return std::nullopt;
  return alignment;
}

// A byte buffer may load any type from any word.
bool fits_native(const Argument& argument) {
  return !argument.in_block() || (argument.kind != Argument::Kind::byte_buffer &&
                                  alignment_of(argument.type, Vectors::native));
}

void replace(std::string& source, const std::string& from, const std::string& to) {
  const std::size_t at = source.find(from);
  if (at == std::string::npos) {
    fail(Errc::unsupported, "this version of Slang has no '{}' in its CUDA prelude", from);
  }
  source.replace(at, from.size(), to);
}

std::string with_packed_vectors(std::string prelude) {
  replace(prelude, "struct __align__(2) bool2", "struct bool2");
  for (const std::string name : {"bool4", "__half3", "__half4"}) {
    replace(prelude, "struct __align__(4) " + name, "struct " + name);
  }
  replace(prelude, "__ldg((const char2*)ptr)", "*(const char2*)ptr");
  replace(prelude, "__ldg((const char4*)ptr)", "*(const char4*)ptr");
  // After NVIDIA's headers, which keep their own types. The conversions serve calls into those.
  std::string types;
  for (const auto& [name, scalar] : {std::pair{"char", "signed char"},
                                     {"uchar", "unsigned char"},
                                     {"short", "short"},
                                     {"ushort", "unsigned short"},
                                     {"int", "int"},
                                     {"uint", "unsigned"},
                                     {"longlong", "long long"},
                                     {"ulonglong", "unsigned long long"},
                                     {"float", "float"},
                                     {"double", "double"}}) {
    for (const auto& [count, lanes] : {std::pair{2, "x, y"}, {4, "x, y, z, w"}}) {
      types += text(R"(struct plait_{0}{1} {{
  {2} {3};
  __device__ operator {0}{1}() const {{ return {{{3}}}; }}
}};
#define {0}{1} plait_{0}{1}
#define make_{0}{1} plait_make_{0}{1}
)",
                    name, count, scalar, lanes);
    }
  }
  const std::string anchor = "#ifndef SLANG_OFFSET_OF";
  replace(prelude, anchor, types + anchor);
  return prelude;
}

}  // namespace

std::string prelude_for(const KernelInfo& kernel, std::string prelude, hal::Signature& signature) {
  const Vectors vectors = std::all_of(kernel.arguments.begin(), kernel.arguments.end(), fits_native)
                              ? Vectors::native
                              : Vectors::packed;
  for (const Argument& argument : kernel.arguments) {
    if (!argument.in_block() || argument.kind == Argument::Kind::byte_buffer) continue;
    const auto alignment = alignment_of(argument.type, vectors);
    if (!alignment) {
      fail(Errc::unsupported,
           "parameter '{}': CUDA keeps a pair of 16-bit floats at a multiple of 4 bytes, and {} "
           "does not; pad it, or use an array of two",
           argument.name, argument.type.name);
    }
    // A value's place in the block is aligned as far as its size allows, which is enough.
    if (argument.is_buffer()) signature.placements[argument.index].alignment = *alignment;
  }
  return vectors == Vectors::native ? prelude : with_packed_vectors(std::move(prelude));
}

}  // namespace plait::compiler
