// What Slang gets wrong before its SPIR-V. docs/slang-faults.md lists what Plait cannot repair, and
// a test of one of those fails once Slang has mended it: then strike it from that page.
#include <limits>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

class SlangFaults : public Conformance {
 protected:
  /// Runs `body` on the buffer `y`, which starts with `values`.
  std::vector<float> run(const std::string& declarations, const std::string& body,
                         const std::vector<float>& values) const {
    const auto y = device.buffer_from(values);
    const std::string source =
        declarations + "\n[numthreads(1, 1, 1)] void k(RWStructuredBuffer<float> y) {" + body + "}";
    auto list = device.commands();
    list.dispatch(kernel(source, "k"), threads(1), y);
    list.submit();
    return y.read();
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SlangFaults);
INSTANTIATE_TEST_SUITE_P(, SlangFaults, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

constexpr const char* kMended = "Slang has mended this";

TEST_P(SlangFaults, FmodHasAGradientByItsDivisor) {
  EXPECT_THAT(run("[Differentiable] float f(float a, float b) {"
                  "  return fmod(a, b) + 10 * fmod(float2(a), float2(b)).y; }",
                  "var a = diffPair(y[0], 0.0); var b = diffPair(y[1], 0.0);"
                  "y[2] = fwd_diff(f)(a, diffPair(y[1], 1.0)).d; y[3] = f(y[0], y[1]);"
                  "bwd_diff(f)(a, b, 1.0); y[0] = a.d; y[1] = b.d;",
                  {10, 3, 0, 0}),
              ElementsAre(11, -33, -33, 11));
}

TEST_P(SlangFaults, PowHasAGradientAtANegativeBase) {
  const auto near = [](float value) { return testing::FloatNear(value, 1e-3F); };
  EXPECT_THAT(run("[Differentiable] float f(float a) {"
                  "  return pow(a, 2) + pow(float2(a), float2(3)).y; }",
                  "var a = diffPair(y[0], 0.0); let pair = fwd_diff(f)(diffPair(y[0], 1.0));"
                  "bwd_diff(f)(a, 1.0); y[0] = a.d; y[1] = pair.d; y[2] = pair.p;",
                  {-2, 0, 0}),
              ElementsAre(near(8), near(8), near(-4)));
}

TEST_P(SlangFaults, RootsAndReciprocalsHaveGradientsNearZero) {
  const auto near = [](float value) { return testing::FloatNear(value, std::abs(value) * 1e-4F); };
  EXPECT_THAT(run("[Differentiable] float f(float a, float b) { return sqrt(a) + rcp(b); }",
                  "var a = diffPair(y[0], 0.0); var b = diffPair(y[1], 0.0);"
                  "bwd_diff(f)(a, b, 1.0); y[0] = a.d; y[1] = b.d;",
                  {1e-10F, 1e-5F}),
              ElementsAre(near(5e4F), near(-1e10F)));
}

TEST_P(SlangFaults, MatricesAndSelectsThatOnceFailedAreRight) {
  EXPECT_THAT(run("",
                  "uint3x3 bits = uint3x3(0); bits[1][0] = asuint(y[0]);"
                  "let v = float3(y[0], y[1], y[2]);"
                  "y[1] = bit_cast<float3x3>(bits)[1][0]; y[2] = select(v < 0.5, 0, v / v).z;",
                  {2, 0, 3}),
              ElementsAre(2, 2, 1));
}

TEST_P(SlangFaults, APointerGoesBackByANarrowUnsignedInteger) {
  REQUIRE_FEATURE(Feature::int8);
  std::vector<float> values(256);
  values[0] = 200;
  values[50] = 7;
  const auto y = device.buffer_from(values);
  auto list = device.commands();
  list.dispatch(
      kernel("[numthreads(1, 1, 1)] void k(float* y) { y[0] = *(y + 250 - uint8_t(y[0])); }", "k"),
      threads(1), y);
  list.submit();
  EXPECT_EQ(y.read()[0], 7);
}

TEST_P(SlangFaults, AKernelMayCallAnother) {
  EXPECT_THAT(
      run("[shader(\"compute\")] [numthreads(8, 1, 1)]"
          "void put(uint id : SV_DispatchThreadID, RWStructuredBuffer<float> y) { y[id] += 1; }"
          "[numthreads(16, 1, 1)] bool stray(float x) { return x > 1; }",
          "put(1, y); if (stray(y[1])) put(0, y);", {0, 5}),
      ElementsAre(1, 6));
}

TEST_P(SlangFaults, AKernelMayCallAGenericOne) {
  EXPECT_THAT(run("[shader(\"compute\")] [numthreads(8, 1, 1)] void put<let N : int>("
                  "    uint id : SV_DispatchThreadID, RWStructuredBuffer<float> y) { y[id] += N; }",
                  "put<3>(1, y);", {0, 5}),
              ElementsAre(0, 8));
}

TEST_P(SlangFaults, ARefAccessorIsRefusedByName) {
  EXPECT_ERROR(run("struct S { float kept; property open : float { ref { return kept; } } };",
                   "S s = {y[0]}; s.open += 2; y[0] = s.kept;", {1}),
               Errc::unsupported, "'S.open.ref'");
}

TEST_P(SlangFaults, CodeForAnotherLanguageIsRefused) {
  for (const char* function : {"void f(out float x) { __target_switch { case cuda: x = 1; } }",
                               "void f(out float x) { __intrinsic_asm \"*$0 = 1\"; }"}) {
    EXPECT_ERROR(run(function, "f(y[0]);", {0}), Errc::compile_failed, "CUDA C++ kernel");
  }
  EXPECT_THAT(run("", "__target_switch { case cuda: y[0] = 1; case spirv: y[0] = 2; }", {0}),
              ElementsAre(2));
}

// Each is alone in its module, since the names that a module calls decide what is replaced.
TEST_P(SlangFaults, WhatIsBuiltOnRootsAndPowersHasItsGradientNearZero) {
  const std::pair<std::string, float> cases[] = {{"sqrt(float2(a)).y", 500},
                                                 {"sqrt(float2x2(a * 1e-4))[1][0]", 5},
                                                 {"rcp(float2(a)).y", -1e12F},
                                                 {"rcp(float2x2(a))[1][0]", -1e12F},
                                                 {"pow(float2x2(-a), float2x2(2.0))[1][0]", 2e-6F},
                                                 {"length(float2(3 * a, 4 * a))", 5},
                                                 {"distance(float2(a, 0), float2(0))", 1},
                                                 {"normalize(float2(a, 1e-6)).x", 353553},
                                                 {"lit(1.0, a / 2, 2.0).z", 5e-7F}};
  for (const auto& [value, slope] : cases) {
    EXPECT_THAT(run("[Differentiable] float f(float a) { return " + value + "; }",
                    "y[1] = fwd_diff(f)(diffPair(y[0], 1.0)).d;"
                    "var a = diffPair(y[0], 0.0); bwd_diff(f)(a, 1.0); y[0] = a.d;",
                    {1e-6F, 0}),
                testing::Each(testing::FloatNear(slope, std::abs(slope) * 1e-3F)))
        << value;
  }
}

TEST_P(SlangFaults, AFunctionOfTheLibraryMayBeDifferentiatedDirectly) {
  const auto near = [](float value) { return ElementsAre(testing::FloatNear(value, 1e-3F)); };
  EXPECT_THAT(run("", "y[0] = fwd_diff(pow)(diffPair(y[0], 1.0), diffPair(2.0, 0.0)).d;", {-2}),
              near(-4));
  EXPECT_THAT(run("",
                  "var v = diffPair(float2(y[0], 0), float2(0));"
                  "bwd_diff(length)(v, 1.0); y[0] = v.d.x;",
                  {1e-6F}),
              near(1));
}

TEST_P(SlangFaults, AGenericKernelThatCallsAnotherGetsTheReplacedGradients) {
  const auto y = device.buffer_from(std::vector<float>{-2});
  const char* source =
      "[Differentiable] float f(float a) { return pow(a, 2); }"
      "[shader(\"compute\")] [numthreads(1, 1, 1)] void other(RWStructuredBuffer<float> y) {"
      "  y[0] = fwd_diff(f)(diffPair(y[0], 1.0)).d; }"
      "[shader(\"compute\")] [numthreads(1, 1, 1)]"
      "void k<let N : int>(RWStructuredBuffer<float> y) { other(y); y[0] *= N; }";
  auto list = device.commands();
  list.dispatch(kernel(source, "k<3>"), threads(1), y);
  list.submit();
  EXPECT_NEAR(y.read()[0], -12, 1e-3F);
}

TEST_P(SlangFaults, ReplacedGradientsHaveGradientsToo) {
  EXPECT_THAT(run("[Differentiable] float f(float a) { return pow(a, 3) + length(float2(a, 0)); }"
                  "[Differentiable] float g(float a) { return fwd_diff(f)(diffPair(a, 1.0)).d; }",
                  "y[1] = fwd_diff(g)(diffPair(y[0], 1.0)).d;"
                  "var a = diffPair(y[0], 0.0); bwd_diff(g)(a, 1.0); y[0] = a.d;",
                  {-2, 0}),
              testing::Each(testing::FloatNear(-12, 1e-3F)));
}

TEST_P(SlangFaults, PlaitsOwnModulesAndTheUsersNamesAndMacrosStayApart) {
  CompileOptions options;
  options.defines = {{"x", "1"}, {"N", "2"}, {"T", "float"}};
  const auto made =
      device
          .compile(
              "import plait; import plait.group; import plait.gradients;"
              "[Differentiable] T f(T a) { return length(vector<T, N>(a, 0)); }"
              "[numthreads(1, 1, 1)] void k(RWStructuredBuffer<float> sqrt, uniform float length) {"
              "  sqrt[0] = fwd_diff(f)(diffPair(length, 1.0)).d; }",
              options)
          .kernel("k");
  EXPECT_EQ(made.parameters()[0].name, "sqrt");
  EXPECT_EQ(made.parameters()[1].name, "length");
  const auto y = device.buffer<float>(1);
  auto list = device.commands();
  list.dispatch(made, threads(1), y, 1e-6F);
  list.submit();
  EXPECT_NEAR(y.read()[0], 1, 1e-4F);
}

TEST_P(SlangFaults, AValueMinusItselfIsStillZero) {
  EXPECT_THAT(run("", "let x = y[0]; y[0] = x - x;", {std::numeric_limits<float>::infinity()}),
              ElementsAre(0))
      << kMended;
}

TEST_P(SlangFaults, ATestOfAValueMinusItselfIsRefusedByName) {
  EXPECT_ERROR(run("bool finite(float x) { return x - x == 0; }", "y[0] = finite(y[0]);", {0}),
               Errc::unsupported, "use isfinite(x)");
  EXPECT_THAT(run("", "let n = int(y[0]); y[0] = n - n == 0 && y[0] - y[1] != 0;", {5, 3}),
              ElementsAre(1, 3));
}

TEST_P(SlangFaults, CountofAnArrayOrATupleIsRefusedByName) {
  for (const char* body : {"float a[7]; y[0] = countof(a);", "y[0] = countof(float[7]);"}) {
    EXPECT_ERROR(run("", body, {0}), Errc::unsupported, "`countof` of an array");
  }
  EXPECT_ERROR(run("", "y[0] = countof(makeTuple(1, 2));", {0}), Errc::unsupported, "of a tuple");
  EXPECT_THAT(
      run("int count<each T>(expand each T all) where countof(T) == 3 { return countof(T); }",
          "float a[7]; y[0] = a.getCount() + count(1, 2, 3);", {0}),
      ElementsAre(10));
}

TEST_P(SlangFaults, LargeUnsignedConstantsStillFoldAsSigned) {
  EXPECT_THAT(
      run("", "uint64_t most = 0xFFFFFFFFFFFFFFFFull, few = 36; y[0] = few < most ? 1 : 2;", {0}),
      ElementsAre(2))
      << kMended;
}

TEST_P(SlangFaults, ConstantsStillFoldByOtherRules) {
  EXPECT_THAT(run("",
                  "uint count = 34; float large = 4294967808.0;"
                  "y[0] = 1u << count; y[1] = int(large); y[2] = asuint(y[2] + 0.0) >> 31;",
                  {9, 9, -0.0F}),
              ElementsAre(0, 512, 1))
      << kMended;
}

TEST_P(SlangFaults, AConstantStillTiesAwayFromZeroAsItBecomesAHalf) {
  REQUIRE_FEATURE(Feature::float16);
  EXPECT_THAT(run("", "y[0] = half(4098.0);", {0}), ElementsAre(4100)) << kMended;
}

TEST_P(SlangFaults, CountbitsStillCountsTheSignOfANarrowInteger) {
  REQUIRE_FEATURE(Feature::int16);
  EXPECT_THAT(run("", "let x = int16_t(y[0]); y[0] = countbits(x); y[1] = countbits(uint16_t(x));",
                  {-1, 0}),
              ElementsAre(32, 16))
      << kMended;
}

TEST_P(SlangFaults, AGradientThatLosesAScalarOfALoopIsRefusedByName) {
  const auto gradient = [&](const std::string& mean) {
    return run(
        "[Differentiable] float f(float2 p) { float2 sum = 0; float mass = 0;"
        "[MaxIters(3)] for (int i = 1; i <= 3; ++i) { float w = p.y * i; sum += p * w; mass += w; }"
        "float2 mean = " +
            mean + "; return 2 * mean.x + 5 * mean.y; }",
        "var p = diffPair(float2(y[0], y[1]), float2(0)); bwd_diff(f)(p, 1.0); y[0] = p.d.y;",
        {1.5, 2})[0];
  };
  EXPECT_NEAR(gradient("sum / float2(mass)"), 5, 1e-3F);
  for (const char* mean : {"sum / mass", "sum * mass", "(float2x2(sum, sum) * mass)[1]"}) {
    EXPECT_ERROR(gradient(mean), Errc::unsupported, "bwd_diff of 'f'") << kMended << ": " << mean;
  }
}

TEST_P(SlangFaults, AnEqualityConstraintStillDependsOnTheModulesName) {
  const auto size_in = [&](const std::string& module) {
    return run(
        module +
            "interface ISized : IDifferentiablePtrType { int size(); }"
            "struct Crate : ISized { typealias Differential = This; int size() { return 6; } };"
            "int size_of<T : ISized>(DifferentialPtrPair<T> both) where T.Differential == T {"
            "  return both.d.size(); }",
        "Crate crate = {}; y[0] *= size_of(DifferentialPtrPair<Crate>(crate, crate));", {7});
  };
  EXPECT_THAT(size_in(""), ElementsAre(42));
  EXPECT_ERROR(size_in("module boxes;"), Errc::compile_failed, "not a member") << kMended;
}

TEST_P(SlangFaults, PrintfStillTakesNoStringBesideAnotherValue) {
  EXPECT_ERROR(run("", R"(printf("%s %f", "y is", y[0]);)", {0}), Errc::compile_failed, "")
      << kMended;
}

TEST_P(SlangFaults, SomeGradientsStillDoNotCompile) {
  const std::string body =
      "var v = diffPair(y[0], 0.0); bwd_diff(f)(v, int(y[0]), 1.0); y[0] = v.d;";
  EXPECT_ERROR(run("[Differentiable] float f(float v, no_diff int n) { float sum = 0;"
                   "[MaxIters(9)] for (int i = -n; i <= n; ++i) sum += v * v * i; return sum; }",
                   body, {1}),
               Errc::compile_failed, "")
      << kMended;
  EXPECT_ERROR(run("struct S : IDifferentiable { float side;"
                   "  property area : float { [Differentiable] get { return side * side; } } };"
                   "[Differentiable] float f(float v, no_diff int n) { S s = {v}; return s.area; }",
                   body, {1}),
               Errc::compile_failed, "")
      << kMended;
}

}  // namespace
}  // namespace plait::test
