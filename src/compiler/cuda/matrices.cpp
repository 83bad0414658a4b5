#include "compiler/cuda/matrices.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "shader/passes/passes.hpp"

namespace plait::compiler {
namespace {

using shader::Builder;
using shader::Id;
using shader::Ids;
using shader::Instruction;
using shader::Op;
using shader::Type;
using shader::Word;

constexpr Word kTileSide = 8, kLongestSide = 64, kWarpLanes = 32;

bool is_matrix(const Type* type) {
  return type != nullptr && type->op == Op::OpTypeCooperativeMatrixKHR;
}

struct MatrixShape {
  explicit MatrixShape(const Type* matrix)
      : rows(matrix->words.at(1)),
        columns(matrix->words.at(2)),
        right_factor(matrix->words.at(3) == shader::word(spv::CooperativeMatrixUse::MatrixBKHR)) {}
  Word per_lane() const { return rows * columns / kWarpLanes; }

  Word rows, columns;
  bool right_factor;
};

void require_warp_can_hold(const Type* matrix) {
  const MatrixShape shape(matrix);
  const auto fits = [](Word side) {
    return side != 0 && side % kTileSide == 0 && side <= kLongestSide;
  };
  const bool in_warp = matrix->words.at(0) == shader::word(spv::Scope::Subgroup);
  if (in_warp && fits(shape.rows) && fits(shape.columns) && matrix->element->bits <= 32) return;
  fail(Errc::unsupported,
       "it has cooperative matrices of {}x{} {}{}, but those of CUDA are in one subgroup, with "
       "sides that are multiples of {} up to {}, and elements of at most 32 bits",
       shape.rows, shape.columns, to_text(*matrix->element), in_warp ? "" : " beyond a subgroup",
       kTileSide, kLongestSide);
}

class MatrixSpreader {
 public:
  MatrixSpreader(shader::Form& form, const shader::Profile& profile, int generation)
      : form_(form), profile_(profile), generation_(generation) {}

  void run() {
    for_each_instruction(form_, [&](Id id, const Instruction& one) {
      retype(id);
      for (const Id operand : one.operands) retype(operand);
    });
    rewrite(form_, [&](Builder& code, Id id, Instruction& one) { return visit(code, id, one); });
  }

 private:
  const Type* spread(const Type* type) {
    if (is_matrix(type)) {
      require_warp_can_hold(type);
      return form_.types.vector(type->element, MatrixShape(type).per_lane());
    }
    const bool holds =
        type != nullptr && (type->kind == Type::Kind::array || type->kind == Type::Kind::pointer);
    const Type* element = holds ? spread(type->element) : nullptr;
    if (!holds || element == type->element) return type;
    return type->kind == Type::Kind::array ? form_.types.array(element, type->count)
                                           : form_.types.pointer(element, type->storage);
  }

  void retype(Id id) {
    Instruction& one = form_[id];
    const Type* before = std::exchange(one.type, spread(one.type));
    if (before == one.type) return;
    // The initial value of a table is in no tree.
    for (const Id operand : one.operands) retype(operand);
    if (!is_matrix(before)) return;
    matrices_[id] = before;
    if (one.op != Op::OpConstantNull && one.op != Op::OpConstantComposite) return;
    const Id filling = one.operands.empty() ? form_.constant(before->element, 0) : one[0];
    one.op = Op::OpConstantComposite;
    one.operands.assign(one.type->count, filling);
  }

  Fragment fragment(Builder& code, Id matrix) {
    const Type* type = matrices_.at(matrix);
    const MatrixShape shape(type);
    Fragment made = {shape.rows / kTileSide, shape.columns / kTileSide, type->element};
    for (Word at = 0; at < shape.per_lane(); ++at) made.values.push_back(code.extract(matrix, at));
    return made;
  }

  // The instruction keeps its id, and so its entry in `matrices_`.
  static Id construct(Id id, Instruction& one, Ids values) {
    one = {.op = Op::OpCompositeConstruct, .type = one.type, .operands = std::move(values)};
    return id;
  }

  Id each_element(Builder& code, Id id, Instruction& one) {
    Instruction scalar = one;
    scalar.type = one.type->element;
    if (one.op == Op::OpMatrixTimesScalar) {
      scalar.op = scalar.type->is_floating() ? Op::OpFMul : Op::OpIMul;
    }
    Ids values;
    for (Word at = 0; at < one.type->count; ++at) {
      for (std::size_t operand = 0; operand < one.operands.size(); ++operand) {
        if (!matrices_.contains(one[operand])) continue;
        scalar.operands[operand] = code.extract(one[operand], at);
      }
      values.push_back(emit_defined(code, scalar, profile_));
    }
    return construct(id, one, std::move(values));
  }

  // An index past a lane's elements reaches the last.
  Id within(Builder& code, Id index, Word count) {
    return code.math(GLSLstd450UMin, {code.convert(index, form_.types.u32), form_.u32(count - 1)});
  }

  Id index_in(Builder& code, Id index, Id matrix) {
    const bool literal = form_[index].is(shader::Intrinsic::literal);
    return within(code, literal ? form_.u32(form_.literal_at(index)) : index,
                  form_.type_of(matrix)->count);
  }

  Id element_at(Builder& code, Id matrix, Id given) {
    const Id index = index_in(code, given, matrix);
    const Ids values = fragment(code, matrix).values;
    Id chosen = values.front();
    for (Word at = 1; at < values.size(); ++at) {
      chosen = code.select(code.compare(Op::OpIEqual, index, form_.u32(at)), values[at], chosen);
    }
    return chosen;
  }

  Ids with_element(Builder& code, Id matrix, Id given, Id value) {
    const Id index = index_in(code, given, matrix);
    Ids values = fragment(code, matrix).values;
    for (Word at = 0; at < values.size(); ++at) {
      values[at] = code.select(code.compare(Op::OpIEqual, index, form_.u32(at)), value, values[at]);
    }
    return values;
  }

  void describe_access(Builder& code, Id id, Instruction& one) {
    const bool stores = one.op == Op::OpCooperativeMatrixStoreKHR;
    const Id matrix = stores ? one[1] : id;
    const MatrixShape shape(matrices_.at(matrix));
    const auto layout = form_.constant_at(one[stores ? 2 : 1]);
    if (!layout || *layout > shader::word(spv::CooperativeMatrixLayout::ColumnMajorKHR)) {
      fail(Errc::unsupported, "a cooperative matrix lies in memory by rows or by columns");
    }
    const bool row_major = *layout == shader::word(spv::CooperativeMatrixLayout::RowMajorKHR);
    one.operands = {one[0],
                    code.convert(one[stores ? 3 : 2], form_.types.u32),
                    form_.literal((row_major ? shape.rows : shape.columns) / kTileSide),
                    form_.literal((row_major ? shape.columns : shape.rows) / kTileSide),
                    form_.literal(row_major ? 1 : 0),
                    form_.literal(shape.right_factor ? 1 : 0)};
    if (stores) one.operands.push_back(matrix);
  }

  Id multiply(Builder& code, Id id, Instruction& one) {
    constexpr auto kSaturates = spv::CooperativeMatrixOperandsMask::SaturatingAccumulationKHR;
    const Word flags = one.operands.size() > 3 ? form_.literal_at(one[3]) : 0;
    Fragment a = fragment(code, one[0]), b = fragment(code, one[1]), c = fragment(code, one[2]);
    return construct(
        id, one,
        multiply_fragments(code, profile_, generation_, std::move(a), std::move(b), std::move(c),
                           one.type->element, (flags & shader::word(kSaturates)) != 0));
  }

  void bound_element_pointer(Builder& code, Instruction& chain) {
    const Type* held = form_.type_of(chain[0])->element;
    const bool in_array = held->kind == Type::Kind::array;
    const Type* part = in_array ? held->element : held;
    // Only groupshared memory has other vectors.
    if (chain.type->storage == shader::StorageClass::Workgroup ||
        part->kind != Type::Kind::vector || chain.operands.size() != (in_array ? 3 : 2)) {
      return;
    }
    chain.operands.back() = within(code, chain.operands.back(), part->count);
  }

  Id visit(Builder& code, Id id, Instruction& one) {
    const bool gives_matrix = matrices_.contains(id);
    switch (one.op) {
      case Op::OpCooperativeMatrixLoadKHR:
      case Op::OpCooperativeMatrixStoreKHR:
        return describe_access(code, id, one), id;
      case Op::OpCooperativeMatrixMulAddKHR:
        return multiply(code, id, one);
      case Op::OpCooperativeMatrixLengthKHR:
        return form_.constant(one.type, form_.type_of(one[0])->count);
      case Op::OpAccessChain:
        return bound_element_pointer(code, one), id;
      case Op::OpCompositeExtract:
      case Op::OpVectorExtractDynamic:
        return matrices_.contains(one[0]) ? element_at(code, one[0], one[1]) : id;
      case Op::OpCompositeInsert:
        return gives_matrix ? construct(id, one, with_element(code, one[1], one[2], one[0])) : id;
      case Op::OpVectorInsertDynamic:
        return gives_matrix ? construct(id, one, with_element(code, one[0], one[2], one[1])) : id;
      case Op::OpCompositeConstruct:
      case Op::OpCompositeConstructReplicateEXT:
        return gives_matrix ? construct(id, one, Ids(one.type->count, one[0])) : id;
      case Op::OpLoad:
      case Op::OpSelect:
        return id;
      default:
        return gives_matrix ? each_element(code, id, one) : id;
    }
  }

  shader::Form& form_;
  const shader::Profile& profile_;
  int generation_;
  std::map<Id, const Type*> matrices_;  // The values that were matrices, with their types then.
};

// A buffer of vectors may start at any of their lanes, and a pointer may point anywhere.
Word known_alignment(const shader::Form& form, Id address) {
  const Instruction& root = form[root_of(form, address)];
  if (!root.is(shader::Intrinsic::buffer)) return 1;
  const Word start = form.signature.placements.at(form.literal_at(root[0])).alignment;
  return alignment_of(form, address, std::max(start, 1U));
}

std::string access_of_matrix(c::Printer& printer, const Instruction& access) {
  const shader::Form& form = printer.form;
  const bool stores = access.op == Op::OpCooperativeMatrixStoreKHR;
  const Type* element = (stores ? form.type_of(access[6]) : access.type)->element;
  const bool device = form.type_of(access[0]) == form.types.address;
  // The stride counts what the pointer points to.
  const Word unit = !device            ? std::max(form.type_of(access[0])->element->bytes(), 1U)
                    : access.bits != 0 ? shader::word(access.bits)
                                       : element->bytes();
  const Word lane = device ? std::min(unit & -unit, known_alignment(form, access[0]))
                           : form.type_of(access[0])->element->scalar()->bytes();
  const std::string place =
      device ? printer.name(access[0]) : text("address(&{})", printer.place(access[0]));
  // The compiler can often tell this from an index, and seldom from an address.
  std::string low_bits = device ? text("u32(u64({}))", place) : "1u";
  if (const Instruction& chain = form[access[0]];
      !device && chain.op == Op::OpAccessChain && chain.operands.size() == 2) {
    const std::uint64_t size = std::uint64_t{unit} * form.type_of(chain[0])->element->count;
    // Only then is the array aligned to 16 bytes.
    if (size % 16 == 0) low_bits = text("u32({}) * {}u", printer.name(chain[1]), unit);
  }
  return text("plait_tiles<{}, {}, {}, {}, {}, {}, {}, {}>{{{}, {} * {}{}, {}}}.{}({})",
              c::type_name(element), form.literal_at(access[2]), form.literal_at(access[3]),
              form.literal_at(access[4]) != 0, form.literal_at(access[5]) != 0, !device,
              access.coherent, lane >= element->bytes(), place, printer.name(access[1]), unit,
              device ? "ull" : "u", low_bits, stores ? "store" : "load",
              stores ? printer.name(access[6]) : "");
}

// PTX takes each register as an operand of its own.
std::string product_of_tiles(c::Printer& printer, const Instruction& product) {
  const shader::Form& form = printer.form;
  std::string lists, outputs, inputs;
  Word number = 0;
  const auto add = [&](const Type* type, const std::string& name, bool is_output) {
    std::string& operands = is_output ? outputs : inputs;
    lists += lists.empty() ? "{" : ", {";
    for (Word lane = 0; lane < type->lanes(); ++lane) {
      lists += text("{}%{}", lane != 0 ? ", " : "", number++);
      operands += text("{}\"{}{}\"({}{})", operands.empty() ? "" : ", ", is_output ? "=" : "",
                       type->scalar()->is_floating() ? 'f' : 'r', name,
                       type->lanes() > 1 ? text(".at[{}]", lane) : "");
    }
    lists += '}';
  };
  add(product.type, "sums", true);
  for (std::size_t at = 1; at <= 3; ++at) {
    add(form.type_of(product[at]), printer.name(product[at]), false);
  }
  return text(
      "[&] {{ {} sums; asm volatile(\"mma.sync.aligned.{} {};\" : {} : {}); return sums; }}()",
      c::type_name(product.type), form.strings.at(form.literal_at(product[0])), lists, outputs,
      inputs);
}

}  // namespace

void spread_matrices(shader::Form& form, const shader::Profile& profile, int generation) {
  if (!form.signature.features.has(Feature::cooperative_matrices)) return;
  const auto [x, y, z] = form.signature.group_size;
  if (x * y * z % kWarpLanes != 0) {
    fail(Errc::unsupported,
         "cooperative matrices need whole subgroups of {} threads, but its groups have {}",
         kWarpLanes, x * y * z);
  }
  MatrixSpreader(form, profile, generation).run();
  move_small_floats_as_bytes(form);
}

std::string matrix_expression(c::Printer& printer, const Instruction& instruction) {
  switch (instruction.op) {
    case Op::OpCooperativeMatrixLoadKHR:
    case Op::OpCooperativeMatrixStoreKHR:
      return access_of_matrix(printer, instruction);
    case Op::OpCooperativeMatrixMulAddKHR:
      return product_of_tiles(printer, instruction);
    default:
      return {};
  }
}

}  // namespace plait::compiler
