#include "compiler/worker/parameters.hpp"

#include <algorithm>
#include <string_view>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/worker/layouts.hpp"
#include "compiler/worker/leaves.hpp"
#include "compiler/worker/slots.hpp"
#include "compiler/worker/stages.hpp"
#include "compiler/worker/types.hpp"

namespace plait::compiler {
namespace {

using Category = slang::ParameterCategory;
using Kind = slang::TypeReflection::Kind;
using Layout = slang::TypeLayoutReflection;
using Type = slang::TypeReflection;
using Variable = slang::VariableLayoutReflection;
using shader::Binding;
using shader::Slot;

// Slang gathers the loose values of a scope in blocks of these names.
constexpr const char* kOwnBlock = "entryPointParams";
constexpr const char* kGlobalBlock = "globalParams";

// Where the walk through a parameter stands.
struct Place {
  std::string name = {};       ///< "lights[2].color"
  std::string path = {};       ///< The same without indices, as Slang names its variables.
  std::string global = {};     ///< As in Binding.
  Slot slot = {0, 0};          ///< In Slang's numbers.
  std::uint32_t next_set = 0;  ///< That a ParameterBlock here gets.
  std::uint32_t element = 0;
  bool in_array = false;
  Slot block = {};
  std::uint32_t offset = 0;
  std::vector<Step> steps = {};  ///< From the block.
  std::string refusal = {};      ///< Why nothing here can be passed.
};

Place enter(Place place, Variable& variable) {
  if (uses(variable, Category::DescriptorTableSlot)) {
    place.slot.set +=
        static_cast<std::uint32_t>(variable.getBindingSpace(Category::DescriptorTableSlot));
  }
  place.slot.binding += offset_of(variable, Category::DescriptorTableSlot);
  place.next_set += offset_of(variable, Category::SubElementRegisterSpace);
  place.offset += offset_of(variable, Category::Uniform);
  return place;
}

Place named(Place place, std::string_view name) {
  for (std::string* dotted : {&place.name, &place.path}) {
    dotted->append(dotted->empty() ? "" : ".").append(name);
  }
  return place;
}

bool is_block(Layout& layout) {
  return layout.getKind() == Kind::ConstantBuffer || layout.getKind() == Kind::ParameterBlock;
}

// What a block holds, or else the layout itself. getElementTypeLayout() would give fields whose
// offsets include that of the element.
Layout& contents_of(Layout& layout) {
  return is_block(layout) ? *layout.getElementVarLayout()->getTypeLayout() : layout;
}

bool has_counter(Layout& layout) {
  const SlangResourceAccess access = layout.getResourceAccess();
  return access == SLANG_RESOURCE_ACCESS_APPEND || access == SLANG_RESOURCE_ACCESS_CONSUME;
}

struct Leaf {
  Binding binding;
  std::vector<Step> steps;
};

// Gives it the size and the offset that the code uses, where the source asks for another layout.
Binding settle(const Leaf& leaf, const Layouts& layouts) {
  Binding binding = leaf.binding;
  Parameter& parameter = binding.parameter;
  const bool bytes = parameter.size < binding.alignment;  // As in a byte buffer alone.
  if (parameter.access && parameter.object == ObjectKind::none && !bytes) {
    parameter.size = layouts.element_stride(binding.resource).value_or(parameter.size);
    parameter.type = layouts.element_type(binding.resource, parameter.type);
  }
  if (const auto extent = layouts.locate(binding.block, leaf.steps)) {
    binding.offset = static_cast<std::uint32_t>(extent->offset);
    if (!parameter.access) {
      parameter.size = round_up(extent->size, binding.alignment);
      parameter.type =
          layouts.value_type(binding.block, leaf.steps, parameter.type, parameter.size);
    }
    if (parameter.rank != 0 && extent->size != 2 * parameter.rank * sizeof(std::int64_t)) {
      fail(Errc::unsupported, "tensor '{}' must be in a block with the C layout", parameter.name);
    }
  }
  // Outside the C layout a bool is a word.
  if (parameter.size != leaf.binding.parameter.size && parameter.size % 4 == 0) {
    if (parameter.dtype == DType::boolean) parameter.dtype = DType::u32;
    binding.alignment = std::max(binding.alignment, 4U);
  }
  return binding;
}

class ParameterReader {
 public:
  ParameterReader(slang::ProgramLayout& program, Translation& translation)
      : program_(program), translation_(translation) {}

  void read() {
    Variable& function = *program_.getEntryPointByIndex(0)->getVarLayout();
    Place own = enter_scope(function, kOwnBlock);
    own.path = kOwnBlock;
    Layout& parameters = contents_of(*function.getTypeLayout());
    for (unsigned i = 0; i < parameters.getFieldCount(); ++i) {
      Variable& parameter = *parameters.getFieldByIndex(i);
      if (is_argument(parameter)) {
        walk(parameter, own);
      } else if (translation_.interface.stage == Stage::compute &&
                 is_handle(declared_type(parameter))) {
        read_handle(parameter, own);
      }
    }
    Variable& globals = *program_.getGlobalParamsVarLayout();
    // The slots of globals do not count from that of their scope.
    read_globals(contents_of(*globals.getTypeLayout()),
                 {.block = enter_scope(globals, kGlobalBlock).block});
    slots_.apply(translation_.spirv);
    const Layouts layouts(translation_.spirv);
    for (Leaf& leaf : leaves_) translation_.interface.bindings.push_back(settle(leaf, layouts));
  }

 private:
  Place enter_scope(Variable& scope, const char* block_name) {
    Place place = enter({}, scope);
    if (!is_block(*scope.getTypeLayout())) return place;
    place.path = block_name;
    place = enter_block(*scope.getTypeLayout(), place);
    place.path.clear();
    return place;
  }

  Place enter_block(Layout& layout, Place place) {
    if (layout.getKind() == Kind::ParameterBlock) place.slot = {place.next_set, 0};
    Variable& container = *layout.getContainerVarLayout();
    if (uses(container, Category::PushConstantBuffer)) {
      place.block = slots_.add({Slots::kPushConstants}, place.path);
    } else if (uses(container, Category::ShaderRecord)) {
      place.block = slots_.add({Slots::kShaderRecord}, place.path);
    } else if (uses(container, Category::DescriptorTableSlot)) {
      place.block = slots_.add(enter(place, container).slot, place.path);
    }
    place.offset = 0;
    place.steps.clear();
    return enter(place, *layout.getElementVarLayout());
  }

  // Slang takes a kernel's handle that is not marked `uniform` for an input.
  void read_handle(Variable& parameter, const Place& scope) {
    translation_.interface.inputs.push_back(
        {{.location = static_cast<std::uint32_t>(leaves_.size()), .dtype = DType::u32, .lanes = 2},
         offset_of(parameter, Category::VaryingInput)});
    add_leaf(*parameter.getTypeLayout(), declared_type(parameter),
             named(scope, parameter.getName()));
  }

  void read_globals(Layout& scope, const Place& place) {
    for (unsigned i = 0; i < scope.getFieldCount(); ++i)
      read_global(*scope.getFieldByIndex(i), place);
  }

  void read_global(Variable& variable, Place place) {
    Layout& layout = *variable.getTypeLayout();
    if (uses(variable, Category::SpecializationConstant)) {
      translation_.specializations.push_back(
          {variable.getName(), offset_of(variable, Category::SpecializationConstant)});
      return;
    }
    if (!is_block(layout) || contents_of(layout).getName() != nullptr) {
      // Two namespaces may have one of this name.
      place.global = text("{} {}", variable.getName(), leaves_.size());
      return walk(variable, place);
    }
    // The members of a cbuffer are globals.
    place = enter_block(layout, named(enter(place, variable), variable.getName()));
    place.name.clear();
    read_globals(contents_of(layout), place);
  }

  void walk(Variable& variable, Place place) {
    place = enter(place, variable);
    const std::string_view name = variable.getName();
    const bool base = is_base(variable);
    if (!base) place = named(place, name);
    place.steps.push_back(
        {base ? "base" : std::string(name), offset_of(variable, Category::Uniform)});
    walk(*variable.getTypeLayout(), declared_type(variable), place);
  }

  void walk(Layout& layout, Type& type, Place place) {
    if (is_block(layout)) {
      if (place.in_array && place.refusal.empty()) {
        place.refusal = text("cannot use {} in an array; use a StructuredBuffer", name_of(type));
      }
      return walk(contents_of(layout), *type.getElementType(), enter_block(layout, place));
    }
    if (is_data(layout)) {
      if (layout.getSize() != 0) add_leaf(layout, type, place);
    } else if (layout.getKind() == Kind::Array) {
      walk_array(layout, place);
    } else if (layout.getKind() == Kind::Struct && !is_one_parameter(layout)) {
      for (unsigned i = 0; i < layout.getFieldCount(); ++i) walk(*layout.getFieldByIndex(i), place);
    } else {
      add_leaf(layout, type, place);
    }
  }

  void walk_array(Layout& layout, Place place) {
    const std::size_t count = length_of(*layout.getType(), program_);
    const std::size_t before = place.element;
    if ((count == 0 || count > kMaxArguments || before > kMaxArguments) && place.refusal.empty()) {
      place.refusal = text(
          "cannot use {}: each element is a parameter, and the limit is {}; use a buffer of "
          "handles",
          name_of(*layout.getType()), kMaxArguments);
    }
    place.in_array = true;
    Layout& element = *layout.getElementTypeLayout();
    Type& type = *layout.getType()->getElementType();
    if (!place.refusal.empty()) return walk(element, type, place);
    const std::size_t stride = layout.getElementStride(SLANG_PARAMETER_CATEGORY_UNIFORM);
    for (std::size_t i = 0; i < count; ++i) {
      Place part = place;
      part.name += text("[{}]", i);
      part.element = static_cast<std::uint32_t>(before * count + i);
      part.offset += static_cast<std::uint32_t>(i * stride);
      part.steps.push_back({"", static_cast<std::uint32_t>(i)});
      walk(element, type, part);
    }
  }

  void add_leaf(Layout& layout, Type& type, const Place& place) {
    Binding binding = {.parameter = {.name = place.name}, .global = place.global};
    if (layout.getSize(Category::DescriptorTableSlot) != 0) {
      binding.resource = slots_.add(place.slot, path_of_resource(layout, place));
      binding.element = place.element;
    }
    if (layout.getSize() != 0) {
      binding.block = place.block;
      binding.offset = place.offset;
    }
    try {
      if (!place.refusal.empty()) throw Refusal{place.refusal};
      describe_leaf(layout, type, program_, binding);
    } catch (const Refusal& refusal) {
      const std::string message = text("parameter '{}' {}", place.name, refusal.reason);
      const Slot slot = binding.resource.set != Slot::kNone ? binding.resource : binding.block;
      if (place.global.empty()) throw Error(Errc::unsupported, message);
      if (slot.set != Slot::kNone) slots_.refuse(slot, message);
      return;
    }
    leaves_.push_back({binding, place.steps});
    if (layout.getKind() != Kind::Resource) return;
    if ((layout.getResourceShape() & SLANG_TEXTURE_COMBINED_FLAG) != 0) {
      binding.parameter = {.name = place.name + ".sampler",
                           .access = Access::read,
                           .object = ObjectKind::sampler,
                           .depth = binding.parameter.depth};
      leaves_.push_back({binding, place.steps});
    }
    if (!has_counter(layout)) return;
    binding.parameter = {place.name + ".counter", Access::write, DType::i32, sizeof(std::int32_t)};
    binding.alignment = sizeof(std::int32_t);
    binding.resource =
        slots_.add({place.slot.set, place.slot.binding + 1}, place.path + ".counter");
    leaves_.push_back({binding, place.steps});
  }

  static std::string path_of_resource(Layout& layout, const Place& place) {
    if (is_tensor(layout)) return place.path + ".plait_data";
    return layout.getKind() == Kind::Resource && has_counter(layout) ? place.path + ".elements"
                                                                     : place.path;
  }

  slang::ProgramLayout& program_;
  Translation& translation_;
  Slots slots_;
  std::vector<Leaf> leaves_;
};

}  // namespace

void reflect_parameters(slang::ProgramLayout& program, Translation& translation) {
  ParameterReader(program, translation).read();
}

}  // namespace plait::compiler
