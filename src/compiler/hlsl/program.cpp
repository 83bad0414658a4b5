#include "compiler/hlsl/program.hpp"

#include <algorithm>
#include <map>

#include "compiler/relocation.hpp"
#include "compiler/serial.hpp"
#include "shader/checked.hpp"

namespace plait::compiler::hlsl {

template <class Archive>
void fields(Archive& archive, Slot& slot) {
  archive(slot.kind, slot.index, slot.parameter, slot.at);
}
template <class Archive>
void fields(Archive& archive, Move& move) {
  archive(move.from, move.to, move.bytes);
}
template <class Archive>
void fields(Archive& archive, Program& program) {
  archive(program.kind, program.bytecode, program.source, program.stage, program.needs_dxil,
          program.fast_math, program.block_bytes, program.moves, program.slots, program.depth,
          program.local_bytes);
}

namespace {

bool slot_fits(const Slot& slot, const Program& program, const hal::Signature& shown) {
  if (slot.kind == Slot::Kind::draw_counts) return program.stage == Stage::vertex;
  if (slot.kind > Slot::Kind::nearest_sampler || slot.parameter >= shown.parameters.size() ||
      std::uint64_t{slot.at} + sizeof(hal::BufferArgument) > program.block_bytes) {
    return false;
  }
  const Parameter& parameter = shown.parameters[slot.parameter];
  const ObjectKind wanted = slot.is_buffer()       ? ObjectKind::none
                            : slot.letter() == 's' ? ObjectKind::sampler
                                                   : ObjectKind::texture;
  return parameter.access && parameter.object == wanted;
}

bool program_fits(const Program& program, const hal::Signature& signature) {
  constexpr std::uint32_t kLargestBlock = 65536;
  const hal::Signature shown = shader::with_report_shown(signature);
  const auto is_inside = [&](const Move& move) {
    return std::uint64_t{move.from} + move.bytes <= signature.block_bytes &&
           std::uint64_t{move.to} + move.bytes <= program.block_bytes;
  };
  return program.kind <= Bytecode::dxil && program.stage == signature.stage &&
         program.block_bytes >= sizeof(hal::GridHeader) && program.block_bytes <= kLargestBlock &&
         std::ranges::all_of(program.moves, is_inside) &&
         std::ranges::all_of(program.slots,
                             [&](const Slot& slot) { return slot_fits(slot, program, shown); });
}

}  // namespace

std::vector<std::byte> code_of(const Program& program) { return to_bytes(encode(program)); }

Program program_in(std::span<const std::byte> code, const hal::Signature& signature) {
  Program program;
  try {
    program = decode<Program>({reinterpret_cast<const char*>(code.data()), code.size()});
  } catch (const Error& error) {
    fail(Errc::compile_failed, "its code for Direct3D is damaged: {}", error.what());
  }
  if (!program_fits(program, signature)) {
    fail(Errc::compile_failed, "its code for Direct3D does not fit its parameters");
  }
  return program;
}

const char* varying_type(DType dtype) {
  if (dtype == DType::f32) return "float4";
  return dtype == DType::i32 ? "int4" : "uint4";
}

std::string outputs_line(std::span<const hal::Varying> outputs,
                         std::span<const std::uint32_t> names) {
  std::map<std::uint32_t, std::string> members;
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    const hal::Varying& output = outputs[at];
    members[output.location] =
        text(" {} to{} : AT{};", varying_type(output.dtype), names[at], output.location);
  }
  std::string line = "#define PLAIT_OUTPUTS";
  for (const auto& [location, member] : members) line += member;
  return line + '\n';
}

}  // namespace plait::compiler::hlsl

namespace plait::compiler {

// Direct3D joins stages by their registers. So only a vertex shader whose outputs change their
// order has to be compiled again, which the back end does.
std::vector<std::byte> relocate_direct3d(std::string_view code, const Relocation& relocation) {
  const hal::Signature &from = relocation.from, &to = relocation.to;
  hal::Signature own = from;
  shader::hide_report(own);
  hlsl::Program program = hlsl::program_in(std::as_bytes(std::span(code)), own);
  program.moves.clear();
  for (std::size_t index = 0; index < from.placements.size(); ++index) {
    const std::uint32_t start = from.placements[index].offset;
    const std::uint32_t end =
        index + 1 < from.placements.size() ? from.placements[index + 1].offset : from.block_bytes;
    const std::uint32_t linked = to.placements[relocation.parameters[index]].offset;
    program.moves.push_back({linked, start, std::min(end - start, to.block_bytes - linked)});
  }
  for (hlsl::Slot& slot : program.slots) {
    if (slot.kind == hlsl::Slot::Kind::draw_counts) continue;
    slot.parameter = static_cast<std::uint32_t>(relocation.parameters[slot.parameter]);
  }
  const auto stays = [](const auto& move) { return move.first == move.second; };
  if (std::ranges::all_of(relocation.locations, stays)) return hlsl::code_of(program);

  std::vector<hal::Varying> outputs = from.outputs;
  std::vector<std::uint32_t> names;
  for (hal::Varying& output : outputs) {
    names.push_back(output.location);
    output.location = relocation.locations.at(output.location);
  }
  program.source.replace(0, program.source.find('\n') + 1, hlsl::outputs_line(outputs, names));
  program.bytecode.clear();
  return hlsl::code_of(program);
}

}  // namespace plait::compiler
