#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

namespace plait::test {

/// Runs a program from the PATH as a user would. Each test has an empty current folder.
class ProgramTest : public testing::Test {
 protected:
  explicit ProgramTest(std::string program) : program_(std::move(program)) {}

  void SetUp() override {
    folder_ = testing::TempDir() + program_ + "-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    std::filesystem::current_path(folder_);
  }
  void TearDown() override {
    std::filesystem::current_path("/");
    std::filesystem::remove_all(folder_);
  }

  /// What it printed.
  std::string run(const std::string& arguments, int status = 0) const {
    const std::string command = program_ + " " + arguments + " > log 2>&1";
    const int result = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    std::string output = (std::ostringstream() << std::ifstream("log").rdbuf()).str();
    EXPECT_TRUE(WIFEXITED(result) && WEXITSTATUS(result) == status) << output;
    EXPECT_THAT(output, testing::Not(testing::HasSubstr("Validation")));
    return output;
  }

 private:
  std::string program_, folder_;
};

}  // namespace plait::test
