// Bundles hold these encodings, so they are frozen. Enumerations are stored as one byte, which
// means that those which they use may only grow at their ends.
#include "compiler/serial.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "shader/checked.hpp"
#include "shader/interface.hpp"
#include "shader/precondition.hpp"

namespace plait::compiler {
namespace {

constexpr std::uint8_t kLargestRank = 8;
constexpr std::uint8_t kLayer = 255;  // In place of a rank.
constexpr std::uint32_t kLargestAlignment = 256;
constexpr std::uint32_t kLargestBlock = 1U << 16;
constexpr std::string_view kStageTag = "STGE", kBoundsTag = "BNDS", kTypesTag = "TYPE";

template <class T>
std::uint8_t byte_of(T value) {
  return static_cast<std::uint8_t>(value);
}

void require(bool holds, const char* what) {
  if (!holds) fail(Errc::io, "the data holds an impossible {}", what);
}

template <class T>
T read(Reader& reader) {
  T value{};
  reader(value);
  return value;
}

template <class T>
T read_byte(Reader& reader, T last, const char* what) {
  const auto value = read<std::uint8_t>(reader);
  require(value <= byte_of(last), what);
  return static_cast<T>(value);
}

Parameter read_parameter(Reader& reader) {
  Parameter parameter = {.name = read<std::string>(reader)};
  const auto access = read_byte(reader, byte_of(byte_of(Access::accumulate) + 1), "access");
  if (access != 0) parameter.access = static_cast<Access>(access - 1);
  parameter.dtype = read_byte(reader, DType::f64, "element type");
  const auto rank = read<std::uint8_t>(reader);
  if (rank == kLayer) {
    reader(parameter.inputs, parameter.outputs);
    require(parameter.access == Access::read && parameter.inputs != 0, "neural layer");
  } else {
    require(rank <= (access != 0 ? kLargestRank : 0), "rank");
    parameter.rank = rank;
  }
  parameter.size = read<std::uint32_t>(reader);
  require((parameter.size != 0 || parameter.access) &&
              parameter.size % size_of(parameter.dtype) == 0 &&
              (parameter.access || parameter.size <= kMaxValueBytes),
          "parameter size");
  // The file format has no flag for it. The stage part may yet say that this is an object.
  parameter.any_view = parameter.size == 0;
  return parameter;
}

// Code was built for the places that lay_out gives, and back ends rely on them.
void check_layout(const hal::Signature& signature) {
  hal::Signature expected = signature;
  hal::lay_out(expected);
  require(signature.block_bytes == expected.block_bytes && signature.block_bytes <= kLargestBlock,
          "argument block");
  for (std::size_t i = 0; i < signature.placements.size(); ++i) {
    const hal::Placement& placement = signature.placements[i];
    require(placement.offset == expected.placements[i].offset &&
                std::has_single_bit(placement.alignment) &&
                placement.alignment <= kLargestAlignment,
            "placement");
  }
}

// A compute kernel of buffers and values needs no more than the fields before the code.
bool has_stage_part(const hal::Signature& signature) {
  return signature.stage != Stage::compute ||
         std::any_of(
             signature.parameters.begin(), signature.parameters.end(),
             [](const Parameter& parameter) { return parameter.object != ObjectKind::none; });
}

// stage, writes_depth; for each parameter its object, dimension, depth and multisampled (all u8);
// then the inputs and the outputs
void write_stage_part(Writer& writer, const hal::Signature& signature) {
  writer(signature.stage, signature.writes_depth);
  for (const Parameter& parameter : signature.parameters) {
    writer(parameter.object, parameter.dimension, parameter.depth, parameter.multisampled);
  }
  writer(signature.inputs, signature.outputs);
}

void read_stage_part(Reader& reader, hal::Signature& signature) {
  signature.stage = read_byte(reader, Stage::callable, "stage");
  reader(signature.writes_depth);
  for (Parameter& parameter : signature.parameters) {
    parameter.object = read_byte(reader, ObjectKind::structure, "kind of object");
    parameter.dimension = read_byte(reader, Dimension::d3, "dimension");
    reader(parameter.depth, parameter.multisampled);
    if (parameter.object != ObjectKind::none) parameter.any_view = false;
    require(parameter.object == ObjectKind::none || (parameter.access && parameter.rank == 0),
            "object");
  }
  for (std::vector<hal::Varying>* varyings : {&signature.inputs, &signature.outputs}) {
    reader(*varyings);
    for (const hal::Varying& one : *varyings) {
      const bool word =
          one.dtype == DType::f32 || one.dtype == DType::i32 || one.dtype == DType::u32;
      require(word && one.location < shader::kMaxVaryings && one.lanes >= 1 && one.lanes <= 4,
              "varying");
    }
  }
}

// "TYPE", then the type of each parameter. It is left out if none has one.
void write_types_part(Writer& writer, const hal::Signature& signature) {
  const auto has_type = [](const Parameter& each) { return static_cast<bool>(each.type); };
  if (std::ranges::none_of(signature.parameters, has_type)) return;
  writer.bytes += kTypesTag;
  for (const Parameter& parameter : signature.parameters) writer(parameter.type);
}

void read_types_part(Reader& reader, hal::Signature& signature) {
  for (Parameter& parameter : signature.parameters) {
    reader(parameter.type);
    require(!parameter.type || parameter.type.size() == parameter.size, "parameter type");
  }
}

bool take_tag(Reader& reader, std::string_view tag) {
  if (!reader.rest().starts_with(tag)) return false;
  reader.take(tag.size());
  return true;
}

// The same for equal numbers of any two types, and different for any others.
template <class T>
std::string exact_text(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const double wide = value;
    return std::trunc(wide) == wide ? text("{:.0f}", wide) : text("{}", wide);
  } else {
    return text("{}", value);
  }
}

}  // namespace

// name, type (u8: bool, i32, u32, f32, i64, u64, f64), bits (u32, or u64 for the last three)
void fields(Writer& writer, const Constant& constant) {
  writer(constant.name, byte_of(constant.value.index()));
  std::visit(
      [&]<class T>(T value) {
        writer(std::conditional_t<std::is_same_v<T, bool>, std::uint32_t, T>{value});
      },
      constant.value);
}

void fields(Reader& reader, Constant& constant) {
  reader(constant.name);
  const auto type = read_byte(reader, std::uint8_t{6}, "type of constant");
  if (type == 0) constant.value = read<std::uint32_t>(reader) != 0;
  if (type == 1) constant.value = read<std::int32_t>(reader);
  if (type == 2) constant.value = read<std::uint32_t>(reader);
  if (type == 3) constant.value = read<float>(reader);
  if (type == 4) constant.value = read<std::int64_t>(reader);
  if (type == 5) constant.value = read<std::uint64_t>(reader);
  if (type == 6) constant.value = read<double>(reader);
}

// A count (u8) of parameters, each: name, access (u8: 0 for a value, else 1 + Access), dtype (u8),
// rank (u8), size, offset, alignment. Then block_bytes without the report, group_size,
// shared_bytes, whole_groups (u8) and features (u64). The numbers not marked are u32. A neural
// layer has the rank 255, then its inputs and outputs.
void fields(Writer& writer, const hal::Signature& signature) {
  writer(byte_of(signature.parameters.size()));
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    writer(parameter.name, byte_of(parameter.access ? byte_of(*parameter.access) + 1 : 0),
           byte_of(parameter.dtype), parameter.inputs != 0 ? kLayer : byte_of(parameter.rank));
    if (parameter.inputs != 0) writer(parameter.inputs, parameter.outputs);
    writer(static_cast<std::uint32_t>(parameter.size), signature.placements[i].offset,
           signature.placements[i].alignment);
  }
  writer(signature.report != 0 ? signature.report : signature.block_bytes, signature.group_size,
         signature.shared_bytes, signature.whole_groups, signature.features.bits);
}

void fields(Reader& reader, hal::Signature& signature) {
  signature = {};
  const auto count = read_byte(reader, kMaxArguments, "number of parameters");
  for (std::size_t i = 0; i < count; ++i) {
    signature.parameters.push_back(read_parameter(reader));
    hal::Placement& placement = signature.placements.emplace_back();
    reader(placement.offset, placement.alignment);
  }
  reader(signature.block_bytes, signature.group_size, signature.shared_bytes,
         signature.whole_groups, signature.features.bits);
  check_layout(signature);
  for (const std::uint32_t extent : signature.group_size) require(extent != 0, "group size");
}

// format (u8), arch, name, entry, signature, code; perhaps "BNDS", guarded and reports (both u8)
// and the arrays and the precondition; perhaps "STGE" and the stage part; perhaps the types part
void fields(Writer& writer, const hal::Artifact& artifact) {
  writer(byte_of(artifact.target.format), artifact.target.arch, artifact.name, artifact.entry,
         artifact.signature, artifact.code);
  if (artifact.signature.guarded || artifact.signature.report != 0) {
    writer.bytes += kBoundsTag;
    writer(artifact.signature.guarded, artifact.signature.report != 0, artifact.signature.arrays,
           artifact.signature.precondition);
  }
  if (has_stage_part(artifact.signature)) {
    writer.bytes += kStageTag;
    write_stage_part(writer, artifact.signature);
  }
  write_types_part(writer, artifact.signature);
}

void fields(Reader& reader, hal::Artifact& artifact) {
  artifact.target.format = read_byte(reader, hal::Format::hip, "format");
  reader(artifact.target.arch, artifact.name, artifact.entry, artifact.signature, artifact.code);
  if (take_tag(reader, kBoundsTag)) {
    reader(artifact.signature.guarded);
    if (read<bool>(reader)) shader::add_report(artifact.signature);
    reader(artifact.signature.arrays, artifact.signature.precondition);
    require(shader::has_valid_precondition(artifact.signature), "precondition");
  }
  if (take_tag(reader, kStageTag)) read_stage_part(reader, artifact.signature);
  if (take_tag(reader, kTypesTag)) read_types_part(reader, artifact.signature);
}

std::string canonical_name(std::string_view name) {
  std::string tight;
  bool spaced = false;
  for (const char letter : name) {
    if (std::isspace(static_cast<unsigned char>(letter)) != 0) {
      spaced = true;
      continue;
    }
    if (spaced && !tight.empty() && is_word(tight.back()) && is_word(letter)) tight += ' ';
    tight += letter;
    spaced = false;
  }
  return tight;
}

std::string specialisation_key(std::string_view name, std::vector<Constant> constants) {
  std::stable_sort(constants.begin(), constants.end(),
                   [](const Constant& a, const Constant& b) { return a.name < b.name; });
  std::string key = canonical_name(name);
  for (const Constant& constant : constants) {
    key += text(" {}={}", constant.name,
                std::visit([](auto value) { return exact_text(value); }, constant.value));
  }
  return key;
}

}  // namespace plait::compiler
