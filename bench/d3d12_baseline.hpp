// Direct3D 12 as one would write it by hand for speed: root descriptors, and one command list that
// is recorded afresh each time.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace plait::bench {

class D3d12Baseline {
 public:
  /// Opens the default adapter, with two zeroed lanes of kElements floats for each chain.
  explicit D3d12Baseline(std::size_t chains);
  ~D3d12Baseline();

  /// Records the chains, which go back and forth between their lanes, and submits them.
  void submit(std::size_t dispatches, std::size_t dispatches_per_barrier);
  void wait();
  /// The first lane of each chain.
  std::vector<float> read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::bench
