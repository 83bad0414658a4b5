// From Slang's descriptors and uniform blocks to the argument block.
#include "shader/assembly.hpp"

namespace plait::test {
namespace {

using shader::Form;
using testing::HasSubstr;

// The buffers %a and %b of structs of 12 bytes, and a uniform block %values of two floats.
Form bound(const std::string& body) {
  Form form = form_of(body, R"(
    OpDecorate %a Binding 0  OpDecorate %b Binding 1  OpDecorate %values Binding 2
    OpDecorate %all ArrayStride 12
    OpMemberDecorate %s 0 Offset 0  OpMemberDecorate %s 1 Offset 4
    OpMemberDecorate %pair 0 Offset 0  OpMemberDecorate %pair 1 Offset 16
    %s = OpTypeStruct %u32 %f32x2  %all = OpTypeRuntimeArray %s  %block = OpTypeStruct %all
    %buffer = OpTypePointer StorageBuffer %block  %local_buffer = OpTypePointer Function %buffer
    %a = OpVariable %buffer StorageBuffer  %b = OpVariable %buffer StorageBuffer
    %element_f32 = OpTypePointer StorageBuffer %f32
    %pair = OpTypeStruct %f32 %f32  %uniforms = OpTypePointer Uniform %pair
    %uniform_f32 = OpTypePointer Uniform %f32  %values = OpVariable %uniforms Uniform)");
  const auto records = [](const char* name) {
    return Parameter{name, Access::write, DType::opaque, 12};
  };
  const shader::Interface interface = {
      .bindings = {{.parameter = records("a"), .alignment = 4, .resource = {0, 0}},
                   {.parameter = records("b"), .alignment = 4, .global = "b", .resource = {0, 1}},
                   {.parameter = value<float>("x"), .global = "x", .block = {0, 2}},
                   {.parameter = value<float>("y"), .global = "y", .block = {0, 2}, .offset = 16}}};
  bind_arguments(form, interface);
  return form;
}

constexpr const char* kStoreOfAValue = R"(
  %from = OpAccessChain %uniform_f32 %values %c1  %y = OpLoad %f32 %from  %x = OpLoad %u32 %u
  %to = OpAccessChain %element_f32 %a %c0 %x %c1 %c1  OpStore %to %y)";

TEST(Arguments, AnElementBecomesAnAddressAndGlobalsThatAreNotReachedGo) {
  Form form = bound(kStoreOfAValue);
  simplify(form);
  EXPECT_THAT(form.signature.parameters,
              testing::ElementsAre(testing::Field(&Parameter::name, "a"),
                                   testing::Field(&Parameter::name, "y")));
  EXPECT_EQ(text_of(form), R"(
  %0 = Workgroup u32
  %1:f32 = argument <1> 0:u32
  %2:u32 = OpLoad %0
  %3:address = buffer <0>
  %4:address = step %3 %2 <12> <-1>
  %5:address = step %4 8:u32 <1> <0>
  OpStore %5 %1
)");
}

TEST(ChosenResources, TheLengthIsThatOfTheBufferThatAVariableHolds) {
  Form form = bound(R"(%v = OpVariable %local_buffer Function  OpStore %v %a  %x = OpLoad %u32 %u
                       OpSwitch %x %end 1 %other  %other = OpLabel  OpStore %v %b  OpBranch %end
                       %end = OpLabel  %chosen = OpLoad %buffer %v  %n = OpArrayLength %u32 %chosen 0
                       OpStore %u %n)");
  scalarize(form);
  simplify(form);
  resolve_chosen_resources(form);
  simplify(form);
  EXPECT_THAT(text_of(form), HasSubstr("argument <0> 8:u32"));
  EXPECT_THAT(text_of(form), HasSubstr("argument <1> 8:u32"));
  EXPECT_EQ(count_of(form, "OpSelect"), 1);
  EXPECT_EQ(count_of(form, "buffer"), 0);
}

}  // namespace
}  // namespace plait::test
