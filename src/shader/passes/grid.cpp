// The grid's header says where this launch lies in the whole grid, and which threads are inside.
#include <array>
#include <bit>

#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;
using spv::BuiltIn;
using Axes = std::array<Id, 3>;

class GridGuard {
 public:
  GridGuard(Form& form, const GridRules& rules)
      : form_(form), rules_(rules), size_(form.signature.group_size) {}

  void run() {
    Nodes start;
    Builder b(form_, start);
    place_thread(b);
    const Id first = read_header(b);
    Id runs = b.load(counted_);
    for (Word axis = 0; axis < 3; ++axis) {
      group_[axis] = group(b, first, axis);
      runs = b.binary(OpLogicalAnd, runs, is_inside(b, axis));
    }
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& one) {
      if (!one.is(Intrinsic::built_in)) return id;
      const Id value =
          provide(builder, BuiltIn{form_.literal_at(one[0])}, form_.literal_at(one[1]));
      return value != 0 ? builder.bitcast(value, one.type) : id;
    });
    b.branch(runs, [&](Builder& inside) {
      for (Node& node : form_.entry().body) inside.append(std::move(node));
    });
    form_.entry().body = std::move(start);
    simplify(form_);
  }

 private:
  Id header(Builder& b, std::size_t field, Word axis) {
    return b.argument(form_.types.u32, kHeader, word(field) + 4 * axis);
  }
  Id threads(Builder& b, Word axis) { return header(b, offsetof(hal::GridHeader, threads), axis); }

  void place_thread(Builder& b) {
    Word below = 1;
    for (Word axis = 0; axis < 3; below *= size_[axis++]) {
      // An axis of one thread has a known index, which a driver's compiler may not see.
      if (size_[axis] == 1) {
        local_[axis] = form_.u32(0);
      } else if (rules_.flat) {
        const Id row = b.binary(OpUDiv, b.built_in(BuiltIn::LocalInvocationId), form_.u32(below));
        local_[axis] = b.binary(OpUMod, row, form_.u32(size_[axis]));
      } else {
        local_[axis] = b.built_in(BuiltIn::LocalInvocationId, axis);
      }
    }
  }

  /// Returns an array with the first group. `counts_` gets the indirect counts, and `counted_`
  /// whether they include this group.
  Id read_header(Builder& b) {
    const Type* three = form_.types.array(form_.types.u32, 3);
    const Id first = form_.variable(three);
    counts_ = form_.variable(three);
    counted_ = form_.variable(form_.types.boolean);
    b.store(counted_, form_.boolean(true));
    const auto set = [&](Builder& in, Id array, const auto& value) {
      for (Word axis = 0; axis < 3; ++axis) in.store(in.chain(array, form_.u32(axis)), value(axis));
    };
    set(b, first, [&](Word) { return form_.u32(0); });
    set(b, counts_, [&](Word) { return form_.u32(~Word{0}); });
    const Id needed = rules_.needs_header ? rules_.needs_header(b) : form_.boolean(true);
    b.branch(needed, [&](Builder& in) {
      if (rules_.before_header) rules_.before_header(in);
      if (rules_.splits) {
        set(in, first,
            [&](Word axis) { return header(in, offsetof(hal::GridHeader, first_group), axis); });
      }
      if (!rules_.indirect) return;
      const Id indirect =
          in.argument(form_.types.u64, kHeader, offsetof(hal::GridHeader, indirect));
      in.branch(in.compare(OpINotEqual, indirect, in.like(indirect, 0)), [&](Builder& given) {
        const Id address = given.op(OpConvertUToPtr, form_.types.address, {indirect});
        set(given, counts_, [&](Word axis) {
          return given.load(given.step(address, form_.u32(axis), 4), form_.types.u32);
        });
        Id counted = form_.boolean(true);
        for (Word axis = 0; axis < 3; ++axis) {
          const Id below =
              given.compare(OpULessThan, group(given, first, axis), count(given, axis));
          counted = given.binary(OpLogicalAnd, counted, below);
        }
        given.store(counted_, counted);
      });
    });
    return first;
  }

  Id group(Builder& b, Id first, Word axis) {
    const Id launched = b.built_in(BuiltIn::WorkgroupId, axis);
    return b.binary(OpIAdd, launched, b.load(b.chain(first, form_.u32(axis))));
  }
  Id count(Builder& b, Word axis) { return b.load(b.chain(counts_, form_.u32(axis))); }
  Id group_start(Builder& b, Word axis) {
    return b.binary(OpIMul, group_[axis], form_.u32(size_[axis]));
  }

  Id is_inside(Builder& b, Word axis) {
    if (form_.signature.whole_groups || (rules_.exact && size_[axis] == 1))
      return form_.boolean(true);
    const Id start = group_start(b, axis), extent = threads(b, axis);
    // Where the group's size does not divide 2^32, the index of a thread past the grid can wrap.
    return std::has_single_bit(size_[axis])
               ? b.compare(OpULessThan, b.binary(OpIAdd, start, local_[axis]), extent)
               : b.compare(OpULessThan, local_[axis], b.binary(OpISub, extent, start));
  }

  Id provide(Builder& b, BuiltIn which, Word axis) {
    switch (which) {
      case BuiltIn::WorkgroupId:
        return group_.at(axis);
      case BuiltIn::LocalInvocationId:
        return local_.at(axis);
      case BuiltIn::GlobalInvocationId:
        return b.binary(OpIAdd, group_start(b, axis), local_.at(axis));
      case BuiltIn::LocalInvocationIndex: {
        const Id row =
            b.binary(OpIAdd, b.binary(OpIMul, local_[2], form_.u32(size_[1])), local_[1]);
        return b.binary(OpIAdd, b.binary(OpIMul, row, form_.u32(size_[0])), local_[0]);
      }
      case BuiltIn::NumWorkgroups: {
        const Id last = b.binary(OpUDiv, b.binary(OpISub, threads(b, axis), form_.u32(1)),
                                 form_.u32(size_.at(axis)));
        return b.math(GLSLstd450UMin, {b.binary(OpIAdd, last, form_.u32(1)), count(b, axis)});
      }
      default:
        return 0;
    }
  }

  Form& form_;
  const GridRules& rules_;
  std::array<Word, 3> size_;
  Axes group_ = {}, local_ = {};
  Id counts_ = 0, counted_ = 0;
};

}  // namespace

void guard_grid(Form& form, const GridRules& rules) { GridGuard(form, rules).run(); }

}  // namespace plait::shader
