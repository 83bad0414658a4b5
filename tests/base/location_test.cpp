#include "os/location.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace plait {
namespace {

TEST(Location, SupportFilesAreBesideTheFolderOfTheProgram) {
  const auto prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  EXPECT_EQ(support_file("helper"), prefix / "libexec/plait/helper");
}

}  // namespace
}  // namespace plait
