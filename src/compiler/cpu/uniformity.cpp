#include "compiler/cpu/uniformity.hpp"

#include <map>

namespace plait::compiler::host {
namespace {

// Whether nothing but the kernel's own variables can change what is there.
bool is_steady(const Program& program, Id pointer) {
  const Form& form = program.form;
  const Instruction& root = form[shader::root_of(form, pointer)];
  if (root.op == Op::OpVariable) return root.type->storage != shader::StorageClass::Workgroup;
  return root.is(Intrinsic::buffer) && !program.in_place &&
         form.signature.parameters.at(form.literal_at(root[0])).access == Access::read;
}

bool depends_on_lane(const Program& program, const Instruction& instruction) {
  const Form& form = program.form;
  if (instruction.op == Op::OpLoad) {
    return instruction.coherent || !is_steady(program, instruction[0]);
  }
  if (instruction.is(Intrinsic::built_in)) {
    return is_position_in_row(form, instruction) ||
           form.literal_at(instruction[0]) == shader::word(spv::BuiltIn::LocalInvocationId);
  }
  if (instruction.is(Intrinsic::report)) return false;
  return instruction.op != Op::OpStore && (effect_of(instruction) != shader::Effect::none ||
                                           hook_of(form, instruction) == Hook::result);
}

// Who can see a variable is a matter of depth: its home is the innermost list of nodes that holds
// every mention of it, and every loop whose turns it may last through.
class Uniformity {
 public:
  explicit Uniformity(Program& program) : program_(program) {
    find_homes(program.body(), SIZE_MAX);
  }

  void settle() {
    do {
      changed_ = false;
      walk(program_.body(), 1, 1);
    } while (changed_);
  }

 private:
  // `outside_loops` is the depth of the list that holds the outermost loop around `nodes`.
  void find_homes(const Nodes& nodes, std::size_t outside_loops) {
    path_.push_back(&nodes);
    const auto mention = [&](Id id) {
      if (!is_function_variable(program_.form, id)) return;
      auto& home = homes_.try_emplace(id, path_).first->second;
      home.erase(std::mismatch(home.begin(), home.end(), path_.begin(), path_.end()).first,
                 home.end());
      if (program_.carried.contains(id)) home.resize(std::min(home.size(), outside_loops));
    };
    for (const Node& node : nodes) {
      for (const Id read : reads_of(program_.form, node)) mention(read);
      mention(written_by(program_.form, node));
      for (const Nodes& arm : node.arms) {
        find_homes(arm, std::min(outside_loops, node.kind == Kind::loop ? path_.size() : SIZE_MAX));
      }
    }
    path_.pop_back();
  }

  // `together` is the outermost depth whose lanes are all here.
  void walk(const Nodes& nodes, std::size_t depth, std::size_t together) {
    for (const Node& node : nodes) {
      const Id written = written_by(program_.form, node);
      if (written != 0 && !program_.residences[written].varying) {
        const bool outlives = written != node.value && homes_[written].size() < together;
        if (outlives || differs(program_, node)) {
          program_.residences[written].varying = true;
          changed_ |= written != node.value;  // The uses of a value are all still to come.
        }
      }
      if (node.kind == Kind::exit && together > depths_[node.label]) {
        changed_ |= program_.ragged.insert(node.label).second;
      }
      if (node.arms.empty()) continue;
      if (node.kind == Kind::block) depths_[node.label] = depth + 1;
      const bool parts =
          node.kind == Kind::block ? program_.ragged.contains(node.label) : differs(program_, node);
      for (const Nodes& arm : node.arms) walk(arm, depth + 1, parts ? depth + 1 : together);
    }
  }

  Program& program_;
  std::vector<const Nodes*> path_;
  std::map<Id, std::vector<const Nodes*>> homes_;
  std::map<Label, std::size_t> depths_;
  bool changed_ = false;
};

}  // namespace

bool differs(const Program& program, const Node& node) {
  if (node.kind == Kind::instruction && depends_on_lane(program, program.form[node.value])) {
    return true;
  }
  const Ids reads = reads_of(program.form, node);
  return std::any_of(reads.begin(), reads.end(),
                     [&](Id read) { return program.residences[read].varying; });
}

void settle_uniformity(Program& program) { Uniformity(program).settle(); }

}  // namespace plait::compiler::host
