#include "chains.hpp"

#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {

Chains::Chains(const Device& device, std::size_t chains, Kernel kernel)
    : device_(device), kernel_(std::move(kernel)) {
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

void Chains::check() const {
  const std::size_t each = dispatched_ / buffers_.size();
  for (const auto& buffer : buffers_) {
    require(buffer.read() == std::vector(kElements, static_cast<float>(each)),
            "a chain lost a count");
  }
}

}  // namespace plait::bench
