#include "compiler/worker/varyings.hpp"

#include <array>
#include <cctype>

#include "base/error.hpp"
#include "compiler/worker/arguments.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

struct SystemValue {
  Stage stage;
  bool output;
  std::string_view name;
  std::string_view meaning;  ///< The semantic that the wrapper declares for it.
  DType dtype;
  std::uint32_t lanes = 1;
};

// Slang subtracts the first vertex and instance from the plain indices on Vulkan, but cannot on
// WebGPU. So both count from where the draw starts.
constexpr auto kSystemValues = std::to_array<SystemValue>({
    {Stage::vertex, false, "SV_VertexID", "SV_VulkanVertexID", DType::u32},
    {Stage::vertex, false, "SV_InstanceID", "SV_VulkanInstanceID", DType::u32},
    {Stage::vertex, true, "SV_Position", "SV_Position", DType::f32, 4},
    {Stage::vertex, true, "SV_PointSize", "SV_PointSize", DType::f32},
    {Stage::fragment, false, "SV_Position", "SV_Position", DType::f32, 4},
    {Stage::fragment, false, "SV_IsFrontFace", "SV_IsFrontFace", DType::boolean},
    {Stage::fragment, false, "SV_SampleIndex", "SV_SampleIndex", DType::u32},
    {Stage::fragment, false, "SV_Coverage", "SV_Coverage", DType::u32},
    {Stage::fragment, false, "SV_PrimitiveID", "SV_PrimitiveID", DType::u32},
    {Stage::fragment, false, "SV_PointCoord", "SV_PointCoord", DType::f32, 2},
    {Stage::fragment, true, "SV_Depth", "SV_Depth", DType::f32},
    {Stage::fragment, true, "SV_DepthGreaterEqual", "SV_Depth", DType::f32},
    {Stage::fragment, true, "SV_DepthLessEqual", "SV_Depth", DType::f32},
    {Stage::fragment, true, "SV_Coverage", "SV_Coverage", DType::u32},
});

std::string capitals(std::string_view name) {
  std::string result(name);
  for (char& letter : result) letter = static_cast<char>(std::toupper(letter & 0x7f));
  return result;
}

// Narrow types travel as 32 bits, which every device can do.
DType carrier_of(DType dtype) {
  switch (dtype) {
    case DType::f16:
    case DType::f32:
      return DType::f32;
    case DType::i8:
    case DType::i16:
    case DType::i32:
      return DType::i32;
    case DType::boolean:
    case DType::u8:
    case DType::u16:
    case DType::u32:
      return DType::u32;
    default:
      return DType::opaque;
  }
}

struct PortReader {
  slang::ProgramLayout& program;
  Stage stage;
  bool output;
  std::vector<Port>& ports;

  void read(slang::VariableLayoutReflection& variable, Port port) const {
    port.varying.name = variable.getName() != nullptr ? variable.getName() : "result";
    port.varying.location += static_cast<std::uint32_t>(variable.getOffset(
        output ? slang::ParameterCategory::VaryingOutput : slang::ParameterCategory::VaryingInput));
    slang::TypeLayoutReflection& layout = *variable.getTypeLayout();
    slang::TypeReflection& type = declared_type(variable);
    if (is_handle(type)) refuse(port, "it is a handle; pass its index in a buffer of handles");
    if (type.getKind() != Kind::Struct) {
      port.varying.semantic = semantic_of(variable);
      auto index = static_cast<std::uint32_t>(variable.getSemanticIndex());
      return split(type, port, index);
    }
    if (program.getTypeLayout(&type)->getFieldCount() != type.getFieldCount()) {
      refuse(port, "its struct inherits fields; make the base a member");
    }
    for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
      Port field = port;
      field.path += text(".{}", layout.getFieldByIndex(i)->getName());
      read(*layout.getFieldByIndex(i), field);
    }
  }

  [[noreturn]] void refuse(const Port& port, std::string_view reason) const {
    fail(Errc::unsupported, "the {} '{}' is not possible: {}", output ? "output" : "input",
         port.varying.name, reason);
  }

  // `index` is the semantic's, and counts the parts.
  void split(slang::TypeReflection& type, const Port& whole, std::uint32_t& index) const {
    const bool matrix = type.getKind() == Kind::Matrix;
    if (!matrix && type.getKind() != Kind::Array) {
      const bool vector = type.getKind() == Kind::Vector;
      return add(vector ? *type.getElementType() : type, vector ? type.getElementCount() : 1, whole,
                 index++);
    }
    const std::size_t count = matrix ? type.getRowCount() : type.getElementCount();
    if (count == 0 || count > kMaxVaryings) refuse(whole, "its length must be a small constant");
    for (std::size_t i = 0; i < count; ++i) {
      Port part = whole;
      part.path += text("[{}]", i);
      part.varying.name += text("[{}]", i);
      if (matrix) {
        add(*type.getElementType(), type.getColumnCount(), part, index++);
      } else {
        split(*type.getElementType(), part, index);
      }
    }
  }

  void add(slang::TypeReflection& lane, std::size_t lanes, Port port, std::uint32_t index) const {
    hal::Varying& varying = port.varying;
    varying.lanes = static_cast<std::uint32_t>(lanes);
    varying.dtype =
        carrier_of(scalar_dtype(lane.getKind() == Kind::Enum ? *lane.getElementType() : lane));
    if (varying.dtype == DType::opaque || lanes > 4) {
      refuse(port, text("it is made of {}, and stages exchange up to four lanes of 32 bits; if it "
                        "is an argument, declare it `uniform`",
                        name_of(lane)));
    }
    port.type = lanes == 1 ? name_of(lane) : text("vector<{}, {}>", name_of(lane), lanes);
    if (stage == Stage::fragment && output && varying.semantic == "SV_TARGET") {
      varying.location = index;
    } else if (varying.semantic.starts_with("SV_")) {
      identify(port);
    }
    if (index != 0 && !varying.semantic.empty() && !port.is_system()) {
      varying.semantic += text("{}", index);
    }
    ports.push_back(std::move(port));
  }

  void identify(Port& port) const {
    hal::Varying& varying = port.varying;
    std::string known;
    for (const SystemValue& value : kSystemValues) {
      if (value.stage != stage || value.output != output) continue;
      known += text("{}{}", known.empty() ? "" : ", ", value.name);
      if (varying.semantic != capitals(value.name) && varying.semantic != capitals(value.meaning)) {
        continue;
      }
      if (output ? varying.lanes != value.lanes : varying.lanes > value.lanes) {
        refuse(port, text("{} has {} lanes", value.name, value.lanes));
      }
      port.system_lanes = value.lanes;
      varying.semantic = value.meaning;
      varying.dtype = value.dtype;
      return;
    }
    refuse(port, text("it is {}, and this stage has {}", varying.semantic, known));
  }
};

}  // namespace

std::string semantic_of(slang::VariableLayoutReflection& variable) {
  return capitals(variable.getSemanticName() != nullptr ? variable.getSemanticName() : "");
}

void reflect_ports(slang::ProgramLayout& program, slang::VariableLayoutReflection& variable,
                   std::uint32_t argument, Stage stage, bool output, std::vector<Port>& ports) {
  PortReader{program, stage, output, ports}.read(variable, {.argument = argument});
}

}  // namespace plait::compiler
