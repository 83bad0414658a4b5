// Random kernels, each made as Slang text and as a function that runs a group in lock step. They
// put barriers and subgroup operations under every kind of branch, loop, call and early exit.
// Pass --gtest_random_seed to try others.
#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <random>

#include "base/error.hpp"
#include "host/launch.hpp"

namespace plait::test {
namespace {

constexpr std::uint32_t kLanes = 40;  // A subgroup and a part of one.
constexpr std::uint32_t kGroups = 3;
constexpr std::uint32_t kUniform = 5;
constexpr std::size_t kVariables = 4;

using Mask = std::uint64_t;

std::uint32_t input_at(std::uint32_t index) { return index * 2654435761U >> 7; }

struct Group {
  std::uint32_t first;
  std::array<std::array<std::uint32_t, kVariables>, kLanes> variables = {};
  std::array<std::array<std::uint32_t, 4>, kLanes> arrays = {};
  std::array<std::uint32_t, kLanes> shared = {};
  std::vector<std::uint32_t> counters = {};
  Mask active = (Mask{1} << kLanes) - 1;
  Mask broke = 0, continued = 0, returned = 0;

  void each(const std::function<void(std::uint32_t)>& work) const {
    for (Mask rest = active; rest != 0; rest &= rest - 1) work(std::countr_zero(rest));
  }
};

struct Expression {
  std::string code;
  std::function<std::uint32_t(const Group&, std::uint32_t lane)> value;
};

struct Statement {
  std::string code;
  std::function<void(Group&)> run;
};

Mask where(const Group& group, const Expression& condition) {
  Mask mask = 0;
  group.each([&](auto lane) { mask |= Mask{condition.value(group, lane) != 0} << lane; });
  return mask;
}

class Author {
 public:
  // Lanes that are not `together` share nothing, so their groups are fused.
  Author(std::uint32_t seed, bool together) : random_(seed), together_(together) {}

  Statement kernel() {
    Statement body = function(7);
    body.code =
        text(R"(groupshared uint shared_words[{0}];
{1}
[shader("compute")] [numthreads({0}, 1, 1)]
void random_kernel(uint id : SV_DispatchThreadID, StructuredBuffer<uint> input,
                   RWStructuredBuffer<uint> output, uniform uint n) {{
  uint v0 = id, v1 = n, v2 = input[id], v3 = 1, a[4] = {{0, 0, 0, 0}};
  {2}
  {3}
  output[id] = v0 + 3 * v1 + 5 * v2 + 7 * v3 + a[0] + 3 * a[1] + 5 * a[2] + 7 * a[3];
}})",
             kLanes, functions_,
             together_ ? text("shared_words[id % {}] = 0;", kLanes) + kBarrier : "", body.code);
    return body;
  }

 private:
  static constexpr const char* kBarrier = " GroupMemoryBarrierWithGroupSync(); ";

  std::uint32_t below(std::size_t limit) { return random_() % limit; }

  Expression leaf(bool uniform) {
    const std::uint32_t k = below(4);
    switch (below(uniform ? 4 : 8)) {
      case 0:
        return {text("{}u", k), [=](auto&, auto) { return k; }};
      case 1:
        return {"n", [](auto&, auto) { return kUniform; }};
      case 2:
        if (loops_ == 0) return leaf(uniform);
        return {text("i{}", loops_), [](auto& g, auto) { return g.counters.back(); }};
      case 3:  // v1 and v3 start uniform, and mostly stay so.
        return {text("v{}", k | 1), [=](auto& g, auto l) { return g.variables[l][k | 1]; }};
      case 4:
        return {"id", [](auto& g, auto l) { return g.first + l; }};
      case 5: {
        const Expression by = leaf(true);
        return {text("(id > 0 ? input[{} * id - 1 + ({} & 7)] : 0)", k + 1, by.code),
                [=](auto& g, auto l) {
                  const std::uint32_t id = g.first + l;
                  return id > 0 ? input_at((k + 1) * id - 1 + (by.value(g, l) & 7)) : 0;
                }};
      }
      default:
        return {text("v{}", k), [=](auto& g, auto l) { return g.variables[l][k]; }};
    }
  }

  Expression expression(bool uniform) {
    const Expression a = leaf(uniform);
    const Expression b = leaf(uniform);
    const std::uint32_t form = below(3);
    return {text("({} {} {})", a.code, std::array{"+ 1 +", "* 3 -", "^"}[form], b.code),
            [=](auto& g, auto l) {
              const std::uint32_t x = a.value(g, l);
              const std::uint32_t y = b.value(g, l);
              return std::array{x + 1 + y, x * 3 - y, x ^ y}[form];
            }};
  }

  Expression small() {
    const Expression e = expression(below(2) == 0);
    return {text("({} % 3)", e.code), [=](auto& g, auto l) { return e.value(g, l) % 3; }};
  }

  static Statement branch(const Expression& condition, const Statement& yes, const Statement& no) {
    return {text("if ({} != 0) {{\n{}}} else {{\n{}}}\n", condition.code, yes.code, no.code),
            [=](Group& g) {
              const Mask taken = where(g, condition);
              const Mask others = std::exchange(g.active, taken) & ~taken;
              yes.run(g);
              const Mask after = std::exchange(g.active, others);
              no.run(g);
              g.active |= after;
            }};
  }

  Statement leave() {
    const std::uint32_t kind = loops_ == 0 ? 0 : below(5);
    Mask Group::* const way = kind == 0  ? &Group::returned
                              : kind < 3 ? &Group::broke
                                         : &Group::continued;
    const Statement exit = {kind == 0  ? "return;\n"
                            : kind < 3 ? "break;\n"
                                       : "continue;\n",
                            [=](Group& g) { g.*way |= std::exchange(g.active, 0); }};
    return branch(small(), sequence(0), exit);
  }

  Statement loop(int depth) {
    const std::uint32_t form = below(3);
    const Expression turns = form == 0 ? Expression{"3", [](auto&, auto) { return 3U; }} : small();
    const int name = ++serial_;
    const int outer = std::exchange(loops_, name);
    const Statement body = sequence(3, depth + 1);
    loops_ = outer;
    const std::string head = form == 2
                                 ? text(
                                       "for (uint j{0} = id; j{0} < id + end{0}; ++j{0}) {{\n"
                                       "uint i{0} = j{0} - id;\nv2 += input[j{0}];\n",
                                       name)
                                 : text("for (uint i{0} = 0; i{0} < end{0}; ++i{0}) {{\n", name);
    return {text("uint end{} = {} + 1;\n{}{}}}\n", name, turns.code, head, body.code),
            [=](Group& g) {
              std::array<std::uint32_t, kLanes> ends = {};
              g.each([&](auto l) { ends[l] = turns.value(g, l) + 1; });
              const Mask broke = std::exchange(g.broke, 0);
              const Mask continued = std::exchange(g.continued, 0);
              for (g.counters.push_back(0); g.active != 0; ++g.counters.back()) {
                g.each([&](auto l) { g.broke |= Mask{g.counters.back() >= ends[l]} << l; });
                g.active &= ~g.broke;
                g.each([&](auto l) {
                  if (form == 2) g.variables[l][2] += input_at(g.first + l + g.counters.back());
                });
                body.run(g);
                g.active |= std::exchange(g.continued, 0);
              }
              g.counters.pop_back();
              g.active = std::exchange(g.broke, broke);
              g.continued = continued;
            }};
  }

  Statement function(std::uint32_t length, int depth = 0) {
    const int outer = std::exchange(loops_, 0);
    const Statement body = sequence(length, depth);
    loops_ = outer;
    functions_ += text(
        "void f{}(uint id, uint n, StructuredBuffer<uint> input, inout uint v0, inout uint v1,\n"
        "  inout uint v2, inout uint v3, inout uint a[4]) {{\n{}}}\n",
        ++serial_, body.code);
    return {text("f{}(id, n, input, v0, v1, v2, v3, a);\n", serial_), [=](Group& g) {
              const Mask returned = std::exchange(g.returned, 0);
              body.run(g);
              g.active |= std::exchange(g.returned, returned);
            }};
  }

  Statement communicate() {
    const std::uint32_t to = below(2) * 2;
    const Expression e = expression(false);
    if (below(3) == 0) {
      return {text("v{} += WaveActiveSum({});\n", to, e.code), [=](Group& g) {
                std::array<std::uint32_t, 2> sums = {};
                g.each([&](auto l) { sums[l / 32] += e.value(g, l); });
                g.each([&](auto l) { g.variables[l][to] += sums[l / 32]; });
              }};
    }
    return {text("shared_words[id % {0}] = {1};{2}v{3} += shared_words[(id + 7) % {0}];{2}\n",
                 kLanes, e.code, kBarrier, to),
            [=](Group& g) {
              g.each([&](auto l) { g.shared[l] = e.value(g, l); });
              g.each([&](auto l) { g.variables[l][to] += g.shared[(l + 7) % kLanes]; });
            }};
  }

  Statement statement(int depth) {
    const std::uint32_t form = below(depth < 3 ? 12 : 7);
    if (form == 4 && depth > 0) return leave();
    if ((form == 5 || form == 6) && together_) return communicate();
    if (form == 7 || form == 8) return loop(depth);
    if (form == 9) return function(3, depth + 1);
    if (form >= 10) {
      const Expression condition = small();
      const Statement yes = sequence(2, depth + 1);
      return branch(condition, yes, sequence(below(3), depth + 1));
    }
    const std::uint32_t to = below(kVariables);
    const Expression e = expression(to % 2 == 1 && below(8) != 0);
    if (form == 0) {
      const Expression at = small();
      return {text("a[{}] += {};\n", at.code, e.code), [=](Group& g) {
                g.each([&](auto l) { g.arrays[l][at.value(g, l)] += e.value(g, l); });
              }};
    }
    return {text("v{0} = v{0} * {1}u + {2};\n", to, form - 1, e.code), [=](Group& g) {
              g.each([&](auto l) {
                g.variables[l][to] = g.variables[l][to] * (form - 1) + e.value(g, l);
              });
            }};
  }

  Statement sequence(std::uint32_t length, int depth = 0) {
    std::vector<Statement> parts;
    std::string code;
    while (parts.size() < length) code += parts.emplace_back(statement(depth)).code;
    return {code, [=](Group& g) {
              for (const Statement& part : parts) part.run(g);
            }};
  }

  std::mt19937 random_;
  bool together_;
  std::string functions_;
  int serial_ = 0;
  int loops_ = 0;  // The name of the innermost one.
};

void check(std::uint32_t seed, bool together) {
  const Statement kernel = Author(seed, together).kernel();
  const std::uint32_t threads = kGroups * kLanes - (together ? 0 : 9);
  std::vector<std::uint32_t> input(8 * kGroups * kLanes);
  for (std::uint32_t i = 0; i < input.size(); ++i) input[i] = input_at(i);

  std::vector<std::uint32_t> expected;
  for (std::uint32_t first = 0; first < threads; first += kLanes) {
    Group group = {first};
    group.each([&](auto l) { group.variables[l] = {first + l, kUniform, input[first + l], 1}; });
    kernel.run(group);
    group.each([&](auto l) {
      std::uint32_t sum = 0;
      for (std::uint32_t i = 0; i < 4; ++i) {
        sum += (2 * i + 1) * (group.variables[l][i] + group.arrays[l][i]);
      }
      expected.push_back(first + l < threads ? sum : 0);
    });
  }
  std::vector<std::uint32_t> output(expected.size());
  Launch(*compiler::module_from_source(kernel.code), "random_kernel")({threads, 1, 1}, input,
                                                                      output, kUniform);
  EXPECT_EQ(output, expected) << "seed " << seed << "\n" << kernel.code;
}

TEST(ControlFlow, LanesThatCommunicateAgreeWithLockStep) {
  for (std::uint32_t i = 0; i < 8; ++i) check(100 * GTEST_FLAG_GET(random_seed) + i, true);
}

TEST(ControlFlow, FusedGroupsAgreeWithLockStep) {
  for (std::uint32_t i = 0; i < 6; ++i) check(100 * GTEST_FLAG_GET(random_seed) + 50 + i, false);
}

}  // namespace
}  // namespace plait::test
