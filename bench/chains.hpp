// The list that most rows measure: 1,024 dispatches of 4,096 threads, dealt out in turn to some
// independent chains. Each adds to its chain's buffer with a plain read and write, so a missed
// dependency loses a count.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <plait/plait.hpp>

namespace plait::bench {

inline constexpr std::size_t kDispatches = 1024;
inline constexpr std::size_t kElements = 4096;

class Chains {
 public:
  /// A chain that reads its neighbours goes back and forth between two buffers, so it must take an
  /// even number of dispatches.
  enum class Reads : bool { own_element, neighbours };

  /// Takes `void (RWStructuredBuffer<float> y, uniform int knob)`; by default, chains.slang. For
  /// neighbours it takes `void (StructuredBuffer<float> from, RWStructuredBuffer<float> to)`.
  Chains(const Device& device, std::size_t chains, Kernel kernel = {},
         Reads reads = Reads::own_element);

  /// The knob is passed to every dispatch. The default kernel adds 1 whatever it is, unless
  /// negative.
  void record(Commands& list, int knob = 0, std::size_t dispatches = kDispatches) const;
  /// Records the dispatch of this index, with a kernel that does the same as the chains' own.
  void record_one(Commands& list, const Kernel& kernel, std::size_t index, int knob) const;
  /// Records the list afresh, submits it and waits.
  void run(int knob = 0, std::size_t dispatches = kDispatches);
  /// Counts a run that was made of record(). Every chain has an equal share of it.
  void count(std::size_t dispatches = kDispatches) { dispatched_ += dispatches; }
  /// Throws unless every element has the count of the runs so far.
  void check() const;
  /// Dispatch i reads buffer i, and for neighbours writes buffer i + size(), modulo their number.
  const std::vector<Buffer<float>>& buffers() const { return buffers_; }
  std::size_t size() const { return chains_; }
  Reads reads() const { return reads_; }

 private:
  Device device_;
  Kernel kernel_;
  std::size_t chains_;
  Reads reads_;
  std::vector<Buffer<float>> buffers_;
  std::size_t dispatched_ = 0;
};

}  // namespace plait::bench
