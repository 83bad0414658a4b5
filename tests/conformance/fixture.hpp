// A conformance test states one promise and names no back end.
//
// PLAIT_TEST_DEVICES lists the back ends to test, and one that is absent fails; a name that ends in
// '?' may be absent. Without it, all that are present are tested. PLAIT_TEST_PLUGIN names a shared
// library to load first, which registers a provider.
//
// "cpu_avx2" and so on is the CPU with no capability that comes after that one. "cpu_paths" stands
// for each of those that is narrower than "cpu".
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/plait.hpp>

namespace plait::test {

using std::uint32_t;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<std::string>& backends_under_test();
Device open_device(const std::string& name);

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Compiled once for each back end.
  Kernel kernel(std::string_view source, std::string_view name,
                std::vector<Constant> constants = {}) const;
  /// One of common.slang, for `device` or another.
  Kernel common(std::string_view name) const;
  static Kernel common(const Device& other, std::string_view name);
  /// For tests that change limits or count memory.
  static Device fresh_device() { return open_device(GetParam()); }

  Device device;  ///< Shared between the tests of one back end.
};

/// 0, 1, 2 and so on.
std::vector<uint32_t> iota(std::size_t count, uint32_t first = 0);

inline testing::AssertionResult throws(const std::function<void()>& call, Errc code,
                                       std::string_view part) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == code &&
        std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "expected " << to_string(code) << " with '" << part << "', got "
           << to_string(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure()
         << "expected " << to_string(code) << ", but nothing was thrown";
}

}  // namespace plait::test

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SUITE(Name)                                                                   \
  class Name : public ::plait::test::Conformance {};                                        \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Name);                                      \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::ValuesIn(::plait::test::backends_under_test()), \
                           [](const auto& info) { return info.param; })
// NOLINTEND(bugprone-macro-parentheses)

#define REQUIRE_FEATURE(feature) \
  if (!device.supports(feature)) GTEST_SKIP() << "the device lacks " << to_string(feature)

#define EXPECT_ERROR(statement, code, part) \
  EXPECT_TRUE(::plait::test::throws([&] { statement; }, code, part))
