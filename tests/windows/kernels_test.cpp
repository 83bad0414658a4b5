// Kernels and paths, from a program whose code page is not UTF-8.
#include <gmock/gmock.h>

#include <filesystem>

#include <plait/plait.h>
#include <plait/plait.hpp>

#include "common/errors.hpp"
#include "compiler/bundle/targets.hpp"
#include "os/files.hpp"
#include "os/location.hpp"
#include "os/paths.hpp"
#include "os/process.hpp"
#include "os/windows/api.hpp"

namespace plait::test {
namespace {

using testing::ElementsAre;

constexpr const char* kSource = R"(
  #include "größe.h"
  import factor;
  [numthreads(1, 1, 1)] void scale(RWStructuredBuffer<float> y) { y[0] *= SIZE * kFactor; })";

class OddPaths : public testing::Test {
 protected:
  OddPaths() {
    std::filesystem::create_directories(to_path(folder + "/мои модули"));
    write_file_atomically(folder + "/核 🧵.slang", kSource);
    write_file_atomically(folder + "/größe.h", "#define SIZE 2\r\n");
    write_file_atomically(folder + "/мои модули/factor.slang",
                          "public static const int kFactor = 3;");
  }

  std::vector<float> scaled(const Library& library) const {
    const auto y = device.buffer_from(std::vector{7.0F});
    auto list = device.commands();
    list.dispatch(library.kernel("scale"), threads(1), y);
    list.submit();
    return y.read();
  }

  const TemporaryFolder root;
  const std::string folder = root / "Ünï 漢字";
  const std::filesystem::path source = to_path(folder + "/核 🧵.slang").make_preferred();
  const CompileOptions options = {.include_dirs = {to_path(folder + "/мои модули")}};
  const Device device = Device::open("cpu");
};

TEST_F(OddPaths, SourcesAndWhatTheyIncludeAreFound) {
  EXPECT_THAT(scaled(device.load(source, options)), ElementsAre(42));
  EXPECT_THAT([&] { device.load(source); }, FailsWith(Errc::compile_failed, "factor"));
  EXPECT_THAT([&] { device.load(to_path(folder + "/無.slang")); }, FailsWith(Errc::io, "漢字/無"));
}

TEST_F(OddPaths, RelativeOnesStartAtTheCurrentFolder) {
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(to_path(folder));
  EXPECT_THAT(scaled(device.load(L"核 🧵.slang", {.include_dirs = {L".\\мои модули"}})),
              ElementsAre(42));
  std::filesystem::current_path(before);
}

TEST_F(OddPaths, ABundleListsItsSourcesAndLoads) {
  const Bundle bundle = compile_bundle(source, {.targets = {"x86-64"}, .compile = options});
  ASSERT_EQ(bundle.sources.size(), 3);
  for (const auto& path : bundle.sources) EXPECT_TRUE(std::filesystem::exists(path));
  write_file_atomically(folder + "/包.plait",
                        {reinterpret_cast<const char*>(bundle.bytes.data()), bundle.bytes.size()});
  EXPECT_THAT(scaled(device.load(to_path(folder + "/包.plait"))), ElementsAre(42));
}

TEST_F(OddPaths, FilesAreMappedAndTracesWritten) {
  EXPECT_THAT(device.map_file<char>(to_path(folder + "/größe.h"), 1, 3).read(),
              ElementsAre('d', 'e', 'f'));
  write_trace(Device::open("cpu", {.profile = true}), to_path(folder + "/跡.json"));
  EXPECT_THAT(read_file(folder + "/跡.json"), testing::HasSubstr("traceEvents"));
}

TEST_F(OddPaths, TheCFunctionsTakeUtf8) {
  write_file_atomically(folder + "/é.slang", "[numthreads(1, 1, 1)] void nothing() {}");
  plait_device* own = nullptr;
  plait_library* library = nullptr;
  ASSERT_EQ(plait_device_open("cpu", nullptr, &own), PLAIT_OK);
  EXPECT_EQ(plait_device_load(own, (folder + "/é.slang").c_str(), &library), PLAIT_OK)
      << plait_last_error();
  plait_release(library);
  plait_release(own);
}

// A program that guards against planted DLLs does this, and its children inherit it.
TEST(Helpers, FindTheLibraryWithoutTheCurrentFolder) {
  ASSERT_TRUE(SetDllDirectoryW(L""));
  const ProcessResult result = Workspace().run(
      {support_file("plait-trial")}, std::chrono::steady_clock::now() + std::chrono::minutes(1));
  SetDllDirectoryW(nullptr);
  EXPECT_EQ(result.failure, "") << result.output;
}

TEST(CpuKernels, CodeForLinuxIsNeverChosen) {
  const hal::Target native = {hal::Format::host, "native"};
  EXPECT_EQ(compiler::suitability({hal::Format::host, "x86-64"}, native), 0);
  EXPECT_EQ(compiler::suitability({hal::Format::host, "win64"}, native), 1);
}

// The compiler calls each of these, and the C library of Windows lacks them.
TEST(CpuKernels, HaveStackProbesAndSineWithCosine) {
  const Device device = Device::open("cpu");
  const Library library = device.compile(R"(
    [numthreads(1, 1, 1)] void k(RWStructuredBuffer<double> y) {
      double pages[3000];
      for (int i = 0; i < 3000; ++i) pages[i] = i * y[0];
      const double x = pages[int(y[1])];
      y[0] = sin(x);
      y[1] = cos(x);
    })");
  const auto y = device.buffer_from(std::vector{0.25, 2.0});
  auto list = device.commands();
  list.dispatch(library.kernel("k"), threads(1), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(testing::DoubleNear(0.479425538604203, 1e-15),
                                    testing::DoubleNear(0.877582561890373, 1e-15)));
}

}  // namespace
}  // namespace plait::test
