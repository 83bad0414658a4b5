// Each test is named after a page of the manual. It includes the page's C++ blocks, gives them what
// they take for granted, and checks what the text says of them.
#pragma once

#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// A block may include these, inside a function, where that must do nothing.
#include <plait/hal/device.hpp>
#include <plait/ops.hpp>
#include <plait/plait.hpp>

#include "conformance/fixture.hpp"

// Outside Plait's namespace, where a reader's code is.
namespace docs {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using Floats = std::vector<float>;

/// Runs in a folder with the page's files, and makes "auto" the back end under test. It fails if a
/// block of the page has not run by its end.
class Manual : public plait::test::Conformance {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// The text of one of the page's blocks, such as "schedule.text".
  std::string block(std::string_view file) const;
  /// Each C++ block starts with a call of this.
  void ran(const std::string& file) { waiting_.erase(file); }

  plait::Buffer<float> floats(const Floats& values) const { return device.buffer_from(values); }
  plait::Kernel saxpy_kernel() const { return device.load("saxpy.slang").kernel("saxpy"); }
  /// Dispatches `saxpy`, which belongs to `owner`, and checks the result.
  static void expect_saxpy(const plait::Device& owner, const plait::Kernel& saxpy);

 private:
  std::string page_;
  std::set<std::string> waiting_;
  std::filesystem::path folder_, old_folder_;
};

}  // namespace docs
