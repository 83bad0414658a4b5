// The labels that RenderDoc and Nsight show, seen on their way to the validation layer.
#include "backends/vulkan/api.hpp"
#include "common/environment.hpp"
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

class VulkanLabels : public testing::Test {
 protected:
  void SetUp() override {
    vulkan::instance();
    seen.clear();
    begin = std::exchange(vkCmdBeginDebugUtilsLabelEXT,
                          [](VkCommandBuffer commands, const VkDebugUtilsLabelEXT* label) {
                            seen += std::string("(") + label->pLabelName;
                            begin(commands, label);
                          });
    end = std::exchange(vkCmdEndDebugUtilsLabelEXT, [](VkCommandBuffer commands) {
      seen += ")";
      end(commands);
    });
  }
  void TearDown() override {
    vkCmdBeginDebugUtilsLabelEXT = begin;
    vkCmdEndDebugUtilsLabelEXT = end;
  }

  static std::string labels_of_a_list() {
    const Device device = Device::open("vulkan");
    const Kernel mark = device
                            .compile(R"(
      [shader("compute")] [numthreads(1, 1, 1)] void mark(RWStructuredBuffer<uint> y) { y[0] = 1; }
    )")
                            .kernel("mark");
    const auto y = device.buffer<uint32_t>(4, {.zeroed = false});
    auto list = device.commands();
    list.fill(y, 0);
    for (std::size_t at = 0; at < 3; ++at) list.dispatch(mark, threads(1), y.slice(at, 1));
    list.copy(y.slice(0, 2), y.slice(2, 2));
    list.submit().wait();
    return seen;
  }

  static inline std::string seen;
  static inline PFN_vkCmdBeginDebugUtilsLabelEXT begin = nullptr;
  static inline PFN_vkCmdEndDebugUtilsLabelEXT end = nullptr;
};

TEST_F(VulkanLabels, NameEachCommandOnlyWhenWanted) {
  EXPECT_EQ(labels_of_a_list(), "");
  const ScopedVariable wanted("PLAIT_LABELS", "1");
  EXPECT_EQ(labels_of_a_list(), "(fill)(mark and 2 more)(copy)");
}

}  // namespace
}  // namespace plait::test
