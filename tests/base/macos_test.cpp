#include "os/macos.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace plait::macos {
namespace {

using testing::ElementsAre;

TEST(MacOS, ALibrarysVersionGoesBeforeItsSuffix) {
  EXPECT_THAT(library_names("libvulkan.so.1"),
              ElementsAre("libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib",
                          "/opt/homebrew/lib/libvulkan.1.dylib"));
  EXPECT_EQ(library_names("libwgpu_native.so").front(), "libwgpu_native.dylib");
  EXPECT_EQ(library_names("libMoltenVK.dylib").front(), "libMoltenVK.dylib");
}

TEST(MacOS, APathKeepsItsFolder) {
  EXPECT_THAT(library_names("/a.so.b/libc.so.1.2"), ElementsAre("/a.so.b/libc.1.2.dylib"));
  EXPECT_THAT(library_names("/a.so.b/libc.dylib"), ElementsAre("/a.so.b/libc.dylib"));
}

TEST(MacOS, TheProcessorGoesByItsFlags) {
  EXPECT_EQ(to_string(capabilities([](const std::string&) { return false; })), "serial,neon");
  const auto m1 = [](const std::string& flag) {
    return flag == "hw.optional.arm.FEAT_FP16" || flag == "hw.optional.arm.FEAT_FHM" ||
           flag == "hw.optional.arm.FEAT_DotProd";
  };
  EXPECT_EQ(to_string(capabilities(m1)), "serial,neon,neon_fp16,neon_fhm,neon_dot");
  EXPECT_EQ(to_string(capabilities([](const std::string&) { return true; })),
            "serial,neon,neon_fp16,neon_bf16,neon_fhm,neon_dot,sme,sme_f64,sme_bi32");
}

}  // namespace
}  // namespace plait::macos
