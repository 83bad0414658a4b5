// Errors that come late, and the fences that carry them.
#include <utility>

#include "backends/webgpu/driver/browser.hpp"
#include "backends/webgpu/driver/browser/imports.hpp"

namespace plait::webgpu::browser {
namespace {

// On the calls up to some point. It comes after the callbacks that were asked for until then.
struct Verdict {
  void await() const {
    while (!given) page::suspend(this);
  }

  bool given = false;
  std::optional<Error> error;
  std::function<void()> listener;
};

std::shared_ptr<Verdict> ask_for_verdict(WGPUDevice device, bool of_commands) {
  using Shared = std::shared_ptr<Verdict>;
  const auto judged = [](void* user, int code, char* message) {
    const Shared verdict = *std::unique_ptr<Shared>(static_cast<Shared*>(user));
    verdict->given = true;
    if (message != nullptr) {
      verdict->error.emplace(code < 0 ? Errc::out_of_memory : static_cast<Errc>(code),
                             take_text(message));
    }
    page::wake(verdict.get());
    if (const auto listener = std::exchange(verdict->listener, nullptr)) listener();
  };
  const auto verdict = std::make_shared<Verdict>();
  plait_gpu_judge(device, of_commands, judged, new Shared(verdict));
  return verdict;
}

void close_scopes(WGPUDevice device, Errc code, std::string_view action) {
  plait_gpu_note_calls(device, static_cast<int>(code), action.data(), action.size());
}

class PageFence final : public hal::Fence {
 public:
  PageFence(WGPUDevice device, std::function<void()> finish)
      : verdict_(ask_for_verdict(device, true)), finish_(std::move(finish)) {}

  bool done() override {
    if (!verdict_->given) return false;
    finish_();
    if (verdict_->error) throw Error(*verdict_->error);
    return true;
  }

  void wait() override {
    verdict_->await();
    done();
  }

  bool notify(const std::function<void()>& ended) override {
    verdict_->given ? ended() : void(verdict_->listener = ended);
    return true;
  }

 private:
  std::shared_ptr<Verdict> verdict_;
  std::function<void()> finish_;
};

}  // namespace

// Each note costs a message from the browser. Those within a batch are left to its fence.
void note_calls(WGPUDevice device, Errc code, std::string_view action) {
  if (code != Errc::execution_failed) close_scopes(device, code, action);
}

void await_errors(WGPUDevice device) {
  if (NoWaitScope::place() != nullptr) return;
  const std::shared_ptr<Verdict> verdict = ask_for_verdict(device, false);
  verdict->await();
  if (verdict->error) throw Error(*verdict->error);
}

std::unique_ptr<hal::Fence> make_fence(WGPUDevice device, std::function<void()> finish) {
  close_scopes(device, Errc::execution_failed, "run a list");
  return std::make_unique<PageFence>(device, std::move(finish));
}

}  // namespace plait::webgpu::browser
