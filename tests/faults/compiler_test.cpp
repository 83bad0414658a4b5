// A compiler that hangs, and the limit on it.
#include "base/files.hpp"
#include "compiler/support.hpp"
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

class HangingCompiler : public testing::Test {
 protected:
  Library library(const DeviceOptions& options = {}) const {
    return Device::open("cpu", options).compile(R"([shader("compute")] [numthreads(1, 1, 1)]
        void mark(RWStructuredBuffer<uint> y) { y[0] = 1; })");
  }

  const TemporaryFolder folder;
  const compiler::ScopedVariable cache = {"PLAIT_CACHE_DIR", folder / "cache"};
};

TEST_F(HangingCompiler, HasALimitOfWholeSeconds) {
  for (const std::string value : {"10m", "0.5", "-3", "none"}) {
    const compiler::ScopedVariable limit("PLAIT_COMPILE_TIMEOUT", value);
    EXPECT_ERROR(library(), Errc::invalid_argument, "PLAIT_COMPILE_TIMEOUT is '" + value + "'");
  }
  const compiler::ScopedVariable limit("PLAIT_COMPILE_TIMEOUT", std::string(30, '9'));
  EXPECT_THAT(library().names(), ElementsAre("mark"));
}

}  // namespace
}  // namespace plait::test
