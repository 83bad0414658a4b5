// Fills and copies as bodies, in which a thread moves one element.
#include "shader/builder.hpp"
#include "shader/fuse/body.hpp"

namespace plait::shader {
namespace {

Body transfer_body(Parameter source, DType scalar, Word bytes) {
  Form form;
  const bool fills = !source.access;
  form.signature.parameters = {std::move(source), {"to", Access::write, DType::opaque, bytes}};
  const Word width = word(size_of(scalar));
  // Integers keep every bit, which a float that passes through a driver's registers may not.
  const Type* type = width == 8 ? form.types.of(scalar) : form.types.integer(8 * width);
  Builder b(form, form.functions.emplace_back().body);
  const auto place = [&](Word parameter, Word offset) {
    const Id start = b.intrinsic(Intrinsic::buffer, form.types.address, {form.literal(parameter)});
    return b.step(start, form.u32(offset), 1);
  };
  for (Word offset = 0; offset < bytes; offset += width) {
    const Id value = fills ? b.argument(type, 0, offset) : b.load(place(0, offset), type);
    b.store(place(1, offset), value);
  }
  return make_body(std::move(form), fills ? std::set<Word>{1} : std::set<Word>{0, 1});
}

}  // namespace

Body copy_body(DType scalar, Word bytes) {
  return transfer_body({"from", Access::read, DType::opaque, bytes}, scalar, bytes);
}

Body fill_body(DType scalar, Word bytes) {
  return transfer_body({"pattern", std::nullopt, DType::opaque, bytes}, scalar, bytes);
}

}  // namespace plait::shader
