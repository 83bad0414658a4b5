// SwiftShader cannot compile the largest of the operations' kernels, so slow.txt has their
// tests. But the browser's own compiler judges every one of them here.
#include <gtest/gtest.h>

#include <sstream>

#include "backends/webgpu/driver/pipeline.hpp"
#include "compiler/bundle.hpp"
#include "embedded/ops_bundles.hpp"

namespace plait::test {
namespace {

TEST(OperationKernels, AreAllValidInABrowser) {
  const webgpu::Context context(webgpu::adapters().front());
  std::istringstream files(PLAIT_OPS_FILES);
  int count = 0;
  for (std::string file; files >> file;) {
    for (const DType number : {DType::opaque, DType::i32, DType::f32}) {
      const std::string_view bundle = embedded::find_ops_bundle(file)(number);
      if (bundle.empty()) continue;
      const auto module = compiler::open_bundle(bundle, file);
      for (const std::string& name : module->names()) {
        const auto artifact = module->compile({.name = name, .target = {hal::Format::wgsl}});
        webgpu::compile(context, name, webgpu::source_of(*artifact));
        EXPECT_NO_THROW(context.await_errors());
        ++count;
      }
    }
  }
  EXPECT_GT(count, 40);
}

}  // namespace
}  // namespace plait::test
