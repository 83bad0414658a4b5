// The passes on values and variables, each alone.
#include "common/errors.hpp"
#include "shader/assembly.hpp"

namespace plait::test {
namespace {

using shader::Form;
using testing::HasSubstr;
using testing::Not;

TEST(Inline, APointerArgumentBecomesTheCallersVariable) {
  Form form =
      form_of("%r = OpFunctionCall %void %set %u", "%setter = OpTypeFunction %void %shared_u32",
              R"(%set = OpFunction %void None %setter  %p = OpFunctionParameter %shared_u32
                         %l = OpLabel  OpStore %p %c2  OpReturn OpFunctionEnd)");
  inline_calls(form, {});
  EXPECT_EQ(text_of(form), "\n  %0 = Workgroup u32\n  OpStore %0 2:u32\n");
}

TEST(Inline, RecursionIsRefusedByName) {
  Form form = form_of("%r = OpFunctionCall %void %main");
  EXPECT_THAT([&] { inline_calls(form, {}); }, FailsWith(Errc::unsupported, "'main' calls itself"));
}

TEST(Inline, CallsThatDoubleAtEachLevelAreRefusedWithoutBeingMade) {
  std::string functions;
  for (int level = 0; level <= 40; ++level) {
    const std::string own = std::to_string(level),
                      call = " = OpFunctionCall %void %g" + std::to_string(level + 1);
    functions += " %g" + own + " = OpFunction %void None %procedure %l" + own + " = OpLabel";
    functions += level < 40 ? " %a" + own + call + " %b" + own + call : " OpStore %u %c1";
    functions += " OpReturn OpFunctionEnd";
  }
  Form form = form_of("%r = OpFunctionCall %void %g0", "", functions);
  EXPECT_THAT([&] { inline_calls(form, {}); }, FailsWith(Errc::unsupported, "instructions"));
}

TEST(LargeValues, CopyingALongArrayTakesALoop) {
  Form form = form_of("%x = OpLoad %long %a  OpStore %b %x", R"(
    %n = OpConstant %u32 100000  %long = OpTypeArray %u32 %n  %p = OpTypePointer Workgroup %long
    %a = OpVariable %p Workgroup  %b = OpVariable %p Workgroup)");
  keep_large_values_in_memory(form);
  EXPECT_THAT(text_of(form), HasSubstr("100000:u32"));
  EXPECT_EQ(count_of(form, "OpAccessChain"), 2);
}

TEST(LargeValues, AValueKeepsWhatItsArrayHeldWhenItWasLoaded) {
  Form form = form_of(R"(%x = OpLoad %long %a  %first = OpAccessChain %shared_u32 %a %c0
                         OpStore %first %c1  %old = OpCompositeExtract %u32 %x 0  OpStore %u %old)",
                      R"(
    %n = OpConstant %u32 1000  %long = OpTypeArray %u32 %n  %p = OpTypePointer Workgroup %long
    %a = OpVariable %p Workgroup)");
  keep_large_values_in_memory(form);
  EXPECT_THAT(text_of(form), HasSubstr("Function u32[1000]"));
}

TEST(Scalarize, AnArrayOfStructsBecomesAnArrayForEachField) {
  Form form = form_of(R"(%a = OpVariable %p Function  %x = OpLoad %u32 %u
                         %lane = OpAccessChain %local_f32 %a %x %c1 %c1  %y = OpLoad %f32 %lane)",
                      R"(
    %s = OpTypeStruct %u32 %f32x2  %two = OpTypeArray %s %c2  %p = OpTypePointer Function %two
    %local_f32 = OpTypePointer Function %f32)");
  scalarize(form);
  EXPECT_EQ(text_of(form), R"(
  %0 = Workgroup u32
  %1 = Function f32[4]
  %2:u32 = OpLoad %0
  %3:u32 = OpIMul %2 2:u32
  %4:u32 = OpIAdd %3 1:u32
  %5:f32* = OpAccessChain %1 %4
  %6:f32 = OpLoad %5
)");
}

TEST(Scalarize, ADotProductIsWrittenOut) {
  Form form =
      form_of(R"(%x = OpLoad %f32 %f  %y = OpLoad %f32 %f  %v = OpCompositeConstruct %f32x2 %x %y
                         %d = OpDot %f32 %v %v  OpStore %f %d)");
  scalarize(form);
  EXPECT_THAT(text_of(form), HasSubstr(R"(
  %3:f32 = OpFMul %1 %1
  %4:f32 = OpFMul %2 %2
  %5:f32 = OpFAdd %3 %4
  OpStore %0 %5
)"));
}

TEST(Simplify, AStoredConstantDecidesABranch) {
  Form form = form_of(R"(%v = OpVariable %local_u32 Function  OpStore %v %c1  %x = OpLoad %u32 %v
                         %sum = OpIAdd %u32 %x %x  %two = OpIEqual %bool %sum %c2
                         OpBranchConditional %two %yes %no
                         %yes = OpLabel  OpStore %u %sum  OpReturn
                         %no = OpLabel  OpStore %u %c0)");
  simplify(form);
  EXPECT_EQ(text_of(form), "\n  %0 = Workgroup u32\n  OpStore %0 2:u32\n");
}

TEST(Simplify, ALoopDoesNotSeeOnlyTheValueFromBeforeIt) {
  Form form = form_of(R"(%v = OpVariable %local_u32 Function  OpStore %v %c0  OpBranch %turn
                         %turn = OpLabel  %x = OpLoad %u32 %v  %next = OpIAdd %u32 %x %c1  OpStore %v %next
                         OpStore %u %x  OpSwitch %x %turn 5 %end  %end = OpLabel)");
  simplify(form);
  EXPECT_EQ(count_of(form, "OpLoad"), 1);
  EXPECT_EQ(count_of(form, "OpStore"), 3);
}

TEST(Simplify, ALocalArrayOfConstantsBecomesATable) {
  Form form = form_of(R"(%a = OpVariable %p Function  OpStore %a %pair  %x = OpLoad %u32 %u
                         %at = OpAccessChain %local_u32 %a %x  %y = OpLoad %u32 %at  OpStore %u %y)",
                      R"(
    %two = OpTypeArray %u32 %c2  %p = OpTypePointer Function %two  %pair = OpConstantComposite %two %c2 %c1)");
  scalarize(form);
  simplify(form);
  EXPECT_THAT(text_of(form), HasSubstr("Private u32[2] {2:u32 1:u32}"));
  EXPECT_THAT(text_of(form), Not(HasSubstr("Function")));
}

// A loop that indexes an array of `length` numbers, which is a value from before the loop.
Form indexing_loop(int length) {
  return form_of(R"(%copy = OpVariable %local Function  %value = OpLoad %array %a  OpBranch %turn
                    %turn = OpLabel  %x = OpLoad %u32 %u  OpStore %copy %value
                    %at = OpAccessChain %local_u32 %copy %x  %y = OpLoad %u32 %at  OpStore %u %y
                    OpSwitch %y %turn 0 %end  %end = OpLabel)",
                 "%n = OpConstant %u32 " + std::to_string(length) + R"(
    %array = OpTypeArray %u32 %n  %local = OpTypePointer Function %array
    %p = OpTypePointer Workgroup %array  %a = OpVariable %p Workgroup)");
}

TEST(Temporaries, AnArrayIsNotCopiedInEachTurnThatIndexesIt) {
  for (const int length : {8, 1000}) {
    Form form = indexing_loop(length);
    keep_large_values_in_memory(form);
    scalarize(form);
    simplify(form);
    int stores = 0;
    for_each_instruction(
        form, form.entry().body.back().arms.at(0),
        [&](shader::Id, const auto& one) { stores += one.op == shader::Op::OpStore; });
    EXPECT_EQ(stores, 1) << to_text(form);
  }
}

TEST(Arithmetic, AShiftCountsModuloTheWidth) {
  Form form = form_of("%x = OpLoad %u32 %u  %y = OpShiftLeftLogical %u32 %x %x");
  define_arithmetic(form, {});
  EXPECT_THAT(text_of(form),
              HasSubstr("%2:u32 = OpBitwiseAnd %1 31:u32\n  %3:u32 = OpShiftLeftLogical %1 %2"));
}

TEST(Arithmetic, NoSignedRemainderReachesADriver) {
  Form form =
      form_of("%x = OpLoad %i32 %i  %y = OpSRem %i32 %x %five", "%five = OpConstant %i32 5");
  define_arithmetic(form, {});
  EXPECT_THAT(text_of(form), HasSubstr(R"(= OpSDiv %1 5:i32
  %4:i32 = OpIMul %3 5:i32
  %5:i32 = OpISub %1 %4
)"));
}

TEST(Arithmetic, OnlyATargetThatDoesNotSaturateGetsAGuard) {
  for (const bool saturates : {false, true}) {
    Form form = form_of("%x = OpLoad %f32 %f  %y = OpConvertFToS %i32 %x");
    define_arithmetic(form, {.saturates = saturates});
    EXPECT_EQ(count_of(form, "OpSelect"), saturates ? 0 : 3);
  }
}

TEST(Contract, AProductIsFusedUnlessItsRoundedValueIsUsedToo) {
  const std::string sum = "%x = OpLoad %f32 %f  %p = OpFMul %f32 %x %x  %s = OpFAdd %f32 %p %x";
  Form alone = form_of(sum), shared = form_of(sum + " OpStore %f %p");
  Form precise = form_of(sum, "OpDecorate %s NoContraction");
  for (Form* form : {&alone, &shared, &precise}) contract(*form);
  EXPECT_EQ(count_of(alone, "Fma"), 1);
  EXPECT_EQ(count_of(shared, "Fma"), 0);
  EXPECT_EQ(count_of(precise, "Fma"), 0);
}

TEST(Requirements, ABarrierNeedsWholeGroups) {
  Form plain = form_of("OpStore %u %c1"), waiting = form_of("OpControlBarrier %c2 %c2 %c0");
  find_requirements(plain);
  find_requirements(waiting);
  EXPECT_FALSE(plain.signature.whole_groups);
  EXPECT_TRUE(waiting.signature.whole_groups);
  EXPECT_EQ(waiting.signature.features.bits, 0U);
}

TEST(Grid, ThreadsPastTheEdgeDoNothingUnlessGroupsAreWhole) {
  for (const bool whole : {false, true}) {
    Form form = form_of("OpStore %u %c1");
    form.signature.whole_groups = whole;
    guard_grid(form, {.indirect = false});
    EXPECT_EQ(count_of(form, "OpULessThan"), whole ? 0 : 3);
    EXPECT_EQ(form.entry().body.back().kind == shader::Node::Kind::branch, !whole);
  }
}

TEST(Narrow, BytesAreAddedAsWords) {
  Form form = form_of(R"(%x = OpLoad %u32 %u  %low = OpUConvert %u8 %x  %sum = OpIAdd %u8 %low %low
                         %y = OpUConvert %u32 %sum  OpStore %u %y)",
                      "%u8 = OpTypeInt 8 0");
  widen_narrow_integers(form);
  simplify(form);
  EXPECT_THAT(text_of(form), Not(HasSubstr(":u8")));
  EXPECT_THAT(text_of(form), HasSubstr("255:u32"));
}

}  // namespace
}  // namespace plait::test
