#include "compiler/worker/parameters.hpp"

#include <algorithm>
#include <string_view>

#include <plait/mlp.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/worker/layouts.hpp"
#include "compiler/worker/objects.hpp"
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

constexpr std::uint64_t kLargestType = std::uint64_t{1} << 30;
constexpr std::size_t kLargestRank = 8;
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

// Thrown for a leaf that cannot be passed.
struct Refusal {
  std::string reason;
};

[[noreturn]] void refuse(Type& type, std::string_view reason) {
  throw Refusal{text("cannot use {}: {}", name_of(type), reason)};
}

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

// With link-time constants applied.
std::size_t length_of(Type& array, slang::ProgramLayout& program) {
  return array.getElementCount(reinterpret_cast<SlangReflection*>(&program));
}

bool is_block(Layout& layout) {
  return layout.getKind() == Kind::ConstantBuffer || layout.getKind() == Kind::ParameterBlock;
}

// What a block holds, or else the layout itself. getElementTypeLayout() would give fields whose
// offsets include that of the element.
Layout& contents_of(Layout& layout) {
  return is_block(layout) ? *layout.getElementVarLayout()->getTypeLayout() : layout;
}

bool is_own(Layout& layout, std::string_view name) {
  return layout.getKind() == Kind::Struct && is_named(*layout.getType(), name) &&
         layout.getFieldCount() != 0 &&
         layout.getFieldByIndex(0)->getName() == std::string_view("plait_data");
}

bool is_data(Layout& layout) {
  if (layout.getKind() == Kind::Array) return is_data(*layout.getElementTypeLayout());
  if (layout.getKind() != Kind::Struct) {
    constexpr std::array kData = {Kind::Scalar, Kind::Vector, Kind::Matrix, Kind::Enum};
    return std::ranges::count(kData, layout.getKind()) != 0;
  }
  for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
    if (!is_data(*layout.getFieldByIndex(i)->getTypeLayout())) return false;
  }
  return true;
}

void check_handle(Type& type) {
  const std::string name = name_of(type);
  const std::string_view held = std::string_view(name).substr(name.find('<') + 1);
  const bool sampler = held.starts_with("SamplerState") || held.starts_with("SamplerComparison");
  if (!sampler && !held.starts_with("Texture") && !held.starts_with("_Texture")) {
    refuse(type, "a handle refers to a read-only texture or a sampler");
  }
}

// Plain data, as C would lay it out.
struct Data {
  DType dtype = DType::opaque;  ///< The scalar underneath, unless it has structs or handles.
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
};

// `type` is as declared, since a layout has only the numbers that a handle is made of.
Data data_of(Layout& layout, Type& type, slang::ProgramLayout& program) {
  if (is_handle(type)) {
    check_handle(type);
    return {DType::opaque, 8, 4};
  }
  Type& laid = *layout.getType();
  const auto times = [](Data data, std::uint64_t count) {
    data.size = std::min(saturating_multiply(data.size, count), kLargestType + 1);
    return data;
  };
  const auto scalar = [&](Type& lane) -> Data {
    const DType dtype = scalar_dtype(lane);
    if (dtype == DType::opaque) refuse(type, "the host has no such scalar; pass its bits");
    return {dtype, size_of(dtype), static_cast<std::uint32_t>(size_of(dtype))};
  };
  switch (layout.getKind()) {
    case Kind::Scalar:
      return scalar(laid);
    case Kind::Vector:
      return times(scalar(*laid.getElementType()), length_of(laid, program));
    case Kind::Matrix:
      return times(scalar(*laid.getElementType()),
                   std::uint64_t{laid.getRowCount()} * laid.getColumnCount());
    case Kind::Array:
      return times(data_of(*layout.getElementTypeLayout(), *laid.getElementType(), program),
                   length_of(laid, program));
    case Kind::Struct: {
      Data data;
      for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
        Variable& field = *layout.getFieldByIndex(i);
        const Data part = data_of(*field.getTypeLayout(), declared_type(field), program);
        data.size = round_up(data.size, part.alignment) + part.size;
        data.alignment = std::max(data.alignment, part.alignment);
      }
      data.size = round_up(data.size, data.alignment);
      return data;
    }
    case Kind::Pointer:
      refuse(type, "what a pointer in memory touches cannot be ordered; store an index");
    case Kind::Interface:
      refuse(type, "make the kernel generic over the interface, and name the type");
    default:
      refuse(type, "a buffer holds plain data, and a texture or a sampler only as its Handle");
  }
}

// Sets the type of a value, or of a buffer's elements.
void describe_data(Layout& layout, Type& type, slang::ProgramLayout& program, Binding& binding) {
  const Data data = data_of(layout, type, program);
  if (data.size == 0 || data.size > kLargestType) {
    refuse(type, "its size must be known, above zero, and at most 1 GiB");
  }
  binding.parameter.dtype = data.dtype;
  binding.parameter.size = data.size;
  binding.alignment = data.alignment;
}

void describe_buffer(Layout& layout, slang::ProgramLayout& program, Binding& binding) {
  Type& type = *layout.getType();
  const SlangResourceAccess access = type.getResourceAccess();
  const SlangResourceShape shape = type.getResourceShape();
  if (access == SLANG_RESOURCE_ACCESS_RASTER_ORDERED ||
      (shape != SLANG_STRUCTURED_BUFFER && shape != SLANG_BYTE_ADDRESS_BUFFER)) {
    refuse(type, "buffers are (RW)StructuredBuffer, (RW)ByteAddressBuffer and (RW)Tensor");
  }
  const bool reads =
      access == SLANG_RESOURCE_ACCESS_READ || access == SLANG_RESOURCE_ACCESS_CONSUME;
  binding.parameter.access = reads ? Access::read : Access::write;
  if (shape == SLANG_STRUCTURED_BUFFER) {
    return describe_data(*layout.getElementTypeLayout(), *type.getResourceResultType(), program,
                         binding);
  }
  binding.parameter.size = 1;
  binding.alignment = 4;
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
  }
  if (const auto extent = layouts.locate(binding.block, leaf.steps)) {
    binding.offset = static_cast<std::uint32_t>(extent->offset);
    if (!parameter.access) parameter.size = round_up(extent->size, binding.alignment);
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
      if (is_argument(parameter)) walk(parameter, own);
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
    // What a struct inherits is in a field whose name no source can spell.
    const std::string_view name = variable.getName();
    const bool base = name.starts_with('$');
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

  static bool is_tensor(Layout& layout) {
    return is_own(layout, "Tensor") || is_own(layout, "RWTensor");
  }
  static bool is_one_parameter(Layout& layout) {
    return is_tensor(layout) || is_own(layout, "PlaitRaw") || is_own(layout, "PlaitRWRaw") ||
           is_own(layout, "MlpLayer");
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
      describe(layout, type, binding);
    } catch (const Refusal& refusal) {
      const std::string message = text("parameter '{}' {}", place.name, refusal.reason);
      const Slot slot = binding.resource.set != Slot::kNone ? binding.resource : binding.block;
      if (place.global.empty()) throw Error(Errc::unsupported, message);
      if (slot.set != Slot::kNone) slots_.refuse(slot, message);
      return;
    }
    leaves_.push_back({binding, place.steps});
    if (layout.getKind() != Kind::Resource || !has_counter(layout)) return;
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

  void describe(Layout& layout, Type& type, Binding& binding) const {
    Parameter& parameter = binding.parameter;
    if (is_object(type)) {
      const std::string_view fault = read_object(type, parameter);
      if (!fault.empty()) refuse(type, fault);
    } else if (layout.getKind() == Kind::Resource) {
      describe_buffer(layout, program_, binding);
    } else if (layout.getKind() == Kind::Pointer) {
      describe_pointer(layout, type, binding);
    } else if (is_tensor(layout)) {
      describe_buffer(*layout.getFieldByIndex(0)->getTypeLayout(), program_, binding);
      parameter.rank = length_of(*layout.getFieldByIndex(1)->getType(), program_);
      if (parameter.rank < 1 || parameter.rank > kLargestRank) {
        refuse(type, "a tensor has 1 to 8 dimensions");
      }
    } else if (is_own(layout, "MlpLayer")) {
      describe_layer(type, *layout.getFieldByIndex(0)->getTypeLayout(), binding);
    } else if (is_one_parameter(layout)) {
      parameter.access = is_own(layout, "PlaitRaw") ? Access::read : Access::write;
    } else if (is_data(layout) || layout.getKind() == Kind::Interface) {
      describe_data(layout, type, program_, binding);
    } else {
      refuse(type, "parameters are buffers, tensors, textures, samplers and plain data");
    }
  }

  void describe_pointer(Layout& layout, Type& type, Binding& binding) const {
    slang::GenericReflection& arguments = *type.getGenericContainer();
    Type& target = *arguments.getConcreteType(arguments.getTypeParameter(0));
    const bool writable = arguments.getConcreteIntVal(arguments.getValueParameter(0)) == 0;
    binding.parameter.access = writable ? Access::write : Access::read;
    Type& rules = *arguments.getConcreteType(arguments.getTypeParameter(1));
    if (!is_named(rules, "DefaultDataLayout") && !is_named(rules, "CDataLayout")) {
      refuse(type, "what a pointer reaches has the C layout; use a StructuredBuffer for another");
    }
    Layout& reached = *layout.getElementTypeLayout();
    if (name_of(target) == "void") {
      binding.parameter.size = 1;
    } else if (reached.getSize() == SLANG_UNBOUNDED_SIZE) {
      // A struct that ends in an array of any length takes bytes.
      binding.parameter.size = 1;
      binding.alignment = data_of(reached, target, program_).alignment;
    } else {
      describe_data(reached, target, program_, binding);
    }
  }

  // Its pointer is to an array of rows, which says its shape.
  void describe_layer(Type& type, Layout& pointer, Binding& binding) const {
    Type& rows = *pointer.getElementTypeLayout()->getType();
    Type& row = *rows.getElementType();
    const DType dtype = scalar_dtype(*row.getElementType());
    if (dtype != DType::f16 && dtype != DType::f32) refuse(type, "a layer is of half or float");
    const auto width = [&](Type& array) {
      const std::size_t count = length_of(array, program_);
      if (count == 0 || count > kMaxMlpWidth) {
        refuse(type, text("a layer has 1 to {} inputs and outputs", kMaxMlpWidth));
      }
      return static_cast<std::uint32_t>(count);
    };
    constexpr std::uint32_t kLoadBytes = 16;
    binding.alignment = kLoadBytes;
    binding.parameter = {.name = binding.parameter.name,
                         .access = Access::read,
                         .dtype = dtype,
                         .size = kLoadBytes,
                         .inputs = width(rows),
                         .outputs = width(row)};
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
