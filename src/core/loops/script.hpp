// A batch with loops as plain batches, called pieces, and the order in which to submit them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <plait/hal/device.hpp>

#include "core/checked/command_store.hpp"

namespace plait::detail {

class RoundKernels;

class LoopScript {
 public:
  struct Step {
    enum class Kind : std::uint8_t {
      once,  ///< Submit `piece`.
      /// Submit `piece` and the one after it in turn, until one reads back that the loop has ended.
      rounds,
      /// Run `body` while the condition holds. `piece` reads that back, unless it is kNoPiece.
      turns,
    };

    Kind kind;
    std::size_t piece;
    std::uint32_t loop = 0;
    std::vector<Step> body = {};
  };
  static constexpr std::size_t kNoPiece = SIZE_MAX;

  /// `kernels` is null if the device is to run no rounds.
  LoopScript(hal::Device& device, RoundKernels* kernels) : device_(device), kernels_(kernels) {}

  /// Makes it the script of `original`, which must outlast its pieces. Throws out_of_memory.
  void prepare(const hal::Batch& original);

  const std::vector<Step>& steps() const { return steps_; }
  const hal::Batch& piece(std::size_t index) const { return pieces_[index].batch; }
  /// Whether the piece numbers its commands as the original does.
  bool has_original_commands(std::size_t index) const { return !pieces_[index].stored; }
  /// What a finished piece has read back. `second` is true of the second of two rounds.
  const std::byte* read_back(bool second) const;
  /// Of the batch that it was last prepared for.
  std::uint64_t replay() const { return replay_; }
  std::size_t memory_bytes() const { return store_.memory_bytes(); }

 private:
  class Writer;
  struct Piece {
    hal::Graph graph;
    bool stored;  // Its commands are in `store_`.
    std::uint64_t replay;
    hal::Batch batch = {};
  };

  hal::Device& device_;
  RoundKernels* kernels_;
  std::unique_ptr<hal::Memory> state_, read_back_;
  CommandStore store_;
  std::vector<Piece> pieces_;
  std::vector<Step> steps_;
  std::uint64_t replay_ = 0;
};

}  // namespace plait::detail
