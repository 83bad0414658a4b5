#include "os/process.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "common/environment.hpp"
#include "common/errors.hpp"
#include "os/paths.hpp"
#include "os/windows/api.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

std::string child() { return windows::own_folder() + "/windows_child"; }
Process::Deadline in(std::chrono::milliseconds time) {
  return std::chrono::steady_clock::now() + time;
}

TEST(Processes, ArgumentsArriveAsTheyAre) {
  std::vector<std::string> command = {child(), "arguments"};
  std::wstring expected;
  for (const char* word : {"", "two words", R"(a "quote")", R"(ends in \)", R"(\\"\)", "%PATH% & ^",
                           "tab\there", "Ünï 漢字 🧵"}) {
    command.emplace_back(word);
    expected += windows::widen(word) + L'\0';
  }
  const ProcessResult result = Workspace().run(command, in(60s));
  EXPECT_EQ(result.failure, "");
  EXPECT_EQ(result.output, std::string(reinterpret_cast<const char*>(expected.data()),
                                       expected.size() * sizeof(wchar_t)));
}

TEST(Processes, EveryByteCrossesTheChannel) {
  std::string sent, received;
  for (int value = 0; value < 256; ++value) sent += static_cast<char>(value);
  Process process({child(), "echo"}, Process::Errors::discarded);
  ASSERT_TRUE(process.send(sent, in(60s)));
  process.close_input();
  EXPECT_FALSE(process.receive(received, sent.size() + 1, in(60s)));
  EXPECT_EQ(received, sent);
  EXPECT_EQ(process.finish(in(60s)), "");
  EXPECT_FALSE(process.send("more", in(60s)));
}

TEST(Processes, EachEndIsNamed) {
  Workspace folder;
  const ProcessResult refused = folder.run({child()}, in(60s));
  EXPECT_EQ(refused.failure, "exited with status 3");
  EXPECT_EQ(refused.output, "no such task");
  EXPECT_EQ(folder.run({child(), "crash"}, in(60s)).failure, "crashed (exception 0xc0000005)");
  EXPECT_EQ(folder.run({child(), "sleep"}, in(200ms)).failure, "timed out");
  EXPECT_THAT([&] { folder.run({folder / "absent"}, in(60s)); }, FailsWith(Errc::io, "absent"));
}

TEST(Processes, SendingToOneThatDoesNotListenTimesOut) {
  Process process({child(), "sleep"}, Process::Errors::discarded);
  EXPECT_FALSE(process.send(std::string(1 << 20, 'x'), in(200ms)));
}

TEST(Processes, OnlyAnExeInAnAbsoluteFolderOfThePathIsFound) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "tool.exe", "");
  write_file_atomically(folder / "script.bat", "");
  const ScopedVariable path("PATH", ".;;\"" + folder.path() + "\"");
  EXPECT_EQ(find_program("tool"), folder / "tool.exe");
  EXPECT_EQ(find_program("Tool.EXE"), folder / "tool.exe");
  EXPECT_EQ(find_program("script"), "");
  EXPECT_EQ(find_program("script.bat"), "");
}

TEST(Workspaces, OnlyThoseWithoutAnOwnerAreSwept) {
  const Workspace alive;
  const TemporaryFolder abandoned, other;
  write_file_atomically(abandoned / ".plait-workspace", "");
  std::string last;
  {
    const Workspace sweeping;
    last = sweeping / "";
  }
  EXPECT_TRUE(std::filesystem::exists(to_path(alive / "")));
  EXPECT_TRUE(std::filesystem::exists(to_path(other.path())));
  EXPECT_FALSE(std::filesystem::exists(to_path(abandoned.path())));
  EXPECT_FALSE(std::filesystem::exists(to_path(last)));
}

}  // namespace
}  // namespace plait::test
