// The versions of a kernel, and the entry point that chooses among them. If one test can show that
// many groups keep their indices inside, those groups run a version without the checks that it
// covers. The others run one with every check, which is compiled for size because that is quick.
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "compiler/c/printer.hpp"
#include "compiler/cpu/program.hpp"
#include "compiler/cpu/strides.hpp"
#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"

namespace plait::compiler::host {
namespace {

constexpr const char* kRange = "address plait_block, u64 plait_from, u64 plait_to";

// The body of a function that tests the groups in the box `plait_at`.
class TestPrinter : public c::Printer {
 public:
  explicit TestPrinter(const Form& source) : Printer(source) {}

  std::string expression(Id id) override {
    const Instruction& made = form[id];
    if (made.is(Intrinsic::built_in)) return text("plait_at.counts[{}]", form[made[1]].bits);
    const Hook hook = hook_of(form, made);
    if (hook == Hook::none) return Printer::expression(id);
    return text("plait_at.{}[{}]", hook == Hook::first_group ? "first" : "last",
                form[made[1]].bits);
  }
};

// Takes the tests out of the kernel, where each becomes a constant.
void suppose(Form& form, bool fits) {
  rewrite(form, form.entry(), [&](Builder&, Id id, const Instruction& one) {
    return hook_of(form, one) == Hook::dispatch_fits ? form.boolean(fits) : id;
  });
  simplify(form);
}

// Empty if the kernel has no test. One that depends on more than the arguments stays in the kernel.
std::string take_test(Form& form) {
  std::vector<bool> is_fixed(form.id_bound());
  Ids tests, order;
  rewrite(form, form.entry(), [&](Builder&, Id id, const Instruction& one) {
    const bool varies = one.is(Intrinsic::built_in) &&
                        form.literal_at(one[0]) != shader::word(spv::BuiltIn::NumWorkgroups);
    is_fixed[id] = !varies && effect_of(one) == shader::Effect::none &&
                   std::ranges::all_of(one.operands, [&](Id operand) {
                     return is_fixed[operand] || form.constant_at(operand) ||
                            form[operand].is(Intrinsic::literal);
                   });
    order.push_back(id);
    if (hook_of(form, one) != Hook::dispatch_fits) return id;
    return is_fixed[id] ? tests.emplace_back(one[1]), id : one[1];
  });
  if (tests.empty()) return "";
  std::set<Id> needed(tests.begin(), tests.end());
  for (const Id id : std::views::reverse(order)) {
    if (needed.contains(id)) needed.insert(form[id].operands.begin(), form[id].operands.end());
  }
  TestPrinter printer(form);
  for (const Id id : order) {
    if (needed.contains(id)) printer.print_instruction(id);
  }
  std::string all = "true";
  for (const Id test : tests) all += " && " + printer.name(test);
  return text("{}return {};\n", printer.out, all);
}

// The function that every Intrinsic::report calls with its operands. It gives the form its report.
std::string take_reporter(Form& form) {
  Instruction mark;
  for_each_instruction(form, form.entry().body, [&](Id, const Instruction& one) {
    if (one.is(Intrinsic::report) && one.operands.size() > mark.operands.size()) mark = one;
  });
  if (mark.operands.empty()) return "";
  Form writer = form;
  writer.functions = {{}};
  c::Printer printer(writer);
  std::string parameters = "address plait_block";
  for (std::size_t at = 0; at < mark.operands.size(); ++at) {
    const shader::Type* type = at == kReportedIndex ? writer.types.u64 : writer.types.u32;
    mark.operands[at] = writer.add({.op = Op::OpFunctionParameter, .type = type});
    parameters += text(", {} {} = 0", c::type_name(type), printer.name(mark[at]));
  }
  Builder(writer, writer.entry().body).emit(mark);
  shader::write_reports(writer, false);
  form.signature = writer.signature;
  printer.open(text("__attribute__((cold, noinline)) static void plait_report({})", parameters));
  printer.print_variables(writer.entry().body);
  printer.print_nodes(writer.entry().body);
  printer.close();
  return std::move(printer.out);
}

std::string version(Program& program, const char* name) {
  reduce_subgroup_operations(program.form);
  reduce_operations(program);
  split_variables(program);
  if (!program.rare) widen_indices(program);
  hoist_arguments(program);
  plan(program);
  return text("namespace {} {{\n{}}}\n", name, emit(program));
}

void add_condition(std::string& test, const Program& program, Word buffer, Word offset,
                   std::string_view condition) {
  test += text(" || plait_load<u64>(plait_block + {}) {}",
               program.form.signature.placements[buffer].offset + offset, condition);
}

// These two test for buffers that the usual version of the kernel does not suit.
std::string any_is_strided(const Program& program) {
  std::string test = "false";
  for (const Word tensor : program.dense) {
    const std::size_t rank = program.form.signature.parameters[tensor].rank;
    add_condition(test, program, tensor, stride_offset(rank, rank - 1), "!= 1");
  }
  return test;
}

std::string any_is_huge(const Program& program) {
  std::string test = "false";
  const std::string huge = text("> {}ull", kLargestModestExtent);
  for (const Word buffer : program.modest) {
    const std::size_t rank = program.form.signature.parameters[buffer].rank;
    if (rank == 0) add_condition(test, program, buffer, kCountOffset, huge);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      add_condition(test, program, buffer, extent_offset(axis), huge);
    }
  }
  return test;
}

// Huge buffers are rare, and tensors that are not dense are not.
std::string call_usual(const Program& program, bool may_be_huge) {
  const std::string call = "(plait_block, plait_from, plait_to);\n";
  std::string code;
  if (!program.dense.empty() || (may_be_huge && !program.modest.empty())) {
    code = text("if ({} || {}) return {}plait_usual::plait_call<true>{}", any_is_strided(program),
                may_be_huge ? any_is_huge(program) : "false",
                program.dense.empty() ? "plait_rarely(), " : "", call);
  }
  return code + "plait_usual::plait_call<false>" + call;
}

}  // namespace

std::string write_entry(Form& form, bool in_place) {
  std::string code = take_reporter(form);
  const std::string test = take_test(form);
  if (!test.empty()) {
    Form with_checks = form;
    suppose(with_checks, false);
    Program checked = {.form = with_checks, .in_place = in_place, .rare = true};
    code += version(checked, "plait_checked");
    suppose(form, true);
  }
  Program usual = {.form = form, .in_place = in_place};
  code += version(usual, "plait_usual");
  std::string body = call_usual(usual, test.empty());
  if (!test.empty()) {
    const auto [x, y, z] = form.signature.group_size;
    body = text(
        "plait_split<{}, {}, {}>(plait_block, plait_from, plait_to,\n"
        "[=](const PlaitBox& plait_at) {{\nif ({}) return false;\n{}}},\n"
        "[]({}) {{\n{}}},\nplait_checked::plait_call<true>);\n",
        x, y, z, any_is_huge(usual), test, kRange, body);
  }
  return text(R"({}extern "C" PLAIT_EXPORT void {}({}) {{)"
              "\n{}}}\n",
              code, hal::kCpuEntryName, kRange, body);
}

}  // namespace plait::compiler::host
