// What reflection says about one specialised entry point. It is the same for every target.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

/// A Slang data type, with the layout that it has in host C. A bool is one byte, a vector is an
/// array of scalars, and a matrix is an array of rows. Slang hides that a struct's field is atomic.
struct Type {
  enum class Kind { scalar, enumeration, atomic, vector, matrix, array, structure, handle };

  Kind kind = Kind::scalar;
  std::string name;             ///< As Slang spells it.
  DType dtype = DType::opaque;  ///< The scalar underneath; opaque for structs and arrays of them.
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  std::uint32_t count = 0;  ///< Of a vector's lanes, a matrix's rows or an array's elements.
  /// A struct's fields. For every other kind but scalar and handle, the one type that it is made
  /// of.
  std::vector<Type> members;
  std::string field;         ///< Its name, where it is a struct's member.
  std::uint32_t offset = 0;  ///< And its place there.
};

/// One parameter of the user's function.
struct Argument {
  enum class Kind {
    value,
    buffer,       ///< (RW)StructuredBuffer<T>
    byte_buffer,  ///< (RW)ByteAddressBuffer; `type` is one opaque byte.
    tensor,       ///< (RW)Tensor<T, N>
    object,       ///< A texture, a sampler or an acceleration structure.
    // System values. They are not in the signature, and `offset` means nothing.
    dispatch_thread_id,
    group_id,
    group_thread_id,
    group_index,
    system_values,  ///< A struct of system values, which `fields` lists.
    // What other stages give or take. Of `type`, only the name is known.
    varying,     ///< KernelInfo::inputs and outputs list its parts.
    payload,     ///< Of a ray, or of a callable shader.
    attributes,  ///< Of a hit.
  };

  Kind kind = Kind::value;
  std::string name;
  Type type;  ///< Of the value, or of one element.
  bool writable = false;
  std::uint32_t rank = 0;
  std::uint32_t offset = 0;  ///< In the argument block.
  std::uint32_t index = 0;   ///< In Signature::parameters.
  /// "RWStructuredBuffer<float>" and the like. For a tensor, the buffer type that it wraps.
  std::string buffer_type;
  std::vector<Argument> fields;
  /// A buffer of words in a Plait(RW)Raw, which takes any view; see ops/kernels/raw.slang.
  bool raw = false;
  /// Of an MlpLayer, which wraps a buffer: its spelling, its scalar and its shape.
  struct Layer {
    std::string type;
    DType dtype = DType::opaque;
    std::uint32_t inputs = 0, outputs = 0;
  } layer = {};
  /// As in Parameter. An object's own type is in `buffer_type`.
  struct Object {
    ObjectKind kind = ObjectKind::none;
    Dimension dimension = Dimension::d2;
    bool depth = false, multisampled = false;
  } object = {};

  bool is_buffer() const {
    return kind == Kind::buffer || kind == Kind::byte_buffer || kind == Kind::tensor;
  }
  bool in_block() const { return kind == Kind::value || kind == Kind::object || is_buffer(); }
};

/// Of a stage's inputs, or of its outputs. Every device has this many.
inline constexpr std::size_t kMaxVaryings = 16;

/// One scalar or vector that a vertex or fragment shader takes or gives.
struct Port {
  static constexpr std::uint32_t kResult = ~0U;

  std::uint32_t argument = 0;  ///< The parameter that it is part of, or kResult.
  std::string path;            ///< From there to it: ".model[2]".
  std::string type;            ///< As the user has it; `varying` has the type that it travels as.
  hal::Varying varying;
  std::string interpolation;       ///< Slang's modifier, for an input of a fragment shader.
  std::uint32_t system_lanes = 0;  ///< All that a system value has. Zero for anything else.

  bool is_system() const { return system_lanes != 0; }
};

/// As [shader(...)] spells them, in the order of Stage.
inline constexpr std::array<std::string_view, 9> kSlangStages = {
    "compute",    "vertex", "fragment",     "raygeneration", "miss",
    "closesthit", "anyhit", "intersection", "callable"};

/// Whether it belongs to a ray pipeline.
inline bool traces(Stage stage) { return stage >= Stage::ray_generation; }

struct KernelInfo {
  std::string name;                 ///< With its type arguments, so Slang can call it by this.
  std::vector<Argument> arguments;  ///< In the order of the declaration.
  std::vector<Port> inputs, outputs;
  hal::Signature signature;
  bool early_tests = false;  ///< It has [earlydepthstencil].
  // What the code that is really reachable uses. Subgroup operations are in signature.features.
  bool barriers = false;
  bool group_shared = false;
};

}  // namespace plait::compiler
