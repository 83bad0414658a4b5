// What Slang's reflection says about an entry point: its parameters, and where its SPIR-V has them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

/// A variable of the SPIR-V, by its decorations. Each has a slot of its own, push constants too.
struct Slot {
  static constexpr std::uint32_t kNone = ~0U;
  /// The set of the arrays that Slang looks up handles in.
  static constexpr std::uint32_t kHeap = 1000;
  /// The set of the blocks that are laid out as the argument block is, with its header.
  static constexpr std::uint32_t kArguments = 1001;

  std::uint32_t set = kNone;
  std::uint32_t binding = 0;

  auto operator<=>(const Slot&) const = default;
};

/// One parameter of the signature, before those that are not reached have been dropped.
struct Binding {
  Parameter parameter;
  std::uint32_t alignment = 1;  ///< That a buffer's elements need.
  /// Empty for the entry point's own parameters. Otherwise the global that it is, or is a part of.
  /// The parts of a global stay if the code reaches any of them.
  std::string global = {};

  /// A buffer or an object that has a descriptor. In arrays, `element` counts in row-major order.
  Slot resource = {};
  std::uint32_t element = 0;

  /// What lies in a block of uniform data: a value, a pointer, or a tensor's extents and then its
  /// strides, each of 64 bits. A buffer without a `resource` has its pointer first.
  Slot block = {};
  std::uint32_t offset = 0;
};

/// Of a stage's inputs, or of its outputs. Every device has this many.
inline constexpr std::size_t kMaxVaryings = 16;

/// One scalar or vector that a vertex or fragment shader takes or gives, and that is no system
/// value. Each row of a matrix and each element of an array is one.
struct Port {
  hal::Varying varying;      ///< As the signature has it.
  std::uint32_t source = 0;  ///< Its location in the SPIR-V.
};

/// The value of a `[SpecializationConstant]`, in its declared type.
struct SpecializationValue {
  std::uint32_t id = 0;
  std::uint64_t bits = 0;
};

/// Whether it belongs to a ray pipeline.
inline bool traces(Stage stage) { return stage >= Stage::ray_generation; }

struct Interface {
  Stage stage = Stage::compute;
  std::vector<Binding> bindings = {};  ///< In the order of the signature.
  std::vector<Port> inputs = {}, outputs = {};
  std::vector<SpecializationValue> constants = {};
};

}  // namespace plait::shader
