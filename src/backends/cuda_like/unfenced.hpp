// Launches on another library's stream that have no fence, and may go into its captured graph.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <plait/hal/direct.hpp>

#include "backends/cuda_like/launch.hpp"

namespace plait::cuda_like {

/// Only a wait for the whole context shows that such a launch has ended, and that would spoil any
/// capture under way. So kernels stay loaded until the user asks for one, or very many have come.
class UnfencedLaunches final : public hal::Direct {
 public:
  /// `functions` must outlive it.
  UnfencedLaunches(std::shared_ptr<Context> context, const Functions& functions)
      : context_(std::move(context)), functions_(functions) {}
  UnfencedLaunches(const UnfencedLaunches&) = delete;
  UnfencedLaunches& operator=(const UnfencedLaunches&) = delete;
  ~UnfencedLaunches();

  void run(const hal::Batch& batch, void* stream) override;
  void finish() override;
  bool is_capturing(void* stream) override;
  void keep_with_capture(void* stream, const std::shared_ptr<const void>& kept) override;

 private:
  /// Returns how many functions are kept now, or 0 if none was added.
  std::size_t keep_functions_of(const hal::Batch& batch);

  std::shared_ptr<Context> context_;
  const Functions& functions_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Function>> kept_;
};

}  // namespace plait::cuda_like
