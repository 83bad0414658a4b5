#include "docs/fixture.hpp"

#include <cstdlib>
#include <fstream>

namespace docs {
namespace {

struct Block {
  std::string_view page, file;
  int must_run;
  std::string_view text;
};

constexpr Block kBlocks[] = {
#include "blocks.inc"
};

}  // namespace

INSTANTIATE_TEST_SUITE_P(, Manual, testing::ValuesIn(plait::test::backends_under_test()),
                         [](const auto& info) { return info.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Manual);

void Manual::SetUp() {
  Conformance::SetUp();
  setenv("PLAIT_DEVICE", device.info().id.c_str(), 1);
  page_ = testing::UnitTest::GetInstance()->current_test_info()->name();
  page_.resize(page_.find('/'));

  std::string folder = std::filesystem::temp_directory_path() / "plait-manual-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  folder_ = folder;
  old_folder_ = std::filesystem::current_path();
  std::filesystem::current_path(folder_);
  for (const Block& block : kBlocks) {
    if (block.page != page_) continue;
    std::ofstream(std::string(block.file)) << block.text;
    if (block.must_run != 0) waiting_.emplace(block.file);
  }
}

void Manual::TearDown() {
  if (!IsSkipped()) {
    EXPECT_THAT(waiting_, testing::IsEmpty()) << "These blocks did not run.";
  }
  Conformance::TearDown();
  if (folder_.empty()) return;
  std::filesystem::current_path(old_folder_);
  std::filesystem::remove_all(folder_);
}

std::string Manual::block(std::string_view file) const {
  for (const Block& block : kBlocks) {
    if (block.page == page_ && block.file == file) return std::string(block.text);
  }
  ADD_FAILURE() << "The page has no block " << file;
  return {};
}

void Manual::expect_saxpy(const plait::Device& owner, const plait::Kernel& saxpy) {
  const auto x = owner.buffer_from(Floats{1, 2, 3});
  const auto y = owner.buffer_from(Floats{10, 20, 30});
  auto list = owner.commands();
  list.dispatch(saxpy, plait::threads(3), x, y, 2.0F);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(12, 24, 36));
}

}  // namespace docs
