// Slang declares Buffer<T> as an image, and Sampler2D as one object. In Plait the first is a buffer
// like any other, and the second is two parameters. This runs once every resource is a parameter or
// a selection among parameters.
#include <cstddef>

#include "base/error.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool is_typed_buffer(const Type* type) {
  return type != nullptr && type->op == OpTypeImage && type->words.at(0) == word(spv::Dim::Buffer);
}

class TypedBufferAccess {
 public:
  TypedBufferAccess(Builder& builder, const Instruction& access)
      : b_(builder), form_(builder.form), it_(access) {}

  Id lower() {
    switch (it_.op) {
      case OpImageQuerySize:
        return b_.convert(of_chosen(it_[0], &TypedBufferAccess::count_of), it_.type);
      case OpImageTexelPointer:
        return element_address();
      case OpImageWrite:
        return store(element_address()), 0;
      default:
        return load(element_address());
    }
  }

 private:
  Id count_of(Word parameter) {
    return b_.argument(form_.types.u32, parameter, offsetof(hal::BufferArgument, count));
  }

  // An image's type does not say how many lanes its elements have, but a parameter does.
  Id address_of(Word parameter) {
    const Parameter& buffer = form_.signature.parameters.at(parameter);
    const Type* scalar = form_.types.of(buffer.dtype == DType::boolean ? DType::u8 : buffer.dtype);
    element_ = form_.types.vector(scalar, word(buffer.size / scalar->bytes()));
    return b_.intrinsic(Intrinsic::buffer, form_.types.address, {form_.literal(parameter)});
  }

  Id of_chosen(Id image, Id (TypedBufferAccess::*property)(Word)) {
    const Instruction& made = form_[image];
    if (made.is(Intrinsic::object)) return (this->*property)(form_.literal_at(made[0]));
    if (made.op != OpSelect) fail(Errc::unsupported, "it uses a Buffer that is no parameter");
    const Id yes = of_chosen(made[1], property), no = of_chosen(made[2], property);
    return b_.select(made[0], yes, no);
  }

  Id element_address() {
    const Id start = of_chosen(it_[0], &TypedBufferAccess::address_of);
    return b_.step(start, it_[1], element_->bytes(), kElements);
  }

  Id lane_of(Id value, Word lane) {
    return form_.type_of(value)->is_scalar() ? value : b_.extract(value, lane);
  }

  Id access(Instruction made) {
    made.alignment = element_->scalar()->bytes();
    made.coherent = it_.coherent;
    return b_.emit(std::move(made));
  }

  Id joined(const Type* type, Ids lanes) {
    return type->is_scalar() ? lanes.front() : b_.op(OpCompositeConstruct, type, std::move(lanes));
  }

  Id load(Id address) {
    const Id element = access({.op = OpLoad, .type = element_, .operands = {address}});
    const Type* wanted = it_.type->scalar();
    Ids lanes(it_.type->lanes(), form_.constant(wanted, 0));
    for (Word lane = 0; lane < lanes.size() && lane < element_->lanes(); ++lane) {
      lanes[lane] = b_.convert(lane_of(element, lane), wanted);
    }
    return joined(it_.type, std::move(lanes));
  }

  void store(Id address) {
    Ids lanes;
    for (Word lane = 0; lane < element_->lanes(); ++lane) {
      lanes.push_back(b_.convert(lane_of(it_[2], lane), element_->scalar()));
    }
    access({.op = OpStore, .operands = {address, joined(element_, std::move(lanes))}});
  }

  Builder& b_;
  Form& form_;
  const Instruction& it_;
  const Type* element_ = nullptr;
};

// The sampler's parameter follows the texture's.
Id split_pair(Builder& b, Id id, const Instruction& one) {
  Form& form = b.form;
  if (one.is(Intrinsic::object)) {
    const Type* sampler = form.types.intern({.kind = Type::Kind::opaque, .op = OpTypeSampler});
    const Id texture = b.intrinsic(Intrinsic::object, one.type->element, {one[0]});
    const Id next = form.literal(form.literal_at(one[0]) + 1);
    return b.op(OpSampledImage, one.type,
                {texture, b.intrinsic(Intrinsic::object, sampler, {next})});
  }
  if (one.op != OpSelect) return id;
  const Instruction &yes = form[one[1]], &no = form[one[2]];
  if (yes.op != OpSampledImage || no.op != OpSampledImage) return id;
  const Id texture = b.select(one[0], yes[0], no[0]);
  return b.op(OpSampledImage, one.type, {texture, b.select(one[0], yes[1], no[1])});
}

}  // namespace

void lower_typed_resources(Form& form) {
  rewrite(form, form.entry(), [&](Builder& b, Id id, Instruction& one) {
    if (one.type != nullptr && one.type->op == OpTypeSampledImage) return split_pair(b, id, one);
    if (one.op == OpImage && form[one[0]].op == OpSampledImage) return form[one[0]][0];
    const bool uses_image = one.op == OpImageFetch || one.op == OpImageRead ||
                            one.op == OpImageWrite || one.op == OpImageQuerySize ||
                            one.op == OpImageTexelPointer;
    if (!uses_image || !is_typed_buffer(form.type_of(one[0]))) return id;
    return TypedBufferAccess(b, one).lower();
  });
}

}  // namespace plait::shader
