// Each Input and Output variable becomes a local one. Inputs are copied in at the start of the
// entry point and outputs out at its end, lane by lane, so that later passes drop the lanes that go
// unused.
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool is_varying(const Type* type) {
  return type != nullptr && type->kind == Type::Kind::pointer &&
         (type->storage == StorageClass::Input || type->storage == StorageClass::Output);
}

// Between the type that a shader declares for a lane and the one that it travels as.
Id carry(Builder& builder, Id lane, const Type* type) {
  Form& form = builder.form;
  if (form.type_of(lane) == type) return lane;
  if (type == form.types.boolean) return builder.compare(OpINotEqual, lane, builder.like(lane, 0));
  if (form.type_of(lane) == form.types.boolean) {
    return builder.select(lane, form.constant(type, 1), form.constant(type, 0));
  }
  return builder.convert(lane, type);
}

class VaryingBinder {
 public:
  VaryingBinder(Form& form, const Interface& interface) : form_(form), interface_(interface) {}

  void read(Builder& builder, Id variable) {
    const Type* type = form_.type_of(variable)->element;
    Word next = 0;
    if (const auto* built_in = decoration(variable, spv::Decoration::BuiltIn)) {
      const auto which = static_cast<spv::BuiltIn>(built_in->at(0));
      return builder.store(variable, read_built_in(builder, type, which, next));
    }
    next = location_of(variable);
    const auto has = [&](spv::Decoration kind) { return decoration(variable, kind) != nullptr; };
    const Interpolation interpolation = {.flat = has(spv::Decoration::Flat),
                                         .linear = has(spv::Decoration::NoPerspective),
                                         .centroid = has(spv::Decoration::Centroid),
                                         .sample = has(spv::Decoration::Sample)};
    builder.store(variable, read_ports(builder, type, interpolation, next));
  }

  void write(Builder& builder, Id variable) {
    const Id value = builder.load(variable);
    if (const auto* built_in = decoration(variable, spv::Decoration::BuiltIn)) {
      if (built_in->at(0) == word(spv::BuiltIn::FragDepth)) form_.signature.writes_depth = true;
      Ids operands = {form_.literal(built_in->at(0))};
      for (const Id lane : lanes_of(builder, value)) {
        operands.push_back(carry(builder, lane, system_type(form_.type_of(lane))));
      }
      builder.intrinsic(Intrinsic::set_built_in, nullptr, operands);
      return;
    }
    Word next = location_of(variable);
    gather_outputs(builder, value, next);
  }

  // WebGPU refuses a colour with fewer lanes than its target, and Vulkan leaves those undefined.
  void set_outputs(Builder& builder) {
    for (const Port& port : interface_.outputs) {
      const Type* type = form_.types.of(port.varying.dtype);
      const Ids& lanes = outputs_[port.source];
      const Word count = interface_.stage == Stage::fragment ? 4 : port.varying.lanes;
      const Id one = type->is_floating() ? form_.real(type, 1) : form_.constant(type, 1);
      Ids operands = {form_.literal(port.varying.location)};
      for (Word lane = 0; lane < count; ++lane) {
        operands.push_back(lane < lanes.size() ? carry(builder, lanes[lane], type)
                           : lane == 3         ? one
                                               : form_.constant(type, 0));
      }
      builder.intrinsic(Intrinsic::set_output, nullptr, operands);
    }
  }

 private:
  const std::vector<Word>* decoration(Id variable, spv::Decoration kind) const {
    for (auto [note, end] = form_.decorations.equal_range(variable); note != end; ++note) {
      if (note->second.kind == kind) return &note->second.operands;
    }
    return nullptr;
  }

  Word location_of(Id variable) const {
    const auto* location = decoration(variable, spv::Decoration::Location);
    if (location == nullptr) fail(Errc::unsupported, "it has an input or output with no location");
    return location->at(0);
  }

  static const hal::Varying& port_at(const std::vector<Port>& ports, Word source, Word lanes) {
    const auto port = std::ranges::find(ports, source, &Port::source);
    if (port == ports.end() || port->varying.lanes != lanes) {
      fail(Errc::unsupported,
           "its inputs and outputs must be parameters, the result, or fields of those, each at a "
           "location of its own");
    }
    return port->varying;
  }

  const Type* system_type(const Type* lane) const {
    return lane->is_integer() ? form_.types.u32 : lane;
  }

  template <class MakePart>
  static Id construct(Builder& builder, const Type* type, const MakePart& make_part) {
    Ids parts;
    for (Word index = 0; index < type->parts(); ++index) parts.push_back(make_part(index));
    return builder.op(OpCompositeConstruct, type, parts);
  }

  Id read_built_in(Builder& builder, const Type* type, spv::BuiltIn which, Word& lane) {
    if (type->is_composite()) {
      return construct(builder, type, [&](Word index) {
        return read_built_in(builder, type->part(index), which, lane);
      });
    }
    // Slang subtracts these from the indices, which WebGPU cannot do. So both count from where the
    // draw starts.
    if (which == spv::BuiltIn::BaseVertex || which == spv::BuiltIn::BaseInstance) {
      return form_.constant(type, 0);
    }
    const Ids operands = {form_.literal(word(which)), form_.literal(lane++)};
    return carry(builder, builder.intrinsic(Intrinsic::built_in, system_type(type), operands),
                 type);
  }

  Id read_ports(Builder& builder, const Type* type, Interpolation interpolation, Word& source) {
    if (!type->scalar()->is_scalar()) {
      return construct(builder, type, [&](Word index) {
        return read_ports(builder, type->part(index), interpolation, source);
      });
    }
    const hal::Varying& port = port_at(interface_.inputs, source++, type->lanes());
    if (interface_.stage == Stage::fragment && port.dtype == DType::f32) {
      form_.interpolations[port.location] = interpolation;
    }
    const auto read_lane = [&](Word lane) {
      const Type* carrier = form_.types.of(port.dtype);
      const Id carried =
          interface_.stage == Stage::compute
              ? builder.argument(carrier, port.location, lane * carrier->bytes())
              : builder.intrinsic(Intrinsic::input, carrier,
                                  {form_.literal(port.location), form_.literal(lane)});
      return carry(builder, carried, type->scalar());
    };
    return type->is_scalar() ? read_lane(0) : construct(builder, type, read_lane);
  }

  Ids lanes_of(Builder& builder, Id value) const {
    const Type* type = form_.type_of(value);
    if (type->is_scalar()) return {value};
    Ids lanes;
    for (Word lane = 0; lane < type->parts(); ++lane) lanes.push_back(builder.extract(value, lane));
    return lanes;
  }

  void gather_outputs(Builder& builder, Id value, Word& source) {
    const Type* type = form_.type_of(value);
    if (type->scalar()->is_scalar()) {
      port_at(interface_.outputs, source, type->lanes());
      outputs_[source++] = lanes_of(builder, value);
      return;
    }
    for (Word index = 0; index < type->parts(); ++index) {
      gather_outputs(builder, builder.extract(value, index), source);
    }
  }

  Form& form_;
  const Interface& interface_;
  std::map<Word, Ids> outputs_;  ///< Their lanes, by their location in the SPIR-V.
};

void list_ports(Form& form, const Interface& interface) {
  for (const Port& port : interface.inputs) {
    form.signature.inputs.push_back(port.varying);
    if (interface.stage == Stage::fragment) {
      form.interpolations[port.varying.location] = {.flat = port.varying.dtype != DType::f32};
    }
  }
  for (const Port& port : interface.outputs) form.signature.outputs.push_back(port.varying);
}

}  // namespace

void bind_varyings(Form& form, const Interface& interface) {
  if (traces(interface.stage)) return;
  // The inputs of a kernel are arguments, and their locations are those in the signature.
  if (interface.stage != Stage::compute) list_ports(form, interface);
  // WebGPU has no bounded depth, so a wrong promise must not matter on Vulkan either.
  std::erase_if(form.modes, [](const auto& mode) {
    return mode.kind == spv::ExecutionMode::DepthGreater ||
           mode.kind == spv::ExecutionMode::DepthLess;
  });

  const auto make_local = [&](Id pointer) {
    form[pointer].type = form.types.pointer(form.type_of(pointer)->element, StorageClass::Function);
  };
  Nodes& body = form.entry().body;
  Ids inputs, outputs;
  for (const Id variable : variables_in(form, body)) {
    if (!is_varying(form.type_of(variable))) continue;
    (form.type_of(variable)->storage == StorageClass::Input ? inputs : outputs).push_back(variable);
    make_local(variable);
  }
  for_each_instruction(form, body, [&](Id id, const Instruction& instruction) {
    if (is_varying(instruction.type)) make_local(id);
    if (instruction.is(GLSLstd450InterpolateAtCentroid) ||
        instruction.is(GLSLstd450InterpolateAtSample) ||
        instruction.is(GLSLstd450InterpolateAtOffset)) {
      fail(Errc::unsupported,
           "it evaluates an input at another place; declare the input `centroid` or `sample`");
    }
  });

  VaryingBinder binder(form, interface);
  Nodes bound;
  Builder builder(form, bound);
  for (const Id variable : inputs) binder.read(builder, variable);
  for (Node& node : body) builder.append(std::move(node));
  for (const Id variable : outputs) binder.write(builder, variable);
  binder.set_outputs(builder);
  body = std::move(bound);
  for (const Ids* variables : {&inputs, &outputs}) {
    for (const Id variable : *variables) form.decorations.erase(variable);
  }
}

}  // namespace plait::shader
