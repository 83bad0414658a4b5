#include "compiler/subscripts.hpp"

#include "base/error.hpp"
#include "compiler/support.hpp"

namespace plait::compiler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> indices_in(const std::string& source) {
  std::vector<std::string> found;
  for (const Subscript& one : find_subscripts({{"a.slang", source}})) {
    found.push_back(source.substr(one.begin, one.end - one.begin));
  }
  return found;
}

TEST(Subscripts, AreFoundInEveryExpression) {
  EXPECT_THAT(indices_in("a[b[i]][j + 1].x[f(k, 2)] = g(x)[l]; return c[m];"),
              ElementsAre("b[i]", "i", "j + 1", "f(k, 2)", "l", "m"));
  EXPECT_THAT(indices_in("float x = a[i], y = f(1, a[j]), z[2] = {1, a[k]}; f(a < b, c > d[l]);"),
              ElementsAre("i", "j", "k", "l"));
  EXPECT_THAT(indices_in("#define A a[i]\r\n#define SYNC \\\r\n f();\r\n#ifdef B\r\nb[j] = 1;\r\n"
                         "#endif\r\n// Old.\rc[k] = 1; SYNC d[l] = 2; if (e) e[m]++; else f[n]--;"),
              ElementsAre("i", "j", "k", "l", "m", "n"));
}

TEST(Subscripts, AreNotSizesAttributesOrText) {
  EXPECT_THAT(indices_in(R"(
    [numthreads(N, 1, 1)] [shader("a[i]")] void f(float a[N], out vector<uint, 2> b[N][M]) {
      float[N] c; float d[N] = {}, e[M];  // a[i]
      if (c[0] > 1) [unroll] [[vk::x(y)]] for (;;) /* a[i] */ t[i, j] = 1;
      static const int k = table[N];
#define REAL float
      REAL g[N];
    })"),
              IsEmpty());
}

TEST(Subscripts, UnfinishedTextIsHarmless) {
  for (const char* source :
       {"", "[", "]", "a[i", "a]i[", "> a[i", "/*", "\"\\", "#define", ")[}"}) {
    EXPECT_THAT(indices_in(source), IsEmpty()) << source;
  }
}

TEST(Subscripts, OnlyThoseThatSlangRefusesAreLeftAlone) {
  std::string accepted;
  const RunSlang slang = [&](const std::vector<SourceFile>& files, const Emission&) {
    if (mentions(files, "plait_keep(N)") || mentions(files, "oops")) {
      fail(Errc::compile_failed, "error in {}", files[0].text);
    }
    accepted = files[0].text;
    return Emitted{"a[plait_keep((_S1), (_S1))] + b[plait_keep((int(2)), (int(2)))]"};
  };
  EXPECT_EQ(emit_keeping_indices({{"a.slang", "a[i] = T[N](b[c[j]]);"}}, {}, slang).code,
            "a[_S1] + b[(int(2))]");
  EXPECT_EQ(accepted, "a[plait_keep(i)] = T[N](b[plait_keep(c[plait_keep(j)])]);");
  EXPECT_THAT([&] { emit_keeping_indices({{"a.slang", "oops[i];"}}, {}, slang); },
              FailsWith(Errc::compile_failed, "in oops[i];"));

  const RunSlang crashing = [](const std::vector<SourceFile>& files, const Emission&) {
    if (mentions(files, "plait_keep")) fail(Errc::compile_failed, "the Slang compiler crashed");
    return Emitted();
  };
  EXPECT_THAT([&] { emit_keeping_indices({{"a.slang", "a[i];"}}, {}, crashing); },
              FailsWith(Errc::compile_failed, "crashed"));
}

}  // namespace
}  // namespace plait::compiler
