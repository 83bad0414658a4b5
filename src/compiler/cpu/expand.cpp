// Inlining. A function that synchronises, or names the group's state, must be inlined. One that
// touches memory is inlined unless it is large, so that its indices and its uniform values show.
// Subgroup operations become ordinary statements between barriers.
#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/tree.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler::host {
namespace {

using Kind = Node::Kind;

constexpr std::size_t kLargestInlined = 400;
constexpr std::size_t kLargestPureInlined = 6;
constexpr std::size_t kUncountable = std::size_t{1} << 30;

bool is_barrier(std::string_view word) { return word == "__syncthreads" || word == "__syncwarp"; }

// Slang threads a mask of active lanes through the kernel. The lanes' real state replaces it.
bool is_active_mask(std::string_view word) {
  return word == "__activemask" || word == "_getActiveMask" ||
         word.starts_with("WaveGetActiveMask_");
}
bool is_mask_upkeep(std::string_view code) {
  return code.starts_with("__ballot_sync(") || code.starts_with("__match_any_sync(");
}

// If the word is a subgroup operation, which of its arguments the lanes exchange.
std::optional<std::size_t> exchanged_argument(std::string_view word) {
  if (word.starts_with("_slang_wave") || word.starts_with("_slang_quad")) return 0;
  if ((word.starts_with("_wave") && word.find('_', 1) == std::string_view::npos) ||
      word == "__shfl_sync" || word == "__ballot_sync" || word == "__any_sync" ||
      word == "__all_sync") {
    return 1;
  }
  return std::nullopt;
}

// `&v.m`, which means the same wherever it is evaluated.
bool is_steady_address(std::string_view code) {
  return code.starts_with('&') && code.find_first_of("[-* ") == std::string_view::npos;
}

class Expander {
 public:
  explicit Expander(const Unit& unit) : unit_(unit) {
    for (const auto& [name, type] : unit.shared) program_.shared.insert(name);
  }

  Program run() {
    program_.size = facts(unit_.entry).size;
    for (const auto& [name, function] : unit_.functions) facts(name);
    inline_call(unit_.entry, {}, program_.body);
    return std::move(program_);
  }

 private:
  struct Facts {
    std::size_t size = kUncountable;  // As a recursive call sees it.
    bool recursive = false;
    bool finished = false;
  };

  // The names and labels of one inlined call.
  struct Instance {
    std::string_view function;
    ByName<std::string> names;
    std::map<int, int> labels;
  };

  const Facts& facts(std::string_view name) {
    const auto [place, is_new] = facts_.try_emplace(std::string(name));
    Facts& result = place->second;
    if (!is_new) {
      result.recursive |= !result.finished;
      return result;
    }
    std::size_t size = 0;
    bool pure = true;
    bool bound = false;
    for_each_node(unit_.functions.find(name)->second.body, [&](const Node& node) {
      const std::string code = node.left + " " + node.right;
      ++size;
      for (const Word& word : words(code)) {
        if (unit_.functions.contains(word.name)) size += facts(word.name).size;
        bound |= program_.inlined.contains(word.name) || program_.shared.contains(word.name) ||
                 names_the_lane(word.name) || word.name == "blockIdx" || word.name == "blockDim" ||
                 is_barrier(word.name) || is_active_mask(word.name) ||
                 exchanged_argument(word.name).has_value();
      }
      pure &= effect_of(code, program_, [](std::string_view) { return false; }) == Effect::none;
    });
    if (bound && result.recursive) {
      fail(Errc::unsupported,
           "on the CPU, the recursive function '{}' cannot use groupshared memory, barriers or "
           "subgroup operations",
           name);
    }
    if (bound) program_.inlined.emplace(name);
    if (pure && !bound) program_.pure.emplace(name);
    result.size = std::min(size, kUncountable);
    result.finished = true;
    return result;
  }

  bool should_inline(std::string_view callee, std::string_view caller) {
    if (!unit_.functions.contains(callee)) return false;
    if (program_.inlined.contains(callee)) return true;
    const Facts& known = facts(callee);
    if (known.recursive) return false;
    if (program_.pure.contains(callee)) return known.size <= kLargestPureInlined;
    return caller == unit_.entry || known.size <= kLargestInlined;
  }

  // Appends the call's code, and returns the name of its result, if it has one.
  std::string inline_call(std::string_view name, const std::vector<std::string_view>& arguments,
                          Nodes& out) {
    const Function& function = unit_.functions.find(name)->second;
    if (arguments.size() != function.parameters.size()) {
      fail(Errc::compile_failed, "Slang's output calls '{}' with {} arguments, not {}", name,
           arguments.size(), function.parameters.size());
    }
    Instance instance = {name, {}, {}};
    ++calls_;
    for (const auto& [local, type] : function.types) {
      const std::string unique = text("{}_c{}", local, calls_);
      instance.names[local] = unique;
      program_.variables[unique] = {unique, type};
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      std::string& parameter = instance.names[function.parameters[i]];
      if (is_steady_address(bare(arguments[i]))) {
        parameter = text("({})", bare(arguments[i]));
      } else {
        out.push_back({.left = parameter, .right = std::string(arguments[i])});
      }
    }
    std::string result = instance.names[std::string(kResult)];
    if (!result.empty()) out.push_back({.left = result});

    Node block = {.kind = Kind::block, .label = label(instance, kReturn)};
    block.body = copy(function.body, instance);
    const auto returns = [&](const Node& node) {
      return node.kind == Kind::exit && node.label == block.label;
    };
    if (!block.body.empty() && returns(block.body.back())) block.body.pop_back();
    if (any_node(block, returns)) {
      out.push_back(std::move(block));
    } else {
      for (Node& node : block.body) out.push_back(std::move(node));
    }
    return result;
  }

  int label(Instance& instance, int local) {
    int& unique = instance.labels[local];
    if (unique == 0) unique = ++program_.labels;
    return unique;
  }

  Nodes copy(const Nodes& nodes, Instance& instance) {
    Nodes out;
    const auto lowered = [&](const std::string& code) {
      const std::string renamed = replace_words(code, [&](std::string_view word) {
        const auto found = instance.names.find(word);
        return found == instance.names.end() ? std::string() : found->second;
      });
      return inline_calls(with_real_masks(without_detours(renamed)), instance.function, out);
    };
    for (const Node& original : nodes) {
      Node node = {.kind = original.kind};
      node.right = is_mask_upkeep(original.right) ? "~0U" : lowered(original.right);
      node.left = bare(lowered(original.left));
      if (node.kind == Kind::block || node.kind == Kind::exit) {
        node.label = label(instance, original.label);
      }
      node.body = copy(original.body, instance);
      node.other = copy(original.other, instance);
      if (node.kind != Kind::statement) {
        out.push_back(std::move(node));
      } else if (!node.left.empty() || !bare(node.right).empty()) {
        // Slang 2026.12 copies these two's mask into all four words of the result.
        if (instance.function.starts_with("WaveActiveBallot_") ||
            instance.function.starts_with("WaveMatch_")) {
          node.right = replace_all(node.right, "make_uint4 (", "plait_ballot(");
        }
        add_statement(std::move(node), out);
      }
    }
    return out;
  }

  static std::string with_real_masks(std::string code) {
    for (const Word& word : words(code)) {
      if (!is_active_mask(word.name) || !is_called(code, word)) continue;
      code.replace(word.at, call_at(code, word).end - word.at, "plait_wave.active(plait_lane)");
      return with_real_masks(std::move(code));
    }
    return code;
  }

  // Slang nests only calls that change nothing, so they may run before their statement.
  std::string inline_calls(std::string code, std::string_view caller, Nodes& out) {
    for (;;) {
      const std::vector<Word> found = words(code);
      const auto last = std::find_if(found.rbegin(), found.rend(), [&](const Word& word) {
        return is_called(code, word) && should_inline(word.name, caller);
      });
      if (last == found.rend()) return code;
      const Call call = call_at(code, *last);
      const std::string result = inline_call(std::string(last->name), call.arguments, out);
      code.replace(last->at, call.end - last->at, result);
    }
  }

  void add_statement(Node node, Nodes& out) {
    bool exchanges = false;
    for (const Word& word : words(node.right)) {
      if (!is_called(node.right, word)) continue;
      if (is_barrier(word.name)) return out.push_back({.kind = Kind::barrier});
      const Call call = call_at(node.right, word);
      if (word.name.starts_with("atomic") && !call.arguments.empty() &&
          is_shared_address(call.argument(0))) {
        node.right.insert(word.end(), "<false>");
        break;
      }
      const auto argument = exchanged_argument(word.name);
      if (!argument || *argument >= call.arguments.size()) continue;
      out.push_back({.right = text("plait_wave.offer(plait_lane, {})", call.argument(*argument))});
      const auto method =
          replace_all(replace_all(std::string(word.name), "Multiple", ""), "Scalar", "");
      node.right.replace(word.at, word.name.size() + 1, text("plait_wave.{}(plait_lane, ", method));
      exchanges = true;
      break;
    }
    if (node.right.find("plait_wave.") != std::string::npos) {
      program_.subgroups = true;
      out.push_back({.kind = Kind::barrier, .right = "plait_wave.count(plait_waiting)"});
    }
    out.push_back(std::move(node));
    if (exchanges) out.push_back({.kind = Kind::barrier});
  }

  bool is_shared_address(std::string_view code) const {
    const std::vector<Word> found = words(code);
    return bare(code).starts_with('&') && code.find("->") == std::string_view::npos &&
           !found.empty() && program_.shared.contains(found[0].name);
  }

  const Unit& unit_;
  Program program_;
  ByName<Facts> facts_;
  int calls_ = 0;
};

}  // namespace

Program expand(const Unit& unit) { return Expander(unit).run(); }

}  // namespace plait::compiler::host
