// Running other programs, and writing files.
#include "common/errors.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;
using testing::FieldsAre;

ProcessResult run_process(const std::vector<std::string>& command, std::chrono::seconds limit) {
  return Workspace().run(command, std::chrono::steady_clock::now() + limit);
}

TEST(Process, ArgumentsStayData) {
  const std::string odd = "a b; $(c) \"d\" 'é'\n*";
  EXPECT_THAT(run_process({"printf", "%s", odd}, 60s), FieldsAre("", odd));
}

TEST(Process, SaysHowItEnded) {
  EXPECT_THAT(run_process({"sh", "-c", "echo why >&2; exit 3"}, 60s),
              FieldsAre("exited with status 3", "why\n"));
  EXPECT_THAT(run_process({"sleep", "100"}, 0s), FieldsAre("timed out", ""));
  EXPECT_THAT([] { run_process({"/no/such/program"}, 60s); }, FailsWith(Errc::io, "/no/such"));
  EXPECT_EQ(find_program("no-such-program"), "");
}

TEST(Process, WritingToOneThatLeftRaisesNoSignal) {
  Process process({"true"}, Process::Errors::discarded);
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  ASSERT_EQ(process.finish(deadline), "");
  EXPECT_FALSE(process.send("hello", deadline));
}

TEST(Workspace, LeavesFoldersThatAreInUseOrOfAnotherKind) {
  const Workspace first;
  const TemporaryFolder other;
  write_file_atomically(first / "file", "first");
  write_file_atomically(other / "file", "other");
  const Workspace second;
  EXPECT_EQ(read_file(first / "file"), "first");
  EXPECT_EQ(read_file(other / "file"), "other");
}

TEST(Files, FailedWriteKeepsWhatWasThere) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "file", "old");
  EXPECT_THAT([&] { write_file_atomically(folder / "file/below", "new"); },
              FailsWith(Errc::io, "file/below"));
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_THAT([&] { read_file(folder.path()); }, FailsWith(Errc::io, "directory"));
}

}  // namespace
}  // namespace plait::test
