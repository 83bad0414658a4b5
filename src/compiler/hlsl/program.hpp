// The code of an artifact of Format::direct3d. Bundles hold it, so its encoding never changes.
//
// The argument block is the constant buffer b0. There the low half of a buffer's address must be
// its byte offset from where that buffer is bound. A kernel does not read indirect counts, and
// expects no group that is wholly past the grid. Linking leaves each stage its own block and
// registers, so that compiled code can stay as it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::compiler::hlsl {

/// The archs of the target. The empty one leaves the HLSL to be compiled when it is loaded.
inline constexpr const char* kDxbc = "dxbc";
inline constexpr const char* kDxil = "dxil";
inline constexpr const char* kEntryName = "plait_main";

enum class Bytecode : std::uint8_t { none, dxbc, dxil };

/// One register that the code uses.
struct Slot {
  enum class Kind : std::uint8_t {
    read_buffer,     ///< Raw, in a t register. Only draws have these.
    written_buffer,  ///< Raw, in a u register. A kernel reads through these too.
    draw_counts,     ///< Raw, in a t register. See DrawHeader.
    texture,
    storage_texture,
    /// One of floats that the code loads. Direct3D wants to know whether its format is normalised,
    /// so the source may be compiled again with PLAIT_RANGE_ and `index` defined as unorm or snorm.
    loaded_float_texture,
    loaded_integer_texture,
    sampler,
    nearest_sampler,  ///< The same with no filter, since integers cannot be filtered.
  };

  bool is_buffer() const { return kind <= Kind::draw_counts; }
  /// 't', 'u' or 's'.
  char letter() const {
    if (kind >= Kind::sampler) return 's';
    const bool read = kind == Kind::read_buffer || kind == Kind::draw_counts;
    return read || kind == Kind::texture ? 't' : 'u';
  }

  Kind kind = Kind::read_buffer;
  std::uint32_t index = 0;      ///< Of the register.
  std::uint32_t parameter = 0;  ///< In the artifact's signature. One past the last is the report.
  std::uint32_t at = 0;         ///< The argument's place in the code's own block.
};

/// Starts the block of a vertex shader that has Slot::Kind::draw_counts. Direct3D's indices of
/// vertices and instances count from zero in every draw, so the shader adds these.
struct DrawHeader {
  static constexpr std::uint32_t kDirect = 0xffffffff;

  std::uint32_t first_vertex, first_instance;
  std::uint32_t counts_at;  ///< Unless kDirect, the offset in the slot's buffer that has both.
};

/// Bytes that go from the artifact's argument block to the code's own.
struct Move {
  std::uint32_t from = 0, to = 0, bytes = 0;
};

struct Program {
  Bytecode kind = Bytecode::none;
  std::string bytecode = {};
  std::string source = {};  ///< Empty if nothing could need it to be compiled again.
  Stage stage = Stage::compute;
  bool needs_dxil = false;  ///< It has waves or numbers of 64 bits.
  bool fast_math = false;
  std::uint32_t block_bytes = 0;
  std::vector<Move> moves = {};
  std::vector<Slot> slots = {};
  /// For shader/driver_limits.hpp.
  std::uint32_t depth = 0;
  std::uint64_t local_bytes = 0;
};

std::vector<std::byte> code_of(const Program& program);
/// Throws compile_failed if the code is damaged or does not fit `signature`.
Program program_in(std::span<const std::byte> code, const hal::Signature& signature);

/// The first line of a vertex shader's source. It declares the outputs in the order of their
/// locations; `names` has the location that each had when the code was printed.
std::string outputs_line(std::span<const hal::Varying> outputs,
                         std::span<const std::uint32_t> names);
/// "float4", "int4" or "uint4". Every input and output fills a register, so that stages agree.
const char* varying_type(DType dtype);

}  // namespace plait::compiler::hlsl
