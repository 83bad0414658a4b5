// Every pointer that leads into a descriptor, a uniform block or device memory is followed to its
// loads and stores, which are taken apart by the layout that the types declare. Slang has made that
// the host's C layout, unless the source asks for another.
#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "shader/passes/parameters.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool is_device_pointer(const Type* type) {
  return type != nullptr && type->kind == Type::Kind::pointer &&
         (type->storage == StorageClass::PhysicalStorageBuffer ||
          type->storage == StorageClass::StorageBuffer);
}

/// What a pointer points to.
struct Place {
  enum class Kind : std::uint8_t {
    descriptor,  ///< Of `slot`, or an array of them. A choice's number is the element.
    heap,        ///< The descriptor at `index`, or all of them.
    uniform,     ///< Data in the block `slot`. A choice's number and `index` add up to its offset.
    memory,      ///< At `address`.
    texel,       ///< At `index` in the image `address`; or the lane `lane` there.
  };
  /// An index that is not constant can select among parameters. The first choice has no condition.
  struct Choice {
    Id condition = 0;
    Word number = 0;
  };

  Kind kind = Kind::memory;
  const Type* type = nullptr;
  Slot slot = {};
  std::vector<Choice> choices = {{}};
  Id address = 0, index = 0, lane = 0;
  Type::Member layout = {};  ///< Of the member that it is in.
  Word lane_stride = 0;      ///< Of a vector whose lanes are not neighbours.
  bool coherent = false;
  /// An array of no fixed length here is that of a buffer's own elements. In foreign code it may
  /// follow a header, or have another stride.
  bool has_elements = true;
};

class ArgumentBinder {
 public:
  ArgumentBinder(Form& form, const Interface& interface) : form_(form), parameters_(interface) {}

  void run() {
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& one) {
      b_ = &builder;
      return visit(id, one);
    });
    // An image may pass through variables, so all of one type are coherent if any is.
    for_each_instruction(form_, [&](Id id, const Instruction& one) {
      if (one.op != OpImageRead && one.op != OpImageWrite) return;
      form_[id].coherent |= coherent_images_.contains(form_.type_of(one[0]));
    });
    parameters_.finish(form_);
  }

 private:
  Id visit(Id id, Instruction& one) {
    const Type* declared = one.type;
    const bool steps = one.op == OpAccessChain || one.op == OpPtrAccessChain;
    const auto base = one.operands.empty() ? std::nullopt : place_of(one[0]);
    if (base && steps) return define(id, one, follow(*base, one));
    if (base && one.op == OpArrayLength) return length(*base, one);
    if (base && one.op == OpImageTexelPointer) return point_at_texel(id, one, *base);
    if (base && one.op == OpLoad) {
      const Id value = load(*base, one);
      if (!is_device_pointer(declared)) return value;
      one = {.op = OpCopyObject, .operands = {value}};
    } else if (base && one.op == OpStore) {
      store(*base, as_value(one[1]), one);
      return 0;
    } else if (one.op == OpBitcast && (base || is_device_pointer(declared))) {
      cast(one, base.has_value());
    } else {
      pass_addresses(one);
    }
    if (!is_device_pointer(declared)) return id;
    one.type = form_.types.address;
    places_[id] = {.type = declared->element, .address = id};
    strides_[id] = declared->stride;
    return id;
  }

  std::optional<Place> place_of(Id pointer) {
    if (const auto found = places_.find(pointer); found != places_.end()) return found->second;
    const Instruction& made = form_[pointer];
    if (made.op == OpConstantNull && is_device_pointer(made.type)) {
      return Place{.type = made.type->element, .address = form_.constant(form_.types.address, 0)};
    }
    if (made.op != OpVariable) return std::nullopt;
    Place place = {.kind = Place::Kind::descriptor, .type = made.type->element, .slot = {0, 0}};
    for (auto [note, end] = form_.decorations.equal_range(pointer); note != end; ++note) {
      using enum spv::Decoration;
      const auto& [kind, operands] = note->second;
      if (kind == DescriptorSet) place.slot.set = operands.at(0);
      if (kind == spv::Decoration::Binding) place.slot.binding = operands.at(0);
      place.coherent |= kind == Coherent || kind == Volatile;
    }
    const StorageClass storage = made.type->storage;
    if (storage == StorageClass::UniformConstant) {
      if (place.slot.set == Slot::kHeap) place.kind = Place::Kind::heap;
      return place;
    }
    if (storage != StorageClass::StorageBuffer && storage != StorageClass::Uniform &&
        storage != StorageClass::PushConstant && storage != StorageClass::ShaderRecordBufferKHR) {
      return std::nullopt;
    }
    if (place.slot.set == Slot::kHeap) refuse_handle();
    if (storage == StorageClass::StorageBuffer) return open_buffer(std::move(place));
    const Type* element = place.type;
    while (element->kind == Type::Kind::array) element = element->element;
    // Slang declares an array of arrays of buffers as one of pointers to them.
    if (is_device_pointer(element)) return place;
    if (element != place.type) {
      fail(Errc::unsupported, "it has an array of constant buffers; put the array inside one");
    }
    place.kind = Place::Kind::uniform;
    return place;
  }

  [[noreturn]] static void refuse_handle() {
    fail(Errc::unsupported, "a handle refers to a read-only texture or a sampler");
  }

  template <class Make>
  Id choose(const Place& place, const Make& make) {
    Id chosen = 0;
    for (const auto& [condition, number] : place.choices) {
      const Id value = make(number);
      chosen = chosen == 0 ? value : b_->select(condition, value, chosen);
    }
    return chosen;
  }

  Id parameter(const Place& place, Intrinsic kind, const Type* type) {
    return choose(place, [&](Word element) {
      return b_->intrinsic(kind, type,
                           {form_.literal(parameters_.of_descriptor(place.slot, element))});
    });
  }

  Place open_buffer(Place place) {
    if (place.type->kind != Type::Kind::structure) return place;
    const Parameter& buffer =
        parameters_.at(parameters_.of_descriptor(place.slot, place.choices[0].number));
    const Type::Member& tail = place.type->members.at(place.type->members.size() - 1);
    const bool untyped = buffer.any_view || (buffer.size == 1 && buffer.dtype == DType::opaque);
    place.has_elements = tail.offset == 0 && (untyped || tail.type->stride == buffer.size);
    place.address = parameter(place, Intrinsic::buffer, form_.types.address);
    place.kind = Place::Kind::memory;
    return place;
  }

  // Each choice becomes one for every element of the array, whose numbers are `step` apart.
  void choose_element(Place& place, Id index, Word count, Word step) {
    if (count == 0 || count * place.choices.size() > kMaxArguments) {
      fail(Errc::unsupported,
           "it indexes an array of resources that is unbounded or longer than {}; "
           "use handles, or one buffer",
           kMaxArguments);
    }
    std::vector<Place::Choice> choices;
    for (const auto& [outer, number] : place.choices) {
      for (Word element = 0; element < count; ++element) {
        const Id same = b_->compare(OpIEqual, index, b_->like(index, element));
        choices.push_back(
            {outer != 0 ? b_->binary(OpLogicalAnd, outer, same) : same, number + element * step});
      }
    }
    place.choices = std::move(choices);
  }

  void advance(Place& place, Id index, Word stride, Word count) {
    const auto constant = form_.constant_at(index);
    if (place.kind == Place::Kind::memory) {
      place.address = b_->step(place.address, index, stride, count);
    } else if (constant) {
      for (Place::Choice& choice : place.choices) choice.number += word(*constant) * stride;
    } else if (place.kind == Place::Kind::uniform &&
               parameters_.is_one(place.slot, place.choices[0].number,
                                  std::uint64_t{count - 1} * stride + 1)) {
      const Id bytes = b_->binary(OpIMul, b_->convert(index, form_.types.u32), form_.u32(stride));
      place.index = place.index != 0 ? b_->binary(OpIAdd, place.index, bytes) : bytes;
    } else {
      choose_element(place, index, count, stride);
    }
  }

  Place part(Place place, Id index) {
    const Type& whole = *place.type;
    const auto member = word(form_.constant_at(index).value_or(0));
    place.type = whole.part(member);
    if (place.kind == Place::Kind::heap) {
      place.index = b_->convert(index, form_.types.u32);
    } else if (place.kind == Place::Kind::texel) {
      place.lane = index;
    } else if (place.kind == Place::Kind::descriptor) {
      Word inside = 1;
      for (const Type* at = place.type; at->kind == Type::Kind::array; at = at->element) {
        inside *= at->count;
      }
      advance(place, index, inside, whole.count);
      return open_buffer(std::move(place));
    } else if (whole.kind == Type::Kind::structure) {
      place.layout = whole.members.at(member);
      place.coherent |= place.layout.coherent;
      advance(place, form_.u32(place.layout.offset), 1, 0);
    } else if (whole.kind == Type::Kind::matrix) {
      const Word lane = place.type->scalar()->bytes();
      const Word apart =
          place.layout.matrix_stride != 0 ? place.layout.matrix_stride : place.type->bytes();
      place.lane_stride = place.layout.transposed ? apart : 0;
      advance(place, index, place.layout.transposed ? lane : apart, whole.count);
    } else if (whole.kind == Type::Kind::vector) {
      advance(place, index, place.lane_stride != 0 ? place.lane_stride : place.type->bytes(),
              whole.count);
    } else {
      advance(place, index, whole.stride,
              whole.count == 0 && place.has_elements ? kElements : whole.count);
    }
    return place;
  }

  // Slang makes `pointer - n` by negating n in its own type, which may be unsigned.
  Id distance(Id index) {
    const Word bits = form_.type_of(index)->bits;
    const Type* type = form_.types.integer(std::max(bits, 32U), true);
    if (form_[index].op == OpSNegate) {
      return b_->op(OpSNegate, type, {b_->convert(form_[index][0], type)});
    }
    return form_.constant_at(index) && bits >= 32 ? b_->convert(index, type) : index;
  }

  Place follow(Place place, const Instruction& chain) {
    std::size_t next = 1;
    if (chain.op == OpPtrAccessChain)
      advance(place, distance(chain[next++]), strides_[chain[0]], 0);
    for (; next < chain.operands.size(); ++next) place = part(std::move(place), chain[next]);
    return place;
  }

  // An address stays an instruction, since it may be used as a value.
  Id define(Id id, Instruction& one, Place place) {
    const Place& kept = places_[id] = std::move(place);
    if (kept.kind != Place::Kind::memory) return 0;
    strides_[id] = one.type->stride;
    one = {.op = OpCopyObject, .type = form_.types.address, .operands = {kept.address}};
    return id;
  }

  Id as_value(Id operand) {
    const auto place = place_of(operand);
    if (!place) return operand;
    if (place->kind == Place::Kind::memory) return place->address;
    if (place->kind == Place::Kind::texel && form_[operand].op == OpImageTexelPointer)
      return operand;
    fail(Errc::unsupported, "it takes the address of a uniform value or of a resource");
  }

  void pass_addresses(Instruction& one) {
    for (Id& operand : one.operands) {
      const auto place = place_of(operand);
      if (!place) continue;
      operand = as_value(operand);
      if (place->kind != Place::Kind::memory) continue;
      // A cooperative matrix's stride counts these.
      if (place->type->scalar()->is_scalar()) one.bits = place->type->bytes();
      if (is_atomic(one.op)) note_access(*place);
      // Only cooperative loads and stores state an alignment here.
      if (one.alignment != 0) one.coherent |= place->coherent;
    }
    if (one.op != OpPtrEqual && one.op != OpPtrNotEqual) return;
    for (Id& operand : one.operands) operand = b_->op(OpConvertPtrToU, form_.types.u64, {operand});
    one.op = one.op == OpPtrEqual ? OpIEqual : OpINotEqual;
  }

  void cast(Instruction& one, bool from_pointer) {
    const Id number = from_pointer ? b_->op(OpConvertPtrToU, form_.types.u64, {as_value(one[0])})
                                   : b_->bitcast(one[0], form_.types.u64);
    one.operands = {number};
    if (is_device_pointer(one.type)) one.op = OpConvertUToPtr;
  }

  // A byte buffer has to be aligned for the widest scalar that is taken from it.
  void note_access(const Place& place) {
    const Instruction& root = form_[root_of(form_, place.address)];
    if (root.is(Intrinsic::buffer) && parameters_.at(form_.literal_at(root[0])).size == 1) {
      parameters_.require_alignment(form_.literal_at(root[0]), place.type->scalar()->bytes());
    }
  }

  static bool is_one_access(const Place& place) {
    return !place.type->is_composite() ||
           (place.kind == Place::Kind::memory && place.type->kind == Type::Kind::vector &&
            place.lane_stride == 0);
  }

  Id access(const Place& place, Instruction made, const Type* type, const Instruction& model) {
    note_access(place);
    // What the source promises holds for the start of the whole value.
    const bool first = places_.contains(model[0]) && places_.at(model[0]).address == place.address;
    made.alignment = std::max(first ? model.alignment : 0, type->scalar()->bytes());
    made.coherent = model.coherent || place.coherent;
    return b_->emit(std::move(made));
  }

  Id load(const Place& place, const Instruction& model) {
    if (place.kind == Place::Kind::texel) return load_texel(place);
    if (!is_one_access(place)) {
      Ids parts;
      for (Word at = 0; at < place.type->parts(); ++at) {
        parts.push_back(load(part(place, form_.u32(at)), model));
      }
      return b_->op(OpCompositeConstruct, place.type, std::move(parts));
    }
    const Type* type = is_device_pointer(place.type) ? form_.types.address : place.type;
    if (place.kind == Place::Kind::descriptor) {
      if (place.coherent) coherent_images_.insert(type);
      return parameter(place, type == form_.types.address ? Intrinsic::buffer : Intrinsic::object,
                       type);
    }
    if (place.kind == Place::Kind::heap) {
      const bool sampled = type->op == OpTypeImage && type->words.at(4) == 1 &&
                           type->words.at(0) != word(spv::Dim::Buffer);
      if (!sampled && type->op != OpTypeSampler) refuse_handle();
      return b_->intrinsic(Intrinsic::heap, type, {place.index});
    }
    // A bool in memory is a byte.
    const Type* stored = type == form_.types.boolean ? form_.types.integer(8) : type;
    const Id value =
        place.kind == Place::Kind::memory
            ? access(place, {.op = OpLoad, .type = stored, .operands = {place.address}}, stored,
                     model)
            : choose(place, [&](Word offset) {
                return parameters_.read(*b_, stored, place.slot, offset, place.index);
              });
    return stored == type ? value : b_->compare(OpINotEqual, value, b_->like(value, 0));
  }

  void store(const Place& place, Id value, const Instruction& model) {
    if (place.kind == Place::Kind::texel) return store_texel(place, value);
    if (place.kind != Place::Kind::memory) {
      fail(Errc::unsupported, "it assigns to a uniform parameter; copy that into a variable first");
    }
    if (!is_one_access(place)) {
      for (Word at = 0; at < place.type->parts(); ++at) {
        store(part(place, form_.u32(at)), b_->extract(value, at), model);
      }
      return;
    }
    if (place.type == form_.types.boolean) {
      const Type* byte = form_.types.integer(8);
      value = b_->select(value, form_.constant(byte, 1), form_.constant(byte, 0));
    }
    access(place, {.op = OpStore, .operands = {place.address, value}},
           is_device_pointer(place.type) ? form_.types.address : place.type, model);
  }

  // resolve_chosen_resources finishes it, once it is known which buffers the address can be of.
  Id length(const Place& buffer, const Instruction& one) {
    const Type::Member& tail = buffer.type->members.at(form_.literal_at(one[1]));
    return b_->op(OpArrayLength, one.type,
                  {buffer.address, form_.literal(tail.type->stride), form_.literal(tail.offset)});
  }

  // Only atomics may point at a texel, but Slang also does it for `texture[place].a += 1`.
  Id point_at_texel(Id id, Instruction& one, const Place& image) {
    one.operands[0] = load(image, one);
    places_[id] = {
        .kind = Place::Kind::texel, .type = one.type->element, .address = one[0], .index = one[1]};
    return one.type->element->is_scalar() ? id : 0;
  }

  Id read_texel(const Place& place) {
    return b_->op(OpImageRead, form_.types.vector(place.type->scalar(), 4),
                  {place.address, place.index});
  }

  Id load_texel(const Place& place) {
    const Id texel = read_texel(place);
    if (place.lane != 0) return b_->op(OpVectorExtractDynamic, place.type, {texel, place.lane});
    if (place.type->is_scalar()) return b_->extract(texel, 0);
    Ids lanes;
    for (Word lane = 0; lane < place.type->count; ++lane) lanes.push_back(b_->extract(texel, lane));
    return b_->op(OpCompositeConstruct, place.type, std::move(lanes));
  }

  void store_texel(const Place& place, Id value) {
    if (place.lane != 0) {
      const Id texel = read_texel(place);
      value = b_->op(OpVectorInsertDynamic, form_.type_of(texel), {texel, value, place.lane});
    }
    b_->op(OpImageWrite, nullptr, {place.address, place.index, value});
  }

  Form& form_;
  Parameters parameters_;
  Builder* b_ = nullptr;
  std::unordered_map<Id, Place> places_;
  std::set<const Type*> coherent_images_;
  std::unordered_map<Id, Word> strides_;  ///< That OpPtrAccessChain steps by from each pointer.
};

}  // namespace

void bind_arguments(Form& form, const Interface& interface) {
  ArgumentBinder(form, interface).run();
}

}  // namespace plait::shader
