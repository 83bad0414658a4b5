#include "compiler/worker/varyings.hpp"

#include <array>
#include <cctype>

#include "base/error.hpp"
#include "compiler/worker/types.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

struct SystemValue {
  Stage stage;
  bool output;
  std::string_view name;
  std::uint32_t lanes = 1;
  std::string_view other_name = {};
};

constexpr auto kSystemValues = std::to_array<SystemValue>({
    {Stage::vertex, false, "SV_VertexID", 1, "SV_VulkanVertexID"},
    {Stage::vertex, false, "SV_InstanceID", 1, "SV_VulkanInstanceID"},
    {Stage::vertex, true, "SV_Position", 4},
    {Stage::vertex, true, "SV_PointSize"},
    {Stage::fragment, false, "SV_Position", 4},
    {Stage::fragment, false, "SV_IsFrontFace"},
    {Stage::fragment, false, "SV_SampleIndex"},
    {Stage::fragment, false, "SV_Coverage"},
    {Stage::fragment, false, "SV_PrimitiveID"},
    {Stage::fragment, false, "SV_PointCoord", 2},
    {Stage::fragment, true, "SV_Depth"},
    {Stage::fragment, true, "SV_DepthGreaterEqual"},
    {Stage::fragment, true, "SV_DepthLessEqual"},
    {Stage::fragment, true, "SV_Coverage"},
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

}  // namespace

void Ports::read(slang::VariableLayoutReflection& variable, std::uint32_t location) {
  shader::Port port = {{.name = variable.getName() != nullptr ? variable.getName() : "result"}};
  port.source = location + offset_of(variable, output_ ? slang::ParameterCategory::VaryingOutput
                                                       : slang::ParameterCategory::VaryingInput);
  slang::TypeLayoutReflection& layout = *variable.getTypeLayout();
  slang::TypeReflection& type = declared_type(variable);
  if (is_handle(type)) refuse(port, "it is a handle; pass its index in a buffer of handles");
  if (type.getKind() == Kind::Struct) {
    for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
      read(*layout.getFieldByIndex(i), port.source);
    }
    return;
  }
  if (variable.getSemanticName() != nullptr) {
    port.varying.semantic = capitals(variable.getSemanticName());
  }
  first_index_ = static_cast<std::uint32_t>(variable.getSemanticIndex());
  parts_ = 0;
  split(type, port);
}

void Ports::refuse(const shader::Port& port, std::string_view reason) const {
  fail(Errc::unsupported, "the {} '{}' is not possible: {}", output_ ? "output" : "input",
       port.varying.name, reason);
}

void Ports::split(slang::TypeReflection& type, const shader::Port& whole) {
  const bool matrix = type.getKind() == Kind::Matrix;
  if (!matrix && type.getKind() != Kind::Array) {
    const bool vector = type.getKind() == Kind::Vector;
    return add(vector ? *type.getElementType() : type, vector ? type.getElementCount() : 1, whole);
  }
  const std::size_t count = matrix ? type.getRowCount() : type.getElementCount();
  if (count == 0 || count > shader::kMaxVaryings) {
    refuse(whole, "its length must be a small constant");
  }
  for (std::size_t i = 0; i < count; ++i) {
    shader::Port part = whole;
    part.varying.name += text("[{}]", i);
    if (matrix) {
      add(*type.getElementType(), type.getColumnCount(), part);
    } else {
      split(*type.getElementType(), part);
    }
  }
}

void Ports::add(slang::TypeReflection& lane, std::size_t lanes, shader::Port port) {
  const std::uint32_t index = first_index_ + parts_;
  port.source += parts_++;
  hal::Varying& varying = port.varying;
  varying.lanes = static_cast<std::uint32_t>(lanes);
  varying.dtype =
      carrier_of(scalar_dtype(lane.getKind() == Kind::Enum ? *lane.getElementType() : lane));
  if (varying.dtype == DType::opaque || lanes > 4) {
    refuse(port, text("it is made of {}, and stages exchange up to four lanes of 32 bits; if it "
                      "is an argument, declare it `uniform`",
                      name_of(lane)));
  }
  if (varying.semantic.starts_with("SV_") && !(has_targets() && varying.semantic == "SV_TARGET")) {
    return identify(port);
  }
  varying.location = !has_targets()                    ? static_cast<std::uint32_t>(ports_.size())
                     : varying.semantic == "SV_TARGET" ? index
                                                       : port.source;
  if (index != 0 && !varying.semantic.empty()) varying.semantic += text("{}", index);
  check_place(varying);
  ports_.push_back(std::move(port));
}

void Ports::check_place(const hal::Varying& one) const {
  const char* what = output_ ? "outputs" : "inputs";
  if (one.location >= shader::kMaxVaryings) {
    fail(Errc::unsupported, "'{}' is past the {} {} of up to four lanes that a stage can have",
         one.name, shader::kMaxVaryings, what);
  }
  for (const shader::Port& port : ports_) {
    const hal::Varying& other = port.varying;
    const bool semantics = !one.semantic.empty() && !other.semantic.empty();
    if (has_targets() ? one.location == other.location
        : semantics   ? one.semantic == other.semantic
                      : one.name == other.name) {
      fail(Errc::compile_failed,
           "the {} '{}' and '{}' cannot be told apart; give each its own semantic", what,
           other.name, one.name);
    }
  }
}

void Ports::identify(const shader::Port& port) {
  const hal::Varying& varying = port.varying;
  std::string known;
  for (const SystemValue& value : kSystemValues) {
    if (value.stage != stage_ || value.output != output_) continue;
    known += text("{}{}", known.empty() ? "" : ", ", value.name);
    if (varying.semantic != capitals(value.name) &&
        varying.semantic != capitals(value.other_name)) {
      continue;
    }
    if (output_ ? varying.lanes != value.lanes : varying.lanes > value.lanes) {
      refuse(port, text("{} has {} lanes", value.name, value.lanes));
    }
    if (value.name == "SV_Position") has_position_ = true;
    return;
  }
  refuse(port, text("it is {}, and this stage has {}", varying.semantic, known));
}

std::vector<shader::Port> Ports::finish() {
  if (stage_ == Stage::vertex && output_ && !has_position_) {
    fail(Errc::compile_failed, "a vertex shader must have an output marked SV_Position");
  }
  return std::move(ports_);
}

}  // namespace plait::compiler
