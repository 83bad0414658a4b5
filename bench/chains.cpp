#include "chains.hpp"

#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {

Chains::Chains(const Device& device, std::size_t chains, Kernel kernel)
    : device_(device), kernel_(std::move(kernel)), counts_(chains) {
  if (!kernel_) kernel_ = device.compile(embedded::chains()).kernel("bump");
  for (std::size_t chain = 0; chain < chains; ++chain)
    buffers_.push_back(device.buffer<float>(kElements));
  device.synchronize();
}

void Chains::record(Commands& list, int knob, std::size_t dispatches) const {
  for (std::size_t index = 0, chain = 0; index < dispatches; ++index) {
    list.dispatch(kernel_, threads(kElements), buffers_[chain], knob);
    if (++chain == buffers_.size()) chain = 0;
  }
}

void Chains::run(int knob, std::size_t dispatches) {
  auto list = device_.commands();
  record(list, knob, dispatches);
  list.submit().wait();
  count(dispatches);
}

void Chains::count(std::size_t dispatches) {
  for (std::size_t chain = 0; chain < counts_.size(); ++chain) {
    const std::size_t own = (dispatches + counts_.size() - 1 - chain) / counts_.size();
    counts_[chain] += static_cast<float>(own);
  }
}

void Chains::check() const {
  for (std::size_t chain = 0; chain < buffers_.size(); ++chain) {
    require(buffers_[chain].read() == std::vector<float>(kElements, counts_[chain]),
            "a chain lost a count");
  }
}

}  // namespace plait::bench
