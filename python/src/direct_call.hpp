// The usual dispatch, of some buffers and then some 32-bit numbers, without making an Arg of each.
//
// An Arg copies its buffer's handle and allocates its value. The variadic Commands::dispatch does
// neither, but needs its types at compile time. So there is an instance of it for each such shape.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <plait/commands.hpp>

namespace plait::python {

struct DirectArguments {
  static constexpr std::size_t kMostBuffers = 8, kMostWords = 6;
  /// A number of its parameter's own type, which the library takes as bytes.
  struct Word {
    std::uint32_t bits;
  };

  std::array<const AnyBuffer*, kMostBuffers> buffers;
  std::array<Word, kMostWords> words;
};

struct DirectCall {
  using Function = std::size_t (*)(Commands&, const Kernel&, const Grid&, const DirectArguments&);

  /// Its function is null if the parameters have another shape.
  static DirectCall of(std::span<const Parameter> parameters);

  Function function = nullptr;
  std::size_t buffers = 0;
};

}  // namespace plait::python
