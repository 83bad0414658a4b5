// The checks of device memory. Where an access has one index over a buffer's elements, that index
// is compared with a count. Any other is checked by its offset in bytes.
#include <algorithm>
#include <unordered_map>

#include "shader/access.hpp"
#include "shader/passes/checks.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

Id offset_after(Builder& b, Id offset, const Route& route) {
  for (const auto* steps : {&route.open, &route.arrays}) {
    for (const Instruction* step : *steps) {
      const Id index = b.convert((*step)[1], b.form.type_of(offset));
      offset = b.binary(OpIAdd, offset,
                        b.binary(OpIMul, index, b.like(offset, b.form.literal_at((*step)[2]))));
    }
  }
  return b.binary(OpIAdd, offset, b.like(offset, std::uint64_t(route.constant)));
}

/// The buffer that an address lies in, and how many bytes past its start.
struct Origin {
  Id parameter = 0, offset = 0;
};

/// Gives each variable that holds an address two more, which hold the origin of that address.
class Origins {
 public:
  Origins(Form& form, const Type* offsets) : form_(form), offsets_(offsets) {
    for_each_instruction(form, form.entry().body, [&](Id, const Instruction& one) {
      if (one.op == OpStore && holds_address(one[0])) note_buffers(one[1]);
    });
  }

  /// Call it on each load and store, in the order of the program.
  void follow(Builder& b, Id id, const Instruction& access) {
    if (!holds_address(access[0])) return;
    const Origin places = places_for(b, access[0]);
    if (access.op == OpLoad) {
      loaded_[id] = {b.load(places.parameter), b.load(places.offset)};
      return;
    }
    const Origin origin = of(b, access[1]);
    b.store(places.parameter, origin.parameter);
    b.store(places.offset, origin.offset);
  }

  Origin of(Builder& b, Id address) {
    const Route route = route_to(form_, address);
    const Instruction& root = form_[route.root];
    Origin origin = {form_.u32(root.is(Intrinsic::buffer) ? form_.literal_at(root[0]) : kNoBuffer),
                     form_.constant(offsets_, 0)};
    if (const auto found = loaded_.find(route.root); found != loaded_.end()) origin = found->second;
    if (root.op == OpSelect) {
      const Origin yes = of(b, root[1]), no = of(b, root[2]);
      origin = {b.select(root[0], yes.parameter, no.parameter),
                b.select(root[0], yes.offset, no.offset)};
    }
    return {origin.parameter, offset_after(b, origin.offset, route)};
  }

  bool knows(Id address) const { return loaded_.contains(address); }
  /// The buffers that a variable can point into.
  const std::set<Word>& kept() const { return kept_; }

 private:
  static constexpr Word kNoBuffer = ~Word{0};

  bool holds_address(Id pointer) const {
    const Instruction& root = form_[root_of(form_, pointer)];
    return root.op == OpVariable && root.type->storage == StorageClass::Function &&
           form_.type_of(pointer)->element == form_.types.address;
  }

  void note_buffers(Id address) {
    const Instruction& root = form_[root_of(form_, address)];
    for (std::size_t side = 1; root.op == OpSelect && side <= 2; ++side) note_buffers(root[side]);
    if (root.is(Intrinsic::buffer)) kept_.insert(form_.literal_at(root[0]));
  }

  Origin places_for(Builder& b, Id pointer) {
    const Id variable = root_of(form_, pointer);
    const auto beside = [&](Id& twin, const Type* type) {
      const Word count = form_.type_of(variable)->element->count;
      if (twin == 0)
        twin = form_.variable(pointer == variable ? type : form_.types.array(type, count));
      return pointer == variable ? twin : b.chain(twin, form_[pointer][1]);
    };
    Origin& twins = twins_[variable];
    return {beside(twins.parameter, form_.types.u32), beside(twins.offset, offsets_)};
  }

  Form& form_;
  const Type* offsets_;
  std::set<Word> kept_;
  std::unordered_map<Id, Origin> twins_, loaded_;
};

class BufferChecker {
 public:
  BufferChecker(Form& form, const Profile& profile, const std::set<Word>& trusted)
      : form_(form),
        trusted_(trusted),
        offsets_(form.types.integer(profile.has_wide_integers ? 64 : 32, true)),
        origins_(form, offsets_) {}

  void run() {
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& one) {
      b_ = &builder;
      if (one.op == OpLoad || one.op == OpStore) origins_.follow(builder, id, one);
      const auto is_address = [&](Id value) { return form_.type_of(value) == form_.types.address; };
      if (!std::ranges::any_of(one.operands, is_address)) return id;
      if (const Word bytes = bytes_touched(form_, one); bytes != 0 && is_address(one[0])) {
        guard(one.operands[0], {bytes});
      }
      for (const Stretch& stretch : cooperative_stretches(builder, one)) {
        if (is_address(one[stretch.operand])) guard(one.operands[stretch.operand], {1, stretch});
      }
      return id;
    });
  }

 private:
  /// What is touched at an address.
  struct Extent {
    Word bytes = 0;
    Stretch stretch = {};
  };

  void guard(Id& address, const Extent& extent) {
    inside_ = form_.boolean(true);
    check_address(address, {}, extent, form_.boolean(true));
    address = b_->intrinsic(Intrinsic::only_if, form_.types.address, {address, inside_});
  }

  void add(const IndexCheck& check) {
    inside_ = b_->binary(OpLogicalAnd, inside_, build_check(*b_, check));
  }

  const Parameter& buffer(Word parameter) const { return form_.signature.parameters.at(parameter); }
  // Only Plait's own code indexes a neural layer, whose shape is compared when it is passed.
  bool is_checked(Word parameter) const {
    const Parameter& own = buffer(parameter);
    return !own.any_view && own.inputs == 0 && !trusted_.contains(parameter);
  }
  bool counts_bytes(Word parameter) const {
    return buffer(parameter).size == 1 && buffer(parameter).dtype == DType::opaque;
  }
  Id count_of(Word parameter) {
    return b_->argument(form_.types.integer(offsets_->bits), parameter,
                        offsetof(hal::BufferArgument, count));
  }

  void check_address(Id address, const Route& rest, const Extent& extent, Id applies) {
    const Route route = route_to(form_, address, rest);
    const Instruction& root = form_[route.root];
    if (root.op == OpSelect) {
      const Id other = b_->op(OpLogicalNot, form_.types.boolean, {root[0]});
      check_address(root[1], route, extent, b_->binary(OpLogicalAnd, applies, root[0]));
      check_address(root[2], route, extent, b_->binary(OpLogicalAnd, applies, other));
      return;
    }
    if (root.is(Intrinsic::buffer) && is_checked(form_.literal_at(root[0]))) {
      check_buffer(form_.literal_at(root[0]), route, extent, applies);
    } else if (origins_.knows(route.root)) {
      const Origin origin = origins_.of(*b_, route.root);
      const Id offset = offset_after(*b_, origin.offset, route);
      for (const Word parameter : origins_.kept()) {
        if (!is_checked(parameter)) continue;
        const Id meant = b_->compare(OpIEqual, origin.parameter, form_.u32(parameter));
        check_offset(parameter, offset, extent, b_->binary(OpLogicalAnd, applies, meant));
      }
    }
    for (const Instruction* step : route.arrays) {
      const Id length = form_.u32(form_.literal_at((*step)[3]));
      const bool is_named = !root.is(Intrinsic::buffer);
      add({.index = (*step)[1],
           .limit = length,
           .kind = is_named ? Site::Kind::named : Site::Kind::array,
           .subject =
               form_.literal_at(is_named ? form_.string("an array behind a pointer") : root[0]),
           .detail = length,
           .applies = applies});
    }
  }

  void check_buffer(Word parameter, const Route& route, const Extent& extent, Id applies) {
    const auto size = std::int64_t(buffer(parameter).size);
    const Instruction* step = route.open.empty() ? nullptr : route.open[0];
    const std::int64_t stride = step != nullptr ? form_.literal_at((*step)[2]) : size;
    const std::int64_t end = route.end(extent.bytes);
    const bool is_plain = route.open.size() <= 1 && route.constant >= 0 && extent.stretch.last == 0;
    if (buffer(parameter).rank != 0) {
      const bool has_axes = step != nullptr && check_axes(parameter, (*step)[1], applies);
      if (has_axes && is_plain && end <= size) return;
    } else if (is_plain && step == nullptr && route.within < size) {
      const Id last = form_.constant(offsets_, std::uint64_t((end - 1) / size));
      return add(of_element(parameter, last, count_of(parameter), applies));
    } else if (is_plain && stride != 0 && stride % size == 0 && route.within < stride) {
      // After a pointer has moved on by an element or more, a negative index may be right.
      const bool may_go_back = form_.literal_at((*step)[3]) == 0 && route.constant >= stride &&
                               form_.type_of((*step)[1])->is_signed;
      if (!may_go_back) return check_index(parameter, *step, route, end, applies);
    }
    check_offset(parameter, offset_after(*b_, form_.constant(offsets_, 0), route), extent, applies);
  }

  IndexCheck of_element(Word parameter, Id index, Id limit, Id applies) {
    return {.index = index,
            .limit = limit,
            .kind = counts_bytes(parameter) ? Site::Kind::bytes : Site::Kind::element,
            .subject = parameter,
            .detail = form_.u32(counts_bytes(parameter) ? 1 : 0),
            .applies = applies};
  }

  // Each index moves on by `apart` elements, and the access ends `reached` elements after that.
  void check_index(Word parameter, const Instruction& step, const Route& route, std::int64_t end,
                   Id applies) {
    const std::uint64_t size = buffer(parameter).size;
    const std::uint64_t apart = form_.literal_at(step[2]) / size, reached = (end + size - 1) / size;
    const Id count = count_of(parameter);
    Id limit = count;
    if (reached > apart) {
      const Id spare = b_->like(count, reached - apart);
      limit = b_->binary(OpISub, b_->math(GLSLstd450UMax, {count, spare}), spare);
    } else if (reached < apart) {
      limit = b_->binary(OpIAdd, count, b_->like(count, apart - reached));
    }
    limit = b_->binary(OpUDiv, limit, b_->like(count, apart));
    IndexCheck check = of_element(parameter, step[1], limit, applies);
    if (apart != 1 || reached != 1) {
      // A byte buffer's offsets are unsigned, of 32 bits.
      const bool bytes = counts_bytes(parameter);
      const Type* type = bytes && form_.type_of(step[1])->bits <= 32 ? form_.types.u32 : offsets_;
      const Id start = b_->binary(OpIMul, b_->convert(step[1], type), form_.constant(type, apart));
      check.shown =
          b_->binary(OpIAdd, start, form_.constant(type, bytes ? route.constant : reached - 1));
      if (bytes) check.detail = form_.u32(word(end - route.constant));
    }
    add(check);
  }

  // A tensor's offset is a sum of products, each of a stride and the index along one axis.
  bool check_axes(Word parameter, Id offset, Id applies) {
    const Instruction& made = form_[offset];
    if (made.op == OpIAdd || made.op == OpIMul || made.op == OpBitcast) {
      bool found = false;
      for (const Id operand : made.operands) found |= check_axes(parameter, operand, applies);
      return found;
    }
    if (!made.is(Intrinsic::axis)) return false;
    const Instruction& extent = form_[made[1]];
    const auto at = extent.is(Intrinsic::argument) ? form_.constant_at(extent[1]) : std::nullopt;
    const Word axis = word((at.value_or(16) - sizeof(hal::BufferArgument)) / sizeof(std::int64_t));
    add({.index = made.operands.back(),
         .limit = made[1],
         .kind = Site::Kind::axis,
         .subject = parameter,
         .detail = form_.u32(axis),
         .applies = applies});
    return true;
  }

  // The elements from a tensor's lowest address to its highest, and how far the lowest lies before
  // the element whose indices are zero.
  std::pair<Id, Id> hull_of(Word parameter) {
    const Word rank = word(buffer(parameter).rank);
    const Id zero = form_.constant(offsets_, 0), one = form_.constant(offsets_, 1);
    Id count = one, before = zero;
    for (Word axis = 0; axis < rank; ++axis) {
      const auto field = [&](Word at) {
        return b_->argument(offsets_, parameter, sizeof(hal::BufferArgument) + 8 * at);
      };
      const Id reach = b_->binary(OpIMul, b_->binary(OpISub, field(axis), one), field(rank + axis));
      count = b_->binary(OpIAdd, count, b_->math(GLSLstd450SAbs, {reach}));
      before = b_->binary(OpISub, before, b_->math(GLSLstd450SMin, {reach, zero}));
    }
    const Id is_empty =
        b_->compare(OpIEqual, count_of(parameter), b_->like(count_of(parameter), 0));
    return {b_->select(is_empty, zero, count), before};
  }

  // The first and the last byte each have to be in an element.
  void check_offset(Word parameter, Id offset, const Extent& extent, Id applies) {
    const Id size = b_->like(offset, buffer(parameter).size), zero = b_->like(offset, 0);
    const auto [count, before] = buffer(parameter).rank != 0
                                     ? hull_of(parameter)
                                     : std::pair(b_->bitcast(count_of(parameter), offsets_), zero);
    const Id limit = b_->binary(OpIMul, count, size);
    const auto within = [&](Id given, Word otherwise) {
      return given != 0 ? b_->convert(given, offsets_) : b_->like(offset, otherwise);
    };
    for (const Id past :
         {within(extent.stretch.first, 0), within(extent.stretch.last, extent.bytes - 1)}) {
      const Id byte = b_->binary(OpIAdd, offset, past);
      IndexCheck check = of_element(
          parameter, b_->binary(OpIAdd, byte, b_->binary(OpIMul, before, size)), limit, applies);
      const Id down = b_->select(b_->compare(OpSLessThan, byte, zero),
                                 b_->like(offset, buffer(parameter).size - 1), zero);
      check.shown = b_->binary(OpSDiv, b_->binary(OpISub, byte, down), size);
      add(check);
    }
  }

  Form& form_;
  const std::set<Word>& trusted_;
  const Type* offsets_;
  Origins origins_;
  Builder* b_ = nullptr;
  Id inside_ = 0;  ///< Whether the checks of the current access hold.
};

}  // namespace

void check_buffer_indices(Form& form, const Profile& profile, const std::set<Word>& trusted) {
  BufferChecker(form, profile, trusted).run();
}

}  // namespace plait::shader
