// A compiler that hangs, and the limit on it.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "compiler/support.hpp"
#include "conformance/fixture.hpp"
#include "os/files.hpp"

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

TEST_F(HangingCompiler, IsNotTriedAgain) {
  const Library loaded = library({.checked = true});
  write_file_atomically(folder / "slang", "#!/bin/sh\necho started >> \"$0.log\"; sleep 100");
  std::filesystem::permissions(folder / "slang", std::filesystem::perms::owner_all);
  const compiler::ScopedVariable slang("PLAIT_SLANG", folder / "slang");
  const compiler::ScopedVariable limit("PLAIT_COMPILE_TIMEOUT", "1");
  EXPECT_ERROR(loaded.kernel("mark"), Errc::compile_failed, "stopped after 1 s");
  EXPECT_THAT(try_read_file(folder / "slang.log"), testing::AnyOf("started\n", std::nullopt));
}

// The compiler hangs on a pipe that its source includes, and so shows when it is gone.
TEST_F(HangingCompiler, EndsWithItsProgram) {
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const pid_t program = fork();
  if (program == 0) {
    EXPECT_ANY_THROW(Device::open("cpu").compile("#include \"" + pipe + "\""));
    _exit(0);
  }
  Descriptor held;
  for (int tries = 0; !held && tries < 6000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    held = Descriptor(open(pipe.c_str(), O_WRONLY | O_NONBLOCK));
  }
  kill(program, SIGKILL);
  waitpid(program, nullptr, 0);
  ASSERT_TRUE(held) << "the compiler never opened the pipe";
  pollfd no_reader = {held.get(), 0, 0};
  EXPECT_EQ(poll(&no_reader, 1, 20'000), 1);
}

}  // namespace
}  // namespace plait::test
