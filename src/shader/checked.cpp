#include "shader/checked.hpp"

#include <algorithm>
#include <set>

#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr const char* kReportName = "the report of indices";  // No Slang parameter can have it.

bool is_buffer_parameter(const Parameter& parameter) {
  return parameter.access && parameter.object == ObjectKind::none;
}

bool is_loop(const Node& node) { return node.kind == Node::Kind::loop; }

bool may_end_thread(Op op) {
  return op == OpKill || op == OpTerminateInvocation || op == OpDemoteToHelperInvocation ||
         op == OpIgnoreIntersectionKHR || op == OpTerminateRayKHR || op == OpReportIntersectionKHR;
}

// A mark only notes the thread's first violation in variables. The report is written where the
// thread leaves the stretch of code that has the marks, so its atomics stand in no loop, and are
// printed once for many marks.
class ReportWriter {
 public:
  ReportWriter(Form& form, bool forwards)
      : form_(form), forwards_(forwards), parameter_(word(form.signature.parameters.size())) {}

  void run() {
    if (!has_marks(form_.entry().body) && form_.signature.precondition.empty()) return;
    for (Id& variable : noted_) variable = form_.variable(form_.types.u32);
    for_each_instruction(form_, form_.entry().body, [&](Id, const Instruction& one) {
      const bool is_fused = one.is(Intrinsic::report) && one.operands.size() > kCommandOperand;
      if (is_fused && command_at_ == 0) command_at_ = form_.variable(form_.types.u32);
    });
    place(form_.entry().body);
    add_report(form_.signature);
    form_.signature = with_report_shown(form_.signature);
    simplify(form_);
  }

 private:
  enum Noted : std::uint8_t { kSite, kDetail, kLow, kHigh };

  bool has_marks(std::span<const Node> nodes) const {
    bool found = false;
    for_each_node(nodes, [&](const Node& node) {
      found |= node.kind == Node::Kind::instruction && form_[node.value].is(Intrinsic::report);
    });
    return found;
  }

  // Goes down to the smallest stretch that has all marks and is in no loop.
  void place(Nodes& nodes) {
    const auto is_marked = [&](const Node& node) { return has_marks({&node, 1}); };
    const auto first = std::find_if(nodes.begin(), nodes.end(), is_marked);
    if (first == nodes.end()) return;
    const auto last = std::find_if(nodes.rbegin(), nodes.rend(), is_marked).base();
    const auto marked_arms =
        std::ranges::count_if(first->arms, [&](const Nodes& arm) { return has_marks(arm); });
    const bool loops = is_loop(*first) || (first->kind == Node::Kind::block &&
                                           std::ranges::any_of(first->arms[0], is_loop));
    if (last == first + 1 && marked_arms == 1 && !loops) {
      for (Nodes& arm : first->arms) place(arm);
      return;
    }
    Nodes out(std::make_move_iterator(nodes.begin()), std::make_move_iterator(first));
    Builder builder(form_, out);
    for (const Id variable : noted_) builder.store(variable, form_.u32(0));
    if (command_at_ != 0) builder.store(command_at_, form_.u32(0));
    replace_marks(builder, {first, last});
    if (!is_loop(out.back())) write_if_noted(builder);
    out.insert(out.end(), std::make_move_iterator(last), std::make_move_iterator(nodes.end()));
    nodes = std::move(out);
  }

  void replace_marks(Builder& b, std::span<Node> nodes) {
    for (Node& node : nodes) {
      const bool plain = node.kind == Node::Kind::instruction;
      if (plain && form_[node.value].is(Intrinsic::report)) {
        note(b, form_[node.value]);
        continue;
      }
      if (node.kind == Node::Kind::block) inner_labels_.insert(node.label);
      if (plain ? may_end_thread(form_[node.value].op)
                : node.kind == Node::Kind::exit && !inner_labels_.contains(node.label)) {
        write_if_noted(b);
      }
      for (Nodes& arm : node.arms) {
        Nodes before = std::exchange(arm, {});
        Builder inner(form_, arm);
        replace_marks(inner, before);
      }
      b.append(std::move(node));
    }
  }

  Id site_of(Builder& b, Id kind, Id index) {
    const hal::Signature& signature = form_.signature;
    Id parameter = index;
    const auto use_key = [&](Id of_kind, Word at, const std::string& name) {
      const Id meant = b.binary(OpLogicalAnd, of_kind, b.compare(OpIEqual, index, form_.u32(at)));
      parameter = b.select(meant, form_.u32(Site::key_of(name)), parameter);
    };
    if (signature.stage != Stage::compute) {
      const Id named = b.compare(OpIEqual, kind, form_.u32(word(Site::Kind::named)));
      const Id other = b.op(OpLogicalNot, form_.types.boolean, {named});
      for (Word at = 0; at < parameter_; ++at) use_key(other, at, signature.parameters[at].name);
      for (Word at = 0; at < signature.arrays.size(); ++at)
        use_key(named, at, signature.arrays[at]);
    }
    return b.binary(OpBitwiseOr, b.binary(OpShiftLeftLogical, kind, form_.u32(24)), parameter);
  }

  void note(Builder& b, const Instruction& mark) {
    b.branch(b.compare(OpIEqual, b.load(noted_[kSite]), form_.u32(0)), [&](Builder& first) {
      const Type *type = form_.type_of(mark[3]), *u32 = form_.types.u32;
      const Id low = first.convert(mark[3], u32);
      Id high = form_.u32(0);
      if (type->bits == 64) {
        high = first.convert(first.binary(OpShiftRightLogical, mark[3], form_.u32(32)), u32);
      } else if (type->is_signed) {
        high = first.binary(OpShiftRightArithmetic, low, form_.u32(31));
      }
      first.store(noted_[kSite], site_of(first, mark[0], mark[1]));
      first.store(noted_[kDetail], mark[2]);
      first.store(noted_[kLow], low);
      first.store(noted_[kHigh], high);
      if (command_at_ != 0) first.store(command_at_, mark[kCommandOperand]);
    });
  }

  Id at(Builder& b, Id address, std::size_t offset) {
    return b.step(address, form_.u32(word(offset / 4)), 4);
  }

  // Another thread or the host may have written it since this kernel began.
  Id load_afresh(Builder& b, Id address, const Type* type) {
    return b.emit({.op = OpLoad,
                   .type = type,
                   .operands = {address},
                   .alignment = type->bytes(),
                   .coherent = true});
  }

  Id atomic(Builder& b, Op op, Id address, Id value) {
    return b.op(op, form_.types.u32,
                {address, form_.u32(word(spv::Scope::Device)), form_.u32(0), value});
  }

  void write_if_noted(Builder& outer) {
    outer.branch(
        outer.compare(OpINotEqual, outer.load(noted_[kSite]), form_.u32(0)), [&](Builder& b) {
          const Type* u32 = form_.types.u32;
          Id start =
              b.intrinsic(Intrinsic::buffer, form_.types.address, {form_.literal(parameter_)});
          Id command = b.argument(u32, parameter_, offsetof(hal::ReportArgument, command));
          if (command_at_ != 0) {
            const Ids place = {form_.literal(parameter_ - 1), b.load(command_at_)};
            command = b.binary(OpIAdd, command, b.intrinsic(Intrinsic::argument, u32, place));
          }
          if (forwards_) {
            const Id to = load_afresh(b, at(b, start, offsetof(Report, forward)), form_.types.u64);
            command = b.binary(OpIAdd, command,
                               load_afresh(b, at(b, start, offsetof(Report, base)), u32));
            start = b.select(b.compare(OpIEqual, to, b.like(to, 0)), start,
                             b.op(OpConvertUToPtr, form_.types.address, {to}));
          }
          // The report may lie across a bus, where atomics are slow. So most threads only read it.
          const Id own = b.op(OpNot, u32, {command});
          b.branch(b.compare(OpULessThan, load_afresh(b, start, u32), own), [&](Builder& early) {
            early.branch(early.compare(OpULessThan, atomic(early, OpAtomicUMax, start, own), own),
                         [&](Builder& first) { add_violation(first, start, command); });
          });
        });
  }

  void add_violation(Builder& b, Id start, Id command) {
    const Id index = atomic(b, OpAtomicIAdd, at(b, start, offsetof(Report, count)), form_.u32(1));
    const Id room = form_.u32(word(Report().violations.size()));
    b.branch(b.compare(OpULessThan, index, room), [&](Builder& in) {
      const Id entry =
          in.step(at(in, start, offsetof(Report, violations)), index, sizeof(Violation));
      in.store(entry, command);
      in.store(at(in, entry, offsetof(Violation, draw)),
               in.argument(form_.types.u32, parameter_, offsetof(hal::ReportArgument, draw)));
      for (std::size_t part = 0; part < noted_.size(); ++part) {
        in.store(at(in, entry, offsetof(Violation, site) + 4 * part), in.load(noted_[part]));
      }
    });
  }

  Form& form_;
  bool forwards_;
  Word parameter_;  ///< The report's index.
  std::array<Id, 4> noted_ = {};
  Id command_at_ = 0;  ///< Only in a fused kernel: the variable for a mark's kCommandOperand.
  std::set<Label> inner_labels_;
};

}  // namespace

// FNV-1a. Bundles hold these keys.
std::uint32_t Site::key_of(std::string_view name) {
  std::uint32_t hash = 0x811c9dc5;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x01000193;
  return hash % kNoParameter;
}

void report(Builder& builder, Site::Kind kind, Id parameter, Id detail, Id index) {
  builder.intrinsic(Intrinsic::report, nullptr,
                    {builder.form.u32(word(kind)), parameter, detail, index});
}

Id is_proved(Builder& builder) {
  const Form& form = builder.form;
  return builder.argument(form.types.u32, word(form.signature.parameters.size()),
                          offsetof(hal::ReportArgument, proved));
}

void drop_reports(Form& form) {
  rewrite(form, form.entry(),
          [](Builder&, Id id, Instruction& one) { return one.is(Intrinsic::report) ? 0 : id; });
}

void write_reports(Form& form, bool forwards) { ReportWriter(form, forwards).run(); }

void add_report(hal::Signature& signature) {
  signature.report = signature.block_bytes;
  signature.block_bytes += sizeof(hal::ReportArgument);
}

hal::Signature with_report_shown(hal::Signature signature) {
  if (signature.report == 0) return signature;
  signature.parameters.push_back(writes<std::uint32_t>(kReportName));
  signature.placements.push_back({signature.report, alignof(Report)});
  return signature;
}

void hide_report(hal::Signature& signature) {
  if (signature.report == 0) return;
  signature.parameters.pop_back();
  signature.placements.pop_back();
}

std::size_t buffers_with_report(const hal::Signature& signature) {
  return std::ranges::count_if(signature.parameters, is_buffer_parameter) + 1;
}

}  // namespace plait::shader
