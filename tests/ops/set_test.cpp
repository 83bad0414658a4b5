// Program::set on operations that were dispatched by name.
#include "ops/arrays.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(SetOperation);

struct Case {
  const char* name;
  std::vector<Shape> views;  // In the order of the parameters.
  std::vector<Arg> values = {};
};

// The values go to the parameters that take no view.
std::size_t dispatch(Commands& list, const Kernel& kernel, const Case& call,
                     const std::vector<Array>& arrays) {
  std::vector<Arg> args;
  std::size_t view = 0, value = 0;
  for (const Parameter& parameter : kernel.parameters()) {
    args.push_back(parameter.access ? Arg(arrays[view++].view) : call.values[value++]);
  }
  return list.dispatch_args(kernel, Grid(), args);
}

TEST_P(SetOperation, EachViewMovesInAllOfItsCommands) {
  const std::vector<Case> cases = {
      {"subtract", {{5, 3}, {3}, {5, 3}}},
      {"greater", {{9}, {9}, {9}}},
      {"sum", {{2, 40000}, {2}}, {1}},
      {"prefix_sum", {{40000}, {40000}}, {0, 0}},
      {"softmax", {{130, 70}, {130, 70}}, {0}},
      {"rms_norm", {{70, 130}, {130}, {70, 130}}, {0.5F}},
      {"matmul", {{96, 96}, {96, 96}, {96, 96}}},
      {"rmsd", {{2, 40000, 3}, {40000, 3}, {2}}, {1}},
      {"distances", {{70, 33}, {70, 33}, {70, 70}}, {ops::Metric::cosine}}};
  const Library library = ops::library(device);
  unsigned seed = 0;
  for (const Case& call : cases) {
    for (const Arrangement arrangement : {Arrangement::transposed, Arrangement::scattered}) {
      const auto fresh = [&] {
        std::vector<Array> arrays;
        arrays.reserve(call.views.size());
        for (const Shape& shape : call.views) {
          arrays.push_back(random_array(device, DType::f32, shape, arrangement, ++seed));
        }
        return arrays;
      };
      const Kernel kernel = library.kernel(call.name);
      const std::vector<Array> before = fresh(), after = fresh();
      Commands list = device.commands();
      list.fill(device.buffer<float>(1), 0);
      const std::size_t command = dispatch(list, kernel, call, before);
      Program program = list.finish();
      std::size_t view = 0;
      for (const Parameter& parameter : kernel.parameters()) {
        if (parameter.access) program.set(command, parameter.name, after[view++].view);
      }
      program.set(command, threads(1 << 20));
      program.submit();
      const Values results = after.back().read();
      run(device, [&](Commands& again) { dispatch(again, kernel, call, after); });
      EXPECT_EQ(results, after.back().read()) << call.name << " " << name_of(arrangement);
      EXPECT_NE(results, after.back().values) << call.name;
      EXPECT_EQ(before.back().read(), before.back().values) << call.name;
    }
  }
}

TEST_P(SetOperation, OnlyThatParameterOfThatOperationChanges) {
  const Kernel subtract = ops::library(device).kernel("subtract");
  const auto all = device.buffer_from(std::vector<float>{1, 2, 10, 20, 0, 0, 0, 0});
  const auto x = all.slice(0, 2), y = all.slice(2, 2);
  Commands list = device.commands();
  const std::size_t first = list.dispatch(subtract, Grid(), x, 1, x);
  list.dispatch(subtract, Grid(), x, y, all.slice(6, 2));
  Program program = list.finish();
  program.set(first, "out", all.slice(4, 2));
  const auto moved = device.buffer_from(all.read());
  program.rebind({{all, moved}});
  program.set(first, "a", moved.slice(2, 2));
  program.submit();
  EXPECT_THAT(moved.read(), ElementsAre(1, 2, 10, 20, 9, 19, -9, -18));
}

TEST_P(SetOperation, OneViewAsTwoInputsIsToldApartOrRefused) {
  const Library library = ops::library(device);
  const auto x = device.buffer_from(std::vector<float>{1, 5});
  const auto y = device.buffer_from(std::vector<float>{3, 3});
  const auto out = device.buffer<float>(2);
  Commands list = device.commands();
  const std::size_t swapping = list.dispatch(library.kernel("greater"), Grid(), x, x, out);
  const std::size_t shifted = list.dispatch(library.kernel("select"), Grid(), x, x, x, out);
  const std::size_t plain = list.dispatch(library.kernel("subtract"), Grid(), x, x, out);
  Program program = list.finish();
  EXPECT_ERROR(program.set(swapping, "a", y), Errc::invalid_argument, "overlapping another input");
  EXPECT_ERROR(program.set(shifted, "a", y), Errc::invalid_argument, "overlapping another input");
  if (ops::explain(device, [&](Commands& own) { ops::subtract(own, x, x, out); })[0].variant !=
      "portable") {
    EXPECT_ERROR(program.set(plain, "b", y), Errc::invalid_argument, "overlapping another input");
    return;
  }
  program.set(plain, "b", y);
  program.submit();
  EXPECT_THAT(out.read(), ElementsAre(-2, 2));
}

TEST_P(SetOperation, ARowOfAnotherInputIsItsOwnArgument) {
  const Library library = ops::library(device);
  const auto x = device.buffer_from(std::vector<float>{1, 0, 3, 4}).reshape({2, 2});
  const auto row = device.buffer_from(std::vector<float>{0, 10}).reshape({1, 2});
  const auto dots = device.buffer<float>(2);
  const auto chosen = device.buffer<float>(4).reshape({2, 2});
  Commands list = device.commands();
  const std::size_t dot = list.dispatch(library.kernel("dot"), Grid(), x.slice(0, 1), x, dots);
  const std::size_t select =
      list.dispatch(library.kernel("select"), Grid(), x.slice(0, 1), x, -1, chosen);
  Program program = list.finish();
  program.set(dot, "a", row);
  program.set(select, "condition", row);
  program.submit();
  EXPECT_THAT(dots.read(), ElementsAre(0, 40));
  EXPECT_THAT(chosen.read(), ElementsAre(-1, 0, -1, 4));
}

TEST_P(SetOperation, AnOutputCannotBeMovedOntoItsTransposedInput) {
  const auto square = [&] { return device.buffer<float>(70 * 70).reshape({70, 70}); };
  const auto x = square(), out = square();
  for (const char* name : {"add", "softmax"}) {
    Commands list = device.commands();
    const std::size_t command =
        list.dispatch(ops::library(device).kernel(name), Grid(), x.transpose({1, 0}), 1, out);
    Program program = list.finish();
    EXPECT_ERROR(program.set(command, "out", x), Errc::invalid_argument, "another buffer");
    EXPECT_ERROR(program.rebind({{out, x}}), Errc::invalid_argument, "another buffer");
  }
}

TEST_P(SetOperation, WhatItWasNotPlannedForIsRefused) {
  const auto x = device.buffer_from(std::vector<float>{1, 2, 3, 4}).reshape({2, 2});
  const auto out = device.buffer<float>(4).reshape({2, 2});
  const auto invalid = Errc::invalid_argument;
  Commands list = device.commands();
  const std::size_t add = list.dispatch(ops::library(device).kernel("add"), Grid(), x, 1, out);
  ops::add(list, out, 1, out);
  Program program = list.finish();
  EXPECT_ERROR(program.set(add, "out", device.buffer<float>(1)), invalid,
               "parameter 'out' of the operation 'add' was planned for [2, 2] of f32");
  EXPECT_ERROR(program.set(add, "a", x.transpose({1, 0})), invalid, "with strides [1, 2]");
  EXPECT_ERROR(program.set(add, "a", x.reinterpret(DType::i32)), invalid, "of i32");
  EXPECT_ERROR(program.set(add, "a", 2), invalid, "takes a buffer");
  EXPECT_ERROR(program.set(add, "a", AnyBuffer()), invalid, "empty handle");
  EXPECT_ERROR(program.set(add, "b", 2), invalid, "can be set (a, out), and 'b' is none");
  EXPECT_ERROR(program.set(add + 1, "out", x), invalid, "part of a built-in operation");
  EXPECT_ERROR(program.set(add + 1, threads(1 << 20)), invalid, "part of a built-in operation");
  program.submit();
  EXPECT_THAT(out.read(), ElementsAre(3, 4, 5, 6));
}

TEST_P(SetOperation, AnEmptyOneHasAnIndexOfItsOwn) {
  const Kernel negate = ops::library(device).kernel("negate");
  const auto none = device.buffer<float>(0), out = device.buffer<float>(1);
  Commands list = device.commands();
  const std::size_t empty = list.dispatch(negate, Grid(), none, none);
  list.dispatch(negate, Grid(), device.buffer_from(std::vector<float>{1}), out);
  Program program = list.finish();
  EXPECT_ERROR(program.set(empty, "x", device.buffer<float>(1)), Errc::invalid_argument,
               "was planned for [0]");
  program.set(empty, "x", device.buffer<float>(0));
  program.submit();
  EXPECT_THAT(out.read(), ElementsAre(-1));
}

}  // namespace
}  // namespace plait::test
