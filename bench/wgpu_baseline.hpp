// wgpu-native used directly, at its best: the pipeline and the bind groups are made beforehand.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace plait::bench {

/// A list of dispatches over independent chains, interleaved. Each adds 1 to every float of its
/// chain's buffer with a plain read and write, so a missed dependency loses a count. Failures are
/// thrown as std::runtime_error.
class WgpuBaseline {
 public:
  static constexpr std::size_t kElements = 4096;  ///< Of a buffer, one for each thread.

  /// `adapter` is the DeviceInfo::adapter of a Vulkan or WebGPU device that is open, so that both
  /// sides run on the same one. `chains` divides `dispatches`.
  WgpuBaseline(std::string_view adapter, std::size_t dispatches, std::size_t chains);
  ~WgpuBaseline();

  /// Encodes the list afresh, submits it, and waits for it.
  void run();
  /// Throws unless every element has counted every run so far.
  void check();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::bench
