// Makes checks cheap. One that cannot fail goes. For others, a test that stands earlier covers many
// accesses at once, and chooses between code without those checks and code with them. That test
// never reports anything, so a mistake is met where it is made, after all that comes before it.
//
// Outside loops, three or more checks in a row share one branch on a GPU. A loop that is seen to
// take at most four turns skips its test. One with a barrier, a subgroup operation or a derivative
// gets a test that is the same in the whole group.
#include <algorithm>

#include "shader/passes/checks.hpp"
#include "shader/precondition_writer.hpp"
#include "shader/ranges.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;
using enum IndexCheck::Operand;

// In instructions. A larger loop is not copied, and its inner loops may be.
constexpr std::size_t kLargestCopiedLoop = 4000;
// On a GPU each thread pays for a loop's test, which costs about as much as the checks of this many
// turns.
constexpr Word kFewTurns = 4;
// Of the code outside loops that is copied so that its checks can be joined.
constexpr std::size_t kLargestCopiedTail = 300, kFewestJoinedChecks = 3;
// Of a kernel that gets a second copy for dispatches that the host has tested. Asking whether it
// has costs as much as one check, and a few checks are nothing to a longer kernel.
constexpr std::size_t kLargestCopiedKernel = 400, kFewestChecksOnHost = 2;

bool needs_other_lanes(const Form& form, const Instruction& one) {
  const auto is_shared = [](const Type* type) {
    return type != nullptr && type->op == OpTypeCooperativeMatrixKHR;
  };
  return one.op == OpControlBarrier || is_subgroup_operation(one.op) ||
         (one.op >= OpDPdx && one.op <= OpFwidthCoarse) || one.op == OpImageSampleImplicitLod ||
         one.op == OpImageSampleDrefImplicitLod || one.op == OpImageQueryLod ||
         is_shared(one.type) ||
         std::ranges::any_of(one.operands, [&](Id id) { return is_shared(form.type_of(id)); });
}

// All groups of a dispatch, as the host sees them. With `known`, its grid and arguments are
// constants. Without, a test is code that the host runs for each dispatch.
Viewpoint whole_dispatch(const KnownDispatch* known) {
  const auto groups = [known](Builder& b, Word axis) {
    Form& form = b.form;
    const Word offset = word(offsetof(hal::GridHeader, threads)) + 4 * axis;
    const Word size = form.signature.group_size[axis];
    if (known != nullptr) {
      return std::pair(form.u32(0), form.u32((known->words.at({kHeader, offset}) - 1) / size));
    }
    const Id last = b.binary(OpISub, b.argument(form.types.u32, kHeader, offset), form.u32(1));
    return std::pair(form.u32(0), b.binary(OpUDiv, last, form.u32(size)));
  };
  Viewpoint view = {.shared = Shared::dispatch, .groups = groups, .known = known};
  if (known == nullptr) view.place = Intervals::Place::host;
  return view;
}

/// A test, and the checks that cannot fail where it holds.
struct Cover {
  Nodes code;
  Id holds = 0;
  Ids checks;
};

class CheckHoister {
 public:
  CheckHoister(Form& form, Function& function, const Profile& profile)
      : form_(form), function_(function), profile_(profile), values_(form, function) {}

  void remove_proved(Viewpoint view) {
    Nodes unused;
    Builder builder(form_, unused);
    Ranges ranges(values_, builder, std::move(view));
    for_each_instruction(form_, function_.body, [&](Id id, const Instruction& one) {
      if (one.is(Intrinsic::inside) &&
          ranges.is_inside(one[kIndex], one[kLimit], values_.path_of(id)) == form_.boolean(true)) {
        form_[id].operands[kApplies] = form_.boolean(false);
      }
    });
  }

  // The analysis of values is stale afterwards.
  void fork_on_precondition() {
    std::size_t size = 0;
    for_each_node(function_.body, [&](const Node&) { ++size; });
    if (size > kLargestCopiedKernel) return;
    const Cover test = cover(open_checks(function_.body), whole_dispatch(nullptr));
    if (test.checks.size() < kFewestChecksOnHost) return;
    form_.signature.precondition = write_precondition(form_, test.holds);
    if (form_.signature.precondition.empty()) return;
    Node fork = {.kind = Node::Kind::branch, .arms = {copy_nodes(form_, function_.body)}};
    for (const Id check : test.checks) form_[check].operands[kApplies] = form_.boolean(false);
    fork.arms.push_back(std::exchange(function_.body, {}));
    Builder builder(form_, function_.body);
    fork.value = builder.compare(OpIEqual, is_proved(builder), form_.u32(0));
    builder.append(std::move(fork));
  }

  void hoist() {
    fits_ = form_.boolean(true);
    Cover whole;
    if (profile_.tests_groups_at_once) {
      whole = cover(open_checks(function_.body), viewpoint(Shared::dispatch));
    }
    if (!whole.checks.empty()) {
      Builder builder(form_, whole.code);
      fits_ = builder.intrinsic(Intrinsic::native, form_.types.boolean,
                                {form_.string(kDispatchFits), whole.holds});
      const Id fails = builder.op(OpLogicalNot, form_.types.boolean, {fits_});
      for (const Id check : whole.checks) form_[check].operands[kApplies] = fails;
    }
    walk(function_.body);
    function_.body.insert(function_.body.begin(), whole.code.begin(), whole.code.end());
  }

 private:
  Ids open_checks(const Nodes& nodes) {
    Ids checks;
    for_each_instruction(form_, nodes, [&](Id id, const Instruction& one) {
      if (one.is(Intrinsic::inside) && one[kApplies] == form_.boolean(true)) checks.push_back(id);
    });
    return checks;
  }

  Viewpoint viewpoint(Shared shared) {
    Viewpoint view = {.shared = shared, .loops = loops_, .place = Intervals::Place::thread};
    if (profile_.tests_groups_at_once) {
      view.place = Intervals::Place::groups;
      view.groups = [](Builder& b, Word axis) {
        const auto ask = [&](const char* name) {
          return b.intrinsic(Intrinsic::native, b.form.types.u32,
                             {b.form.string(name), b.form.u32(axis)});
        };
        return std::pair{ask(kFirstGroup), ask(kLastGroup)};
      };
    } else if (form_.signature.whole_groups) {
      view.groups = [](Builder& b, Word axis) {
        const Id own = b.built_in(spv::BuiltIn::WorkgroupId, axis);
        return std::pair(own, own);
      };
    }
    if (shared == Shared::dispatch) return view;
    view.visible = [this](Builder& b, Id source) -> Id {
      if (const auto found = visible_.find(source); found != visible_.end()) return found->second;
      const auto held = unchanged_.find(source);
      return held != unchanged_.end() ? b.load(held->second) : 0;
    };
    return view;
  }

  // Neighbours such as `a[i - 1]` and `a[i + 1]` are tested together.
  Cover cover(const Ids& checks, Viewpoint view) {
    using Key = std::tuple<Values::Path, Id, bool, std::vector<Sum::Term>, std::int64_t>;
    std::map<Key, std::multimap<std::int64_t, Id>> families;
    for (const Id id : checks) {
      const Instruction& check = form_[id];
      const Sum sum = values_.sum(check[kIndex]);
      const Type& type = *form_.type_of(check[kIndex]);
      const bool is_near = std::abs(sum.constant >> 16) <= 1 && !sum.terms.empty();
      families[{values_.path_of(id), check[kLimit], type.is_signed, sum.terms, is_near ? 0 : id}]
          .emplace(sum.constant, id);
    }
    Cover result = {.holds = form_.boolean(true)};
    Builder builder(form_, result.code);
    Ranges ranges(values_, builder, std::move(view));
    for (const auto& [key, family] : families) {
      const auto& [least, first] = *family.begin();
      const Id holds = ranges.is_inside(form_[first][kIndex], form_[first][kLimit],
                                        std::get<0>(key), word(family.rbegin()->first - least));
      if (holds == 0) continue;
      result.holds = builder.binary(OpLogicalAnd, result.holds, holds);
      for (const auto& [offset, id] : family) result.checks.push_back(id);
    }
    return result;
  }

  void walk(Nodes& nodes) {
    Ids shown;
    Nodes out;
    for (Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) {
        const Id source = values_.source(node.value);
        if (visible_.try_emplace(source, node.value).second) shown.push_back(source);
        out.push_back(std::move(node));
        continue;
      }
      const bool holds_loop = node.kind == Node::Kind::block && node.arms[0].size() == 1 &&
                              node.arms[0][0].kind == Node::Kind::loop;
      if (holds_loop || node.kind == Node::Kind::loop) {
        Nodes& body = holds_loop ? node.arms[0][0].arms[0] : node.arms[0];
        visit_loop(out, node, body);
        continue;
      }
      for (Nodes& arm : node.arms) walk(arm);
      out.push_back(std::move(node));
    }
    nodes = std::move(out);
    for (const Id source : shown) visible_.erase(source);
  }

  // `whole` is the loop, or its block.
  void visit_loop(Nodes& out, Node& whole, Nodes& body) {
    std::set<Id> assigned;
    Cover test = cover_loop(body, assigned);
    Node fork = {.kind = Node::Kind::branch, .value = test.holds, .arms = std::vector<Nodes>(2)};
    if (!test.checks.empty()) {
      fork.arms[0] = take_first_values(out, assigned);
      Nodes checked = fork.arms[0];
      checked.push_back(whole);
      fork.arms[1] = copy_nodes(form_, std::move(checked));
      for (const Id check : test.checks) form_[check].operands[kApplies] = form_.boolean(false);
    }
    loops_.insert(&body);
    walk(body);
    loops_.erase(&body);
    if (test.checks.empty()) return out.push_back(std::move(whole));
    fork.arms[0].push_back(std::move(whole));
    out.insert(out.end(), test.code.begin(), test.code.end());
    out.push_back(std::move(fork));
  }

  // Each copy of a loop starts its own counters, so that a target can tell them apart.
  Nodes take_first_values(Nodes& before, std::set<Id> wanted) {
    Nodes stores;
    for (std::size_t at = before.size(); at-- > 0 && !wanted.empty();) {
      if (before[at].kind != Node::Kind::instruction) break;
      const Instruction& one = form_[before[at].value];
      if (one.op == OpStore && wanted.erase(one[0]) != 0) {
        stores.push_back(before[at]);
        before.erase(before.begin() + std::ptrdiff_t(at));
        continue;
      }
      for (const Id operand : one.operands) wanted.erase(operand);
    }
    return stores;
  }

  Cover cover_loop(const Nodes& body, std::set<Id>& assigned) {
    const Ids checks = open_checks(body);
    if (checks.empty()) return {};
    std::size_t size = 0;
    bool together = false;
    Ids loads;
    for_each_instruction(form_, body, [&](Id id, const Instruction& one) {
      ++size;
      together |= needs_other_lanes(form_, one);
      if (one.op == OpStore && values_.follows(one[0])) assigned.insert(one[0]);
      if (one.op == OpLoad && values_.follows(one[0])) loads.push_back(id);
    });
    if (size > kLargestCopiedLoop) return {};
    unchanged_.clear();
    for (const Id load : loads) {
      if (!assigned.contains(form_[load][0])) unchanged_[values_.source(load)] = form_[load][0];
    }
    // Lanes that work together must all take the same copy, and on the CPU they had better.
    Cover test;
    if (together || profile_.tests_groups_at_once) test = cover(checks, viewpoint(Shared::group));
    if (!together && test.checks.empty()) test = cover(checks, viewpoint(Shared::thread));
    if (test.checks.empty()) return test;
    test.holds = Builder(form_, test.code).binary(OpLogicalAnd, test.holds, fits_);
    if (profile_.tests_groups_at_once) return test;
    return only_if_long(std::move(test), body, loads, together ? Shared::group : Shared::thread);
  }

  Cover only_if_long(Cover test, const Nodes& body, const Ids& loads, Shared shared) {
    bool checks_inner_loop = false;
    for_each_node(body, [&](const Node& node) {
      checks_inner_loop |= node.kind == Node::Kind::loop && !open_checks(node.arms[0]).empty();
    });
    if (checks_inner_loop) return test;
    Cover gated = {.checks = test.checks};
    Builder builder(form_, gated.code);
    Ranges ranges(values_, builder, viewpoint(shared));
    Id is_long = 0;
    for (const Id load : loads) {
      const Id phi = values_.source(load);
      if (is_long == 0 && values_[phi].op == OpPhi && values_.carried(phi).body == &body) {
        is_long = ranges.is_long(phi, kFewTurns);
      }
    }
    if (is_long == form_.boolean(false)) return {};
    if (is_long == 0 || is_long == form_.boolean(true)) return test;
    const Id holds = form_.variable(form_.types.boolean);
    builder.store(holds, form_.boolean(false));
    builder.branch(is_long, [&](Builder& worth) {
      for (Node& node : test.code) worth.append(std::move(node));
      worth.store(holds, test.holds);
    });
    gated.holds = builder.load(holds);
    return gated;
  }

  Form& form_;
  Function& function_;
  const Profile& profile_;
  const Values values_;
  Id fits_ = 0;                           ///< Whether the test of the whole dispatch holds.
  std::unordered_map<Id, Id> visible_;    ///< For a source, an instruction that has its value.
  std::unordered_map<Id, Id> unchanged_;  ///< For a source, a variable that holds it in the loop.
  std::set<const Nodes*> loops_;
};

// A driver does not move a load out of its guard, so it waits for each before it starts the next.
// The rest of a list therefore gets one branch, to a copy without the checks that it can test
// first.
class CheckJoiner {
 public:
  explicit CheckJoiner(Form& form) : form_(form) {}

  void walk(Nodes& nodes) {
    const auto first = std::ranges::find_if(nodes, [&](const Node& node) { return is_open(node); });
    if (can_copy({first, nodes.end()}) && join(nodes, first - nodes.begin())) return;
    for (Node& node : nodes) {
      if (node.kind == Node::Kind::loop) continue;
      for (Nodes& arm : node.arms) walk(arm);
    }
  }

 private:
  bool is_open(const Node& node) const {
    return node.kind == Node::Kind::instruction && form_[node.value].is(Intrinsic::inside) &&
           form_[node.value][kApplies] == form_.boolean(true);
  }

  // A cooperative vector's product is one instruction here, and thousands for the driver.
  bool can_copy(std::span<const Node> tail) const {
    if (form_.signature.features.has(Feature::cooperative_vectors)) return false;
    std::size_t size = 0;
    bool is_plain = true;
    for_each_node(tail, [&](const Node& node) {
      ++size;
      is_plain &= node.kind == Node::Kind::instruction
                      ? !needs_other_lanes(form_, form_[node.value])
                      : node.kind != Node::Kind::loop;
    });
    return is_plain && size <= kLargestCopiedTail;
  }

  bool join(Nodes& nodes, std::ptrdiff_t first) {
    Nodes early(nodes.begin(), nodes.begin() + first), tail;
    std::set<Id> late;
    Ids checks;
    bool is_straight = true;  // What follows an exit may be safe only because of that.
    for (const Node& node : std::span(nodes).subspan(first)) {
      is_straight &= node.kind == Node::Kind::instruction;
      if (is_straight) {
        const Instruction& one = form_[node.value];
        const bool is_known =
            std::ranges::none_of(one.operands, [&](Id operand) { return late.contains(operand); });
        if (is_known && is_open(node)) checks.push_back(node.value);
        if (is_known && !one.is(Intrinsic::inside) && effect_of(one) == Effect::none &&
            one.type != nullptr && (one.type->is_integer() || one.type == form_.types.boolean)) {
          early.push_back(node);
          continue;
        }
        late.insert(node.value);
      }
      tail.push_back(node);
    }
    if (checks.size() < kFewestJoinedChecks) return false;
    Node fork = {.kind = Node::Kind::branch, .value = form_.boolean(true)};
    fork.arms = {tail, copy_nodes(form_, tail)};
    Builder builder(form_, early);
    for (const Id id : checks) {
      const Id inside = is_below_limit(builder, form_[id][kIndex], form_[id][kLimit]);
      fork.value = builder.binary(OpLogicalAnd, fork.value, inside);
      form_[id].operands[kApplies] = form_.boolean(false);
    }
    builder.append(std::move(fork));
    nodes = std::move(early);
    return true;
  }

  Form& form_;
};

}  // namespace

void join_checks(Form& form) { CheckJoiner(form).walk(form.entry().body); }

void hoist_checks(Form& form, const Profile& profile, const Options& options) {
  const hal::Signature& signature = form.signature;
  const bool tests_on_host = options.allows_precondition && options.bounds == Bounds::report &&
                             !profile.tests_groups_at_once && signature.stage == Stage::compute &&
                             !signature.features.has(Feature::cooperative_vectors) &&
                             !signature.features.has(Feature::cooperative_matrices);
  for (Function& function : form.functions) {
    bool has_checks = false;
    for_each_instruction(form, function.body, [&](Id, const Instruction& one) {
      has_checks |= one.is(Intrinsic::inside);
    });
    if (!has_checks) continue;
    CheckHoister hoister(form, function, profile);
    hoister.remove_proved({});
    if (&function != &form.entry()) continue;
    if (!options.known.words.empty()) hoister.remove_proved(whole_dispatch(&options.known));
    if (tests_on_host) hoister.fork_on_precondition();
    if (signature.precondition.empty()) {
      hoister.hoist();
    } else {
      CheckHoister(form, function, profile).hoist();  // The fork has outdated the analysis.
    }
  }
}

}  // namespace plait::shader
