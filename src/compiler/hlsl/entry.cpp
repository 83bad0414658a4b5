// The entry point, and what a stage reads and sets: system values, varyings and colours.
#include <algorithm>

#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

using spv::BuiltIn;

struct Semantic {
  const char* name;
  const char* type = "uint";
};

const std::map<BuiltIn, Semantic> kSemanticsOfValues = {
    {BuiltIn::WorkgroupId, {"SV_GroupID", "uint3"}},
    {BuiltIn::LocalInvocationId, {"SV_GroupThreadID", "uint3"}},
    {BuiltIn::VertexIndex, {"SV_VertexID"}},
    {BuiltIn::InstanceIndex, {"SV_InstanceID"}},
    {BuiltIn::Position, {"SV_Position", "float4"}},
    {BuiltIn::FrontFacing, {"SV_IsFrontFace", "bool"}},
    {BuiltIn::PrimitiveId, {"SV_PrimitiveID"}},
    {BuiltIn::SampleId, {"SV_SampleIndex"}},
    {BuiltIn::SampleMask, {"SV_Coverage"}},
    {BuiltIn::FragDepth, {"SV_Depth", "float"}},
};

const std::map<Op, const char*> kGradients = {
    {Op::OpDPdx, "ddx({0})"},
    {Op::OpDPdxFine, "ddx_fine({0})"},
    {Op::OpDPdxCoarse, "ddx_coarse({0})"},
    {Op::OpDPdy, "ddy({0})"},
    {Op::OpDPdyFine, "ddy_fine({0})"},
    {Op::OpDPdyCoarse, "ddy_coarse({0})"},
    {Op::OpFwidth, "fwidth({0})"},
    {Op::OpFwidthFine, "abs(ddx_fine({0})) + abs(ddy_fine({0}))"},
    {Op::OpFwidthCoarse, "abs(ddx_coarse({0})) + abs(ddy_coarse({0}))"},
};

// The block starts with a DrawHeader.
constexpr const char* kFirsts = R"(uint2 plait_firsts() {
  uint2 firsts = plait_block[0].xy;
  [branch] if (plait_block[0].z != 0xffffffffu) firsts = plait_counts.Load2(plait_block[0].z);
  return firsts;
}
)";

const Semantic& semantic_of(BuiltIn which) {
  if (const auto found = kSemanticsOfValues.find(which); found != kSemanticsOfValues.end()) {
    return found->second;
  }
  lacks(text("system value {}", which == BuiltIn::PointSize    ? "SV_PointSize"
                                : which == BuiltIn::PointCoord ? "SV_PointCoord"
                                                               : spv::BuiltInToString(which)));
}

std::string member_for(BuiltIn which) {
  const Semantic& semantic = semantic_of(which);
  return text("  {0} plait_{1} : {1};\n", semantic.type, semantic.name);
}

std::string modifiers_of(const shader::Interpolation& how) {
  if (how.flat) return "nointerpolation ";
  return text("{}{}", how.linear ? "noperspective " : "",
              how.sample     ? "sample "
              : how.centroid ? "centroid "
                             : "");
}

}  // namespace

std::string Printer::system_value(BuiltIn which) {
  system_inputs_.insert(which);
  return text("input.plait_{}", semantic_of(which).name);
}

std::string Printer::read_built_in(const Instruction& instruction) {
  const BuiltIn which{form_.literal_at(instruction[0])};
  const Word lane = form_.literal_at(instruction[1]);
  if (std::string of_waves = wave_value(which, lane); !of_waves.empty()) return of_waves;
  // Vulkan and WebGPU give the reciprocal of w.
  if (which == BuiltIn::FragCoord) {
    return text("{}input.plait_SV_Position.{}", lane == 3 ? "1 / " : "", "xyzw"[lane % 4]);
  }
  if (which == BuiltIn::WorkgroupId || which == BuiltIn::LocalInvocationId) {
    return text("{}.{}", system_value(which), "xyz"[lane % 3]);
  }
  if (which != BuiltIn::VertexIndex && which != BuiltIn::InstanceIndex) return system_value(which);
  if (std::ranges::count(program_.slots, Slot::Kind::draw_counts, &Slot::kind) == 0) {
    globals_ += "ByteAddressBuffer plait_counts" + add_slot(Slot::Kind::draw_counts, 0) + kFirsts;
  }
  return text("{} + plait_firsts().{}", system_value(which),
              which == BuiltIn::VertexIndex ? 'x' : 'y');
}

void Printer::set_built_in(const Instruction& instruction) {
  const BuiltIn which{form_.literal_at(instruction[0])};
  // Points have that size anyway.
  if (which == BuiltIn::PointSize && form_.constant_at(instruction[1]) &&
      form_.real_at(instruction[1]) == 1) {
    return;
  }
  const Semantic& semantic = semantic_of(which);
  if (which != BuiltIn::Position) system_outputs_.insert(which);
  std::vector<std::string> lanes;
  for (const Id lane : std::span(instruction.operands).subspan(1)) lanes.push_back(value(lane));
  line("output.plait_{} = {}({});", semantic.name, semantic.type, comma_separated(lanes));
}

bool Printer::print_stage_operation(Id id) {
  const Instruction& instruction = form_[id];
  if (instruction.is(Intrinsic::built_in)) {
    define(id, read_built_in(instruction));
  } else if (instruction.is(Intrinsic::input)) {
    define(id, text("input.from{}.{}", form_.literal_at(instruction[0]),
                    "xyzw"[form_.literal_at(instruction[1]) % 4]));
  } else if (instruction.is(Intrinsic::set_built_in)) {
    set_built_in(instruction);
  } else if (instruction.is(Intrinsic::set_output)) {
    for (std::size_t at = 1; at < instruction.operands.size(); ++at) {
      line("output.to{}.{} = {};", form_.literal_at(instruction[0]), "xyzw"[(at - 1) % 4],
           value(instruction[at]));
    }
  } else if (const auto found = kGradients.find(instruction.op); found != kGradients.end()) {
    if (signature_.stage != Stage::fragment) lacks("derivatives outside fragment shaders");
    const std::string operand = value(instruction[0]);
    define(id,
           rounded(instruction.type, vformat_text(found->second, fmt::make_format_args(operand))));
  } else {
    return false;
  }
  return true;
}

// A fragment shader's inputs must be in the registers of the vertex shader's outputs: the position,
// then the varyings by location. What the system makes comes last.
std::string Printer::entry_inputs() const {
  const bool fragment = signature_.stage == Stage::fragment;
  std::string members = fragment ? member_for(BuiltIn::Position) : "";
  for (const hal::Varying& input : signature_.inputs) {
    const auto how = form_.interpolations.find(input.location);
    members += text("  {0}{1} from{2} : AT{2};\n",
                    how != form_.interpolations.end() ? modifiers_of(how->second) : "",
                    varying_type(input.dtype), input.location);
  }
  for (const BuiltIn which : system_inputs_) members += member_for(which);
  return members;
}

std::string Printer::entry_outputs() const {
  if (signature_.stage == Stage::vertex) return member_for(BuiltIn::Position) + "  PLAIT_OUTPUTS\n";
  std::string members;
  for (const hal::Varying& output : signature_.outputs) {
    members += text("  {0} to{1} : SV_Target{1};\n", varying_type(output.dtype), output.location);
  }
  for (const BuiltIn which : system_outputs_) members += member_for(which);
  return members;
}

void Printer::finish_entry() {
  const std::string inputs = entry_inputs(), outputs = entry_outputs();
  if (!inputs.empty()) functions_ += text("\nstruct PlaitInput {{\n{}}};", inputs);
  if (!outputs.empty()) {
    functions_ += text("\nstruct PlaitOutput {{\n{}}};", outputs);
    body_ = "  PlaitOutput output = (PlaitOutput)0;\n" + body_ + "  return output;\n";
  }
  if (signature_.stage == Stage::compute) {
    const auto [x, y, z] = signature_.group_size;
    functions_ += flat_ ? text("\n[numthreads({}, 1, 1)]", x * y * z)
                        : text("\n[numthreads({}, {}, {})]", x, y, z);
  }
  for (const auto& mode : form_.modes) {
    if (mode.kind == spv::ExecutionMode::EarlyFragmentTests) functions_ += "\n[earlydepthstencil]";
  }
  functions_ += text("\n{} {}({}) {{\n{}}}\n", outputs.empty() ? "void" : "PlaitOutput", kEntryName,
                     inputs.empty() ? "" : "PlaitInput input", body_);
}

}  // namespace plait::compiler::hlsl
