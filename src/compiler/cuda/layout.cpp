#include "compiler/cuda/layout.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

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

}  // namespace

Vectors choose_vectors(const KernelInfo& kernel, hal::Signature& signature) {
  const Vectors vectors = std::all_of(kernel.arguments.begin(), kernel.arguments.end(), fits_native)
                              ? Vectors::native
                              : Vectors::packed;
  for (const Argument& argument : kernel.arguments) {
    if (!argument.in_block() || argument.raw || argument.kind == Argument::Kind::byte_buffer) {
      continue;
    }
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
  return vectors;
}

}  // namespace plait::compiler
