// Real bundles, through the public API, on every device that is present.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include <plait/plait.hpp>

#include "base/files.hpp"
#include "compiler/bundle.hpp"

namespace plait {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string data_file(const std::string& name) {
  const char* root = std::getenv("PLAIT_SOURCE_DIR");
  return std::string(root != nullptr ? root : ".") + "/tests/bundle/" + name;
}

auto fails_with(Errc code, const std::string& part) {
  return testing::Throws<Error>(AllOf(testing::Property(&Error::code, code),
                                      testing::Property(&Error::what, HasSubstr(part))));
}

struct Pair {
  std::int32_t first, second;
};

/// The second dispatch is right only with the in-place variant.
void expect_swaps(const Device& device, const Library& library) {
  SCOPED_TRACE(device.info().id);
  EXPECT_THAT(library.names(), ElementsAre("swap<int>"));
  const Kernel swap = library.kernel("swap<int>", {{"STEP", 10}});
  const auto from = device.buffer_from(std::vector<Pair>{{1, 2}, {3, 4}});
  const auto to = device.buffer<Pair>(2);
  auto list = device.commands();
  list.dispatch(swap, threads(2), from, to, 1);
  list.dispatch(swap, threads(1), to, to, 2);
  list.submit();
  EXPECT_THAT(to.reinterpret(DType::i32).as<std::int32_t>().read(), ElementsAre(32, 34, 14, 13));
  EXPECT_THAT([&] { library.kernel("swap<int>"); }, fails_with(Errc::missing_kernel, "STEP=10"));
}

TEST(Bundle, Version1StillRuns) {
  for (const DeviceInfo& info : devices()) {
#ifndef __x86_64__
    if (info.backend == "cpu") continue;
#endif
    const Device device = Device::open(info.id);
    expect_swaps(device, device.load(data_file("version1.plait")));
  }
}

TEST(Bundle, TheDefaultTargetsServeEveryDeviceFromBytesThatAreThenDropped) {
  const Bundle bundle =
      compile_bundle(data_file("version1.slang"), {.kernels = {{"swap<int>", {{"STEP", 10}}}}});
  EXPECT_THAT(bundle.sources, ElementsAre(data_file("version1.slang")));
  for (const DeviceInfo& info : devices()) {
    const Device device = Device::open(info.id);
    const Library library = device.load(std::vector(bundle.bytes));
    expect_swaps(device, library);
  }
}

TEST(Bundle, ATargetThatCannotRunAKernelFailsOnlyIfItWasNamed) {
  const std::string source = data_file("version1.slang");
  const std::vector<Specialisation> kernels = {{"swap<double>"}};
  EXPECT_THAT([&] { compile_bundle(source, {{"spirv", "wgsl"}, kernels}); },
              fails_with(Errc::unsupported, "target wgsl"));

  const Bundle bundle = compile_bundle(source, {.kernels = kernels});
  EXPECT_THAT(bundle.omissions, Contains(HasSubstr("left out wgsl")));
  const auto module = compiler::open_bundle(
      {reinterpret_cast<const char*>(bundle.bytes.data()), bundle.bytes.size()}, "b");
  EXPECT_THAT([&] { module->compile({"swap<double>", {}, {}, {hal::Format::wgsl, ""}}); },
              fails_with(Errc::unsupported, "swap<double>"));
  EXPECT_FALSE(module->compile({"swap<double>", {}, {}, {hal::Format::spirv, ""}})->code.empty());
}

TEST(Bundle, MistakesAreNamed) {
  const std::string source = data_file("version1.slang");
  EXPECT_THAT([&] { compile_bundle(source); }, fails_with(Errc::missing_kernel, "type arguments"));
  EXPECT_THAT([&] { compile_bundle(source, {{"sm_"}}); },
              fails_with(Errc::invalid_argument, "no target"));
  EXPECT_THAT([&] { compile_bundle(data_file("version1.plait")); },
              fails_with(Errc::invalid_argument, "a bundle already"));
  const std::string text = read_file(source);
  EXPECT_THAT([&] { Device::open("cpu").load(std::as_bytes(std::span(text))); },
              fails_with(Errc::io, "does not begin as a bundle"));
}

}  // namespace
}  // namespace plait
