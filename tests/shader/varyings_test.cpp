// From Slang's Input and Output variables to lanes.
#include "common/errors.hpp"
#include "shader/assembly.hpp"

namespace plait::test {
namespace {

using shader::Form;

// The input %in of two halves at location 3, the output %out of one float at location 0, and the
// first vertex.
Form with_varyings(const std::string& body, const shader::Interface& interface) {
  Form form = form_of(body, R"(
    OpDecorate %in Location 3  OpDecorate %in Centroid  OpDecorate %out Location 0
    OpDecorate %base BuiltIn BaseVertex
    %f16 = OpTypeFloat 16  %f16x2 = OpTypeVector %f16 2
    %in_f16 = OpTypePointer Input %f16  %in_f16x2 = OpTypePointer Input %f16x2
    %in_i32 = OpTypePointer Input %i32  %out_f32 = OpTypePointer Output %f32
    %in = OpVariable %in_f16x2 Input  %base = OpVariable %in_i32 Input
    %out = OpVariable %out_f32 Output)");
  bind_varyings(form, interface);
  scalarize(form);
  simplify(form);
  return form;
}

constexpr const char* kSecondLaneToOutput = R"(
  %lane = OpAccessChain %in_f16 %in %c1  %half = OpLoad %f16 %lane
  %wide = OpFConvert %f32 %half  OpStore %out %wide)";

TEST(Varyings, LanesTravelAsWordsAtPlaitsLocationsAndAColourHasFour) {
  const Form form = with_varyings(kSecondLaneToOutput,
                                  {.stage = Stage::fragment,
                                   .inputs = {{{.name = "in", .location = 1, .lanes = 2}, 3}},
                                   .outputs = {{{.name = "out", .location = 2}, 0}}});
  EXPECT_EQ(text_of(form), R"(
  %0:f32 = input <1> <1>
  %1:f16 = OpFConvert %0
  %2:f32 = OpFConvert %1
  set_output <2> %2 0:f32 0:f32 1:f32
)");
  EXPECT_TRUE(form.interpolations.at(1).centroid);
  EXPECT_EQ(form.signature.outputs.at(0).name, "out");
}

TEST(Varyings, TheFirstVertexIsNotSubtracted) {
  const Form form =
      with_varyings("%first = OpLoad %i32 %base  OpStore %i %first", {.stage = Stage::vertex});
  EXPECT_EQ(count_of(form, "built_in"), 0);
  EXPECT_THAT(text_of(form), testing::HasSubstr(" 0:i32"));
}

TEST(Varyings, OneThatReflectionLacksIsRefused) {
  EXPECT_THAT([] { with_varyings(kSecondLaneToOutput, {.stage = Stage::fragment}); },
              FailsWith(Errc::unsupported, "inputs and outputs"));
}

}  // namespace
}  // namespace plait::test
