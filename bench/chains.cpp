#include "chains.hpp"

#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {

Chains::Chains(const Device& device, std::size_t chains, Kernel kernel, Reads reads)
    : device_(device), kernel_(std::move(kernel)), chains_(chains), reads_(reads) {
  if (!kernel_) kernel_ = device.compile(embedded::chains()).kernel("bump");
  while (buffers_.size() < (reads == Reads::neighbours ? 2 * chains : chains))
    buffers_.push_back(device.buffer<float>(kElements));
  device.synchronize();
}

void Chains::record(Commands& list, int knob, std::size_t dispatches) const {
  for (std::size_t index = 0, buffer = 0; index < dispatches; ++index) {
    record_one(list, kernel_, buffer, knob);
    if (++buffer == buffers_.size()) buffer = 0;
  }
}

void Chains::record_one(Commands& list, const Kernel& kernel, std::size_t index, int knob) const {
  if (index >= buffers_.size()) index %= buffers_.size();
  if (reads_ == Reads::own_element) {
    list.dispatch(kernel, threads(kElements), buffers_[index], knob);
  } else {
    const std::size_t other = index < chains_ ? index + chains_ : index - chains_;
    list.dispatch(kernel, threads(kElements), buffers_[index], buffers_[other]);
  }
}

void Chains::run(int knob, std::size_t dispatches) {
  auto list = device_.commands();
  record(list, knob, dispatches);
  list.submit().wait();
  count(dispatches);
}

void Chains::check() const {
  const std::size_t each = dispatched_ / chains_;
  for (const auto& buffer : std::span(buffers_).first(chains_)) {
    require(buffer.read() == std::vector(kElements, static_cast<float>(each)),
            "a chain lost a count");
  }
}

}  // namespace plait::bench
