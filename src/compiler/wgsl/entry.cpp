#include "compiler/wgsl/entry.hpp"

namespace plait::compiler::wgsl_text {
namespace {

using shader::varying_at;
using spv::BuiltIn;

struct SystemValue {
  const char* name;
  std::string_view type = "u32";
};

const std::map<BuiltIn, SystemValue> kSystemValues = {
    {BuiltIn::WorkgroupId, {"workgroup_id", "vec3<u32>"}},
    {BuiltIn::LocalInvocationId, {"local_invocation_id", "vec3<u32>"}},
    {BuiltIn::SubgroupSize, {"subgroup_size"}},
    {BuiltIn::SubgroupLocalInvocationId, {"subgroup_invocation_id"}},
    {BuiltIn::SubgroupId, {"subgroup_id"}},
    {BuiltIn::NumSubgroups, {"num_subgroups"}},
    {BuiltIn::VertexIndex, {"vertex_index"}},
    {BuiltIn::InstanceIndex, {"instance_index"}},
    {BuiltIn::Position, {"position", "vec4<f32>"}},
    {BuiltIn::FragCoord, {"position", "vec4<f32>"}},
    {BuiltIn::FrontFacing, {"front_facing", "bool"}},
    {BuiltIn::SampleId, {"sample_index"}},
    {BuiltIn::SampleMask, {"sample_mask"}},
    {BuiltIn::FragDepth, {"frag_depth", "f32"}},
};

// What WGSL lacks, by the names that users know.
const std::map<BuiltIn, const char*> kSemantics = {
    {BuiltIn::PointSize, "SV_PointSize"},
    {BuiltIn::PointCoord, "SV_PointCoord"},
    {BuiltIn::PrimitiveId, "SV_PrimitiveID"},
    {BuiltIn::ClipDistance, "SV_ClipDistance"},
    {BuiltIn::CullDistance, "SV_CullDistance"},
    {BuiltIn::BaseVertex, "SV_StartVertexLocation"},
    {BuiltIn::BaseInstance, "SV_StartInstanceLocation"},
};

const SystemValue& system_value(BuiltIn which) {
  if (const auto found = kSystemValues.find(which); found != kSystemValues.end()) {
    return found->second;
  }
  const auto semantic = kSemantics.find(which);
  lacks(text("system value {}",
             semantic != kSemantics.end() ? semantic->second : spv::BuiltInToString(which)));
}

std::string declaration(const SystemValue& value) {
  return text("@builtin({0}) plait_{0}: {1}", value.name, value.type);
}

std::string interpolation_attribute(const shader::Interpolation& how) {
  if (how.flat) return " @interpolate(flat)";
  if (!how.linear && !how.centroid && !how.sample) return {};
  const char* place = how.centroid ? "centroid" : "center";
  return text(" @interpolate({}, {})", how.linear ? "linear" : "perspective",
              how.sample ? "sample" : place);
}

}  // namespace

Entry::Entry(Code& code, bool flat) : code_(code), form_(code.form), flat_(flat) {
  const hal::Signature& signature = form_.signature;
  if (signature.stage == Stage::compute) built_in(BuiltIn::WorkgroupId);
  if (signature.stage == Stage::vertex) {
    outputs_.insert(declaration(system_value(BuiltIn::Position)));
  }
  const bool fragment = signature.stage == Stage::fragment;
  const auto floats = [&](const hal::Varying& varying) {
    return varying_type(varying.dtype, 1).starts_with('f');
  };
  for (const hal::Varying& input : signature.inputs) {
    const auto given = form_.interpolations.find(input.location);
    shader::Interpolation how;
    if (given != form_.interpolations.end()) how = given->second;
    how.flat |= !floats(input);
    parameters_.insert(text("@location({0}){1} {2}{0}: {3}", input.location,
                            fragment ? interpolation_attribute(how) : "", kInputPrefix,
                            varying_type(input.dtype, input.lanes)));
  }
  for (const hal::Varying& output : signature.outputs) {
    outputs_.insert(text("@location({0}){1} {2}{0}: {3}", output.location,
                         interpolation_attribute({.flat = !fragment && !floats(output)}),
                         kOutputPrefix, varying_type(output.dtype, fragment ? 4 : output.lanes)));
  }
}

// Narrow numbers pass as 32-bit ones.
std::string Entry::varying_type(DType dtype, Word lanes) {
  if (size_of(dtype) > 4) lacks(text("input or output of {}", to_string(dtype)));
  const char* scalar = "u32";
  if (dtype == DType::f16 || dtype == DType::f32) scalar = "f32";
  if (dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32) scalar = "i32";
  return lanes == 1 ? scalar : text("vec{}<{}>", lanes, scalar);
}

std::string Entry::built_in(BuiltIn which) {
  const SystemValue& value = system_value(which);
  parameters_.insert(declaration(value));
  return text("plait_{}", value.name);
}

std::string Entry::read_built_in(const Instruction& instruction) {
  const auto which = static_cast<BuiltIn>(form_.literal_at(instruction[0]));
  const std::string lane = text("[{}]", form_.literal_at(instruction[1]));
  return text("{}({}{})", code_.type(instruction.type), built_in(which),
              system_value(which).type.starts_with("vec") ? lane : "");
}

void Entry::set_built_in(const Instruction& instruction) {
  const auto which = static_cast<BuiltIn>(form_.literal_at(instruction[0]));
  // Points have that size anyway.
  if (which == BuiltIn::PointSize && form_.constant_at(instruction[1]) &&
      form_.real_at(instruction[1]) == 1) {
    return;
  }
  const SystemValue& value = system_value(which);
  outputs_.insert(declaration(value));
  std::string lanes;
  for (std::size_t at = 1; at < instruction.operands.size(); ++at) {
    lanes += code_.value(instruction[at]) + ",";
  }
  code_.line("plait_result.plait_{} = {}({});", value.name, value.type, lanes);
}

void Entry::set_output(const Instruction& instruction) {
  const hal::Varying& output =
      varying_at(form_.signature.outputs, form_.literal_at(instruction[0]));
  const std::string scalar = varying_type(output.dtype, 1);
  std::string lanes;
  for (std::size_t at = 1; at < instruction.operands.size(); ++at) {
    std::string lane = text("{}({})", scalar, code_.value(instruction[at]));
    if (const Word bits = form_.type_of(instruction[at])->bits; scalar == "i32" && bits < 32) {
      lane = text("extractBits({}, 0u, {}u)", lane, bits);
    }
    lanes += lane + ",";
  }
  code_.line("plait_result.{}{} = {}({});", kOutputPrefix, output.location,
             varying_type(output.dtype, shader::word(instruction.operands.size() - 1)), lanes);
}

bool Entry::print(Id id) {
  const Instruction& instruction = form_[id];
  if (instruction.is(Intrinsic::built_in)) {
    code_.define(id, read_built_in(instruction));
  } else if (instruction.is(Intrinsic::input)) {
    const hal::Varying& input =
        varying_at(form_.signature.inputs, form_.literal_at(instruction[0]));
    const std::string lane = input.lanes == 1 ? "" : text("[{}]", form_.literal_at(instruction[1]));
    const Type* type = instruction.type;
    const bool narrow = type->is_integer() && type->bits < 32;
    code_.define(id, text("{}({}{}{}){}", code_.type(type), kInputPrefix, input.location, lane,
                          narrow ? text(" & {}u", (1U << type->bits) - 1) : ""));
  } else if (instruction.is(Intrinsic::set_built_in)) {
    set_built_in(instruction);
  } else if (instruction.is(Intrinsic::set_output)) {
    set_output(instruction);
  } else {
    return false;
  }
  return true;
}

std::string Entry::attributes() {
  const hal::Signature& signature = form_.signature;
  if (signature.stage == Stage::vertex) return "@vertex";
  if (signature.stage == Stage::fragment) {
    for (const auto& mode : form_.modes) {
      if (mode.kind == spv::ExecutionMode::EarlyFragmentTests) lacks("[earlydepthstencil]");
    }
    return "@fragment";
  }
  const auto [x, y, z] = signature.group_size;
  return flat_ ? text("@compute @workgroup_size({})", x * y * z)
               : text("@compute @workgroup_size({}, {}, {})", x, y, z);
}

void Entry::finish() {
  std::string parameters, members;
  for (const std::string& parameter : parameters_) parameters += text("\n    {},", parameter);
  for (const std::string& member : outputs_) members += text("  {},\n", member);
  if (!members.empty()) {
    code_.add_global(text("struct PlaitResult {{\n{}}}", members));
    code_.add_global("var<private> plait_result: PlaitResult;");
    code_.line("return plait_result;");
  }
  code_.end_function(text("{} fn {}({}){}", attributes(), kEntryName, parameters,
                          members.empty() ? "" : " -> PlaitResult"));
}

}  // namespace plait::compiler::wgsl_text
