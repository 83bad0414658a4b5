// Writing the planned kernel as C++. Nothing tells the compiler to ignore a dependence: it learns
// which buffers are only read, checks the others for overlap at run time, and so is always right.
#include <map>

#include "base/error.hpp"
#include "compiler/c/printer.hpp"
#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {
namespace {

// Fused groups run in rows of at most this many lanes. Short rows keep the lanes' arrays, or the
// lines of a two-dimensional tile, in the first cache.
constexpr Word kLongRow = 16384;
constexpr Word kShortRow = 256;
constexpr std::size_t kLargestFlattened = 12000;  // Instructions.
constexpr int kMostOnStack = 64;                  // Arrays, of up to 32 KiB each.
constexpr Word kLongestLocalArray = 4096;

// How many instructions a function would have with its calls inlined, up to just over the limit.
std::size_t flattened_size(const Form& form, Word function, std::map<Word, std::size_t>& known) {
  const auto [place, is_new] = known.try_emplace(function, kLargestFlattened + 1);
  if (!is_new) return place->second;
  std::size_t size = 0;
  for_each_instruction(form, form.functions[function].body, [&](Id, const Instruction& made) {
    size +=
        made.op == Op::OpFunctionCall ? flattened_size(form, form.literal_at(made[0]), known) : 1;
  });
  return place->second = std::min(size, place->second);
}

class Emitter : public c::Printer {
 public:
  explicit Emitter(const Program& program)
      : Printer(program.form), program_(program), signature_(form.signature) {
    const auto [x, y, z] = signature_.group_size;
    masks_ = has_masks(program.body());
    const bool arrays = masks_ || std::any_of(program.residences.begin(), program.residences.end(),
                                              [](const Residence& where) { return where.stored; });
    if (program.fused) run_ = std::max(1U, (arrays || y * z > 1 ? kShortRow : kLongRow) / x);
    lanes_ = program.fused ? run_ * x : x * y * z;
  }

  std::string run() {
    print_tables_and_functions("static const", "static inline");
    std::string parameters = "address __restrict plait_block, u64 plait_from, u64 plait_to";
    std::string arguments = "plait_block, plait_from, plait_to";
    bool exchanges = false;
    for_each_instruction(form, program_.body(), [&](Id id, const Instruction& instruction) {
      exchanges |= hook_of(form, instruction) == Hook::offer;
      if (!instruction.is(Intrinsic::buffer)) return;
      const Parameter& buffer = signature_.parameters.at(form.literal_at(instruction[0]));
      const bool apart = buffer.access == Access::read && !program_.in_place;
      parameters += text(", address {}{}", apart ? "__restrict " : "", name(id));
      arguments += ", " + Printer::expression(id);
    });
    std::map<Word, std::size_t> sizes;
    line("template <bool General>");
    open(text("__attribute__((noinline{})) static void plait_run({})",
              program_.rare                                         ? ", cold"
              : flattened_size(form, 0, sizes) <= kLargestFlattened ? ", flatten"
                                                                    : "",
              parameters));
    declare_group_state();
    if (exchanges) declare_storage(text("PlaitWave<{}>", lanes_), "plait_wave");
    walk_grid();
    close();

    line("template <bool General>");
    open("static inline void plait_call(address plait_block, u64 plait_from, u64 plait_to)");
    line(text("plait_run<General>({});", arguments));
    close();
    return std::move(out);
  }

  std::string name(Id id) override {
    return Printer::name(id) + (program_.residences[id].stored ? "[plait_lane]" : "");
  }

  std::string expression(Id id) override {
    const Instruction& instruction = form[id];
    if (instruction.is(Intrinsic::built_in)) return system_value_text(instruction);
    if (instruction.op == Op::OpReadClockKHR) return "plait_clock()";
    if (instruction.op == Op::OpMemoryBarrier) return fence_text(instruction[0]);
    if (instruction.op == Op::OpControlBarrier) return fence_text(instruction[1]);
    const Hook hook = hook_of(form, instruction);
    return hook != Hook::none ? hook_text(hook, instruction) : Printer::expression(id);
  }

  // A group never leaves its OS thread, so its variables need no real atomics.
  std::string_view atomic_options(Id target) override {
    return form.type_of(target) == form.types.address ? "" : "<false>";
  }

  void print_instruction(Id id) override {
    if (form[id].is(Intrinsic::buffer)) return;
    if (form[id].is(Intrinsic::report)) return print_report(id);
    if (!program_.residences[id].stored) return Printer::print_instruction(id);
    line(text("{} = {};", name(id), expression(id)));
  }

  void print_node(const Node& node) override {
    if (is_lane_loop(node)) return print_lanes(node);
    if (node.kind == Kind::loop) return print_loop(node);
    if (waits(node)) {
      left_ = true;
      line(text("plait_waiting[plait_lane] = {};", node.label));
      return jump(lane_loop_);
    }
    if (lane_loop_ == 0 && is_ragged_block(node)) return print_masked_block(node);
    Printer::print_node(node);
  }

 private:
  bool is_lane_loop(const Node& node) const {
    return node.kind == Kind::block && program_.lane_loops.contains(node.label);
  }
  bool is_ragged_block(const Node& node) const {
    return node.kind == Kind::block && program_.ragged.contains(node.label);
  }
  bool has_masks(const Nodes& nodes) const {
    return std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) {
      if (is_lane_loop(node)) return false;
      return is_ragged_block(node) || std::any_of(node.arms.begin(), node.arms.end(),
                                                  [&](const Nodes& arm) { return has_masks(arm); });
    });
  }
  // An exit after which its lane waits for the rest of the group.
  bool waits(const Node& node) const {
    return node.kind == Kind::exit &&
           std::find(ragged_.begin(), ragged_.end(), node.label) != ragged_.end();
  }
  bool any_waits(const Node& node) const {
    return any_node(node, [&](const Node& inner) { return waits(inner); });
  }

  std::string system_value_text(const Instruction& value) const {
    const Word axis = form.literal_at(value[1]);
    switch (static_cast<spv::BuiltIn>(form.literal_at(value[0]))) {
      case spv::BuiltIn::WorkgroupId:
        return text("plait_at.group[{}]", axis);
      case spv::BuiltIn::NumWorkgroups:
        return text("plait_at.counts[{}]", axis);
      default:
        return text("plait_{}", "xyz"[axis]);
    }
  }

  std::string fence_text(Id scope) const {
    const auto reach = static_cast<spv::Scope>(form[scope].bits);
    const bool in_group = reach >= spv::Scope::Workgroup && reach <= spv::Scope::Invocation;
    return in_group ? "void()" : "plait_fence()";
  }

  std::string hook_text(Hook hook, const Instruction& call) {
    switch (hook) {
      case Hook::row_start:
        return "plait_start";
      case Hook::general:
        return "General";
      case Hook::first_group:
      case Hook::last_group:
        return text(
            "plait_at.group[{}]{}", form[call[1]].bits,
            hook == Hook::last_group && form[call[1]].bits == 0 ? " + plait_groups - 1" : "");
      case Hook::offer:
        return text("plait_wave.offer(plait_lane, {}, {})", name(call[1]), name(call[2]));
      case Hook::result:
        return text("plait_wave.result<{}>(plait_lane)", c::type_name(call.type));
      default:
        return text("plait_wave.{}<{}{}>(plait_waiting, {})", name_of(hook),
                    c::type_name(form.type_of(call[1])),
                    hook == Hook::fold ? text(", f{}", form.literal_at(call[2])) : "",
                    name(call[1]));
    }
  }

  std::string report_text(const Instruction& mark, const std::string& index) {
    std::string arguments;
    for (std::size_t at = 0; at < mark.operands.size(); ++at) {
      arguments += ", " + (at == kReportedIndex ? index : name(mark[at]));
    }
    return text("plait_report(plait_block{});", arguments);
  }

  std::string widened_index(const Instruction& mark, const std::string& index) const {
    const shader::Type* type = form.type_of(mark[kReportedIndex]);
    return type->is_signed ? text("u64({}({}))", c::signed_name(type), index) : index;
  }

  // A call would keep a loop over lanes from vectorising. So a lane notes its first violation, the
  // loop keeps the last lane's, and the call follows the loop.
  bool is_noted(const Instruction& mark) const {
    if (!mark.is(Intrinsic::report) || program_.rare) return false;
    for (std::size_t at = 0; at < mark.operands.size(); ++at) {
      if (at != kReportedIndex && !form.constant_at(mark[at])) return false;
    }
    return true;
  }

  void print_report(Id id) {
    const Instruction& mark = form[id];
    const std::string index = widened_index(mark, name(mark[kReportedIndex]));
    if (lane_loop_ == 0 || !is_noted(mark)) return line(report_text(mark, index));
    line(text("if (plait_own.site == 0) plait_own = {{{}, u32({}), {}}};", id, index,
              form.type_of(mark[kReportedIndex])->bits == 64 ? text("u32({} >> 32)", index) : "0"));
  }

  void print_noted_reports(const Ids& marks) {
    open("switch (plait_noted.site)");
    for (const Id id : marks) {
      const std::string index = widened_index(form[id], "plait_noted.index()");
      line(text("case {}: {} break;", id, report_text(form[id], index)));
    }
    close();
  }

  void declare_storage(std::string_view type, std::string_view identifier) {
    line(text("PlaitStorage<{}{}> {}_storage;", type, ++arrays_ > kMostOnStack ? ", true" : "",
              identifier));
    line(text("if (!{}_storage.is_there()) return;", identifier));
    line(text("auto& {0} = *{0}_storage;", identifier));
  }

  // Lanes take turns with such an array, which could overflow the stack.
  bool is_long_array(Id variable) const {
    return form.type_of(variable)->element->count > kLongestLocalArray;
  }

  void declare_group_state() {
    const std::string each_lane = text("[{}]", lanes_);
    for_each_instruction(form, program_.body(), [&](Id id, const Instruction& value) {
      if (!program_.residences[id].stored) return;
      declare_storage(c::type_name(value.type) + each_lane, Printer::name(id));
    });
    for (const Id id : variables_in(form, program_.body())) {
      const Residence& where = program_.residences[id];
      if (form[id].type->storage == shader::StorageClass::Private) continue;
      if (where.stored || !is_function_variable(form, id) || is_long_array(id)) {
        declare_storage(declaration(id, where.stored ? each_lane : ""), Printer::name(id));
      } else if (!where.varying) {
        line(declaration(id, name(id)) + ";");
      }
    }
    line("PlaitNote plait_noted;");
    line(masks_ ? text("alignas(64) u32 plait_waiting[{}];", lanes_)
                : "const u32* plait_waiting = nullptr;");
  }

  void walk_grid() {
    const auto [x, y, z] = signature_.group_size;
    line(text("PlaitGroups<{}, {}, {}> plait_at(plait_block, plait_from, plait_to);", x, y, z));
    open("while (plait_at.left != 0)");
    line(text("const u32 plait_groups = {};", run_ == 1 ? "1" : text("plait_at.run({})", run_)));
    line(text("const u32 plait_start = {};", start_of(0)));
    for (const Word axis : {0, 1, 2}) {
      const Word size = signature_.group_size[axis];
      const bool whole = signature_.whole_groups || (axis != 0 && size == 1);
      line(text("const u32 plait_{}_end = {} + {};", "xyz"[axis], start_of(axis),
                whole ? text("{}", size)
                      : text("plait_at.extent({}, {})", axis, axis == 0 ? "plait_groups" : "1")));
    }
    if (program_.fused) walk_rows();
    open("");
    if (masks_) {
      // A lane past the edge of the grid waits for ever.
      line(text("for (u32 lane = 0; lane < {}; ++lane) plait_waiting[lane] = {};", lanes_,
                program_.fused ? "lane < plait_x_end - plait_start ? 0 : ~0u"
                : signature_.whole_groups
                    ? "0"
                    : "plait_at.is_inside(lane, plait_x_end, plait_y_end, plait_z_end) ? 0 : ~0u"));
    }
    print_nodes(program_.body());
    close();
    line("plait_at.advance(plait_groups);");
    close();
  }

  std::string start_of(Word axis) const {
    return program_.fused ? text("plait_at.start({})", axis) : "0";
  }

  void walk_rows() {
    for (const Word axis : {2, 1}) {
      line(signature_.group_size[axis] == 1
               ? text("if (const u32 plait_{} = {}; true)", "xyz"[axis], start_of(axis))
               : text("for (u32 plait_{0} = {1}; plait_{0} < plait_{0}_end; ++plait_{0})",
                      "xyz"[axis], start_of(axis)));
    }
  }

  void print_recomputed(Id id, std::set<Id>& done) {
    if (!program_.residences[id].recomputed || !done.insert(id).second) return;
    for (const Id operand : form[id].operands) print_recomputed(operand, done);
    print_instruction(id);
  }

  void jump(Label label) { Printer::print_node({.kind = Kind::exit, .label = label}); }
  void jump_if(const std::string& condition, Label label) {
    line(text("if ({})", condition));
    jump(label);
  }

  void print_lanes(const Node& node) {
    const auto [x, y, z] = signature_.group_size;
    Ids marks;
    for_each_instruction(form, node.arms[0], [&](Id id, const Instruction& one) {
      if (is_noted(one)) marks.push_back(id);
    });
    if (!marks.empty()) line("plait_noted = {};");
    if (!program_.fused) {
      walk_rows();
      line("#pragma GCC unroll 1");  // Or a short row is unrolled before it can be vectorised.
    }
    open("for (u32 plait_x = plait_start; plait_x < plait_x_end; ++plait_x)");
    line(program_.fused
             ? "const u64 plait_lane = u64(plait_x) - plait_start;"
             : text("const u64 plait_lane = (u64(plait_z) * {} + plait_y) * {} + plait_x;", y, x));
    std::set<Id> done;
    for (const Id id : mentioned_in(form, node)) {
      print_recomputed(id, done);
      const Residence& where = program_.residences[id];
      if (form[id].op == Op::OpVariable && where.varying && !where.stored && !is_long_array(id)) {
        line(declaration(id, name(id)) + ";");
      }
    }
    if (masked_) line("if (plait_waiting[plait_lane] != 0) continue;");
    if (!marks.empty()) line("PlaitNote plait_own = {};");
    left_ = false;
    lane_loop_ = node.label;
    Printer::print_node(node);
    lane_loop_ = 0;
    if (!marks.empty()) line("if (plait_own.site != 0) plait_noted = plait_own;");
    close();
    if (!marks.empty()) print_noted_reports(marks);
    if (!left_) return;
    masked_ = true;
    jump_if("!plait_resume(plait_waiting, 0)", ragged_.back());
  }

  void print_masked_block(const Node& node) {
    const bool was_masked = masked_;
    ragged_.push_back(node.label);
    Printer::print_node(node);
    ragged_.pop_back();
    const std::string resume = text("plait_resume(plait_waiting, {})", node.label);
    const bool some_left = any_waits(node);
    masked_ = was_masked || some_left;
    if (!some_left) return line(resume + ";");
    jump_if("!" + resume, ragged_.back());
  }

  void print_loop(const Node& node) {
    if (lane_loop_ == 0) masked_ |= any_waits(node);
    if (lane_loop_ == 0 || node.unroll != Node::Unroll::always) return Printer::print_node(node);
    // The pragma is ignored on a loop without a condition. This one never ends it.
    line("#pragma GCC unroll 33");
    open("for (u64 plait_turn = 0; plait_turn != ~0ull; ++plait_turn)");
    print_nodes(node.arms[0]);
    close();
  }

  const Program& program_;
  const hal::Signature& signature_;
  Word run_ = 1;  // Groups at a time.
  Word lanes_ = 0;
  bool masks_ = false;

  std::vector<Label> ragged_;  // The spread blocks around here that lanes may wait for.
  Label lane_loop_ = 0;        // The loop over lanes around here, if any.
  bool masked_ = false;        // Some lane may be waiting here.
  bool left_ = false;          // This loop over lanes may make one wait.
  int arrays_ = 0;
};

}  // namespace

std::string emit(const Program& program) { return Emitter(program).run(); }

}  // namespace plait::compiler::host
