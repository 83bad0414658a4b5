// Program::set of a buffer or a texture in some draws of a pass. It costs no more for a longer pass
// or Program, since the other draws are in an index that is kept between calls.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <plait/arg.hpp>

#include "core/list/recording.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {

inline std::optional<std::size_t> find_parameter(const hal::Kernel& kernel, std::string_view name) {
  const auto& parameters = kernel.signature().parameters;
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  return found - parameters.begin();
}

class DrawChanges {
 public:
  /// Changes the draws [first, last) that have the parameter, or throws and changes none. Returns
  /// the operands that they have now.
  std::vector<Operand> set(Recording& list, std::size_t command, std::size_t first,
                           std::size_t last, std::string_view name, const ArgView& arg);
  /// Call it once anything else has changed what a pass uses.
  void forget() { passes_.clear(); }

 private:
  // What the draws of one pass use, by root and access. It is empty if none of them writes.
  class Uses {
   public:
    Uses(const Recording& list, std::size_t command);

    // `draft` is that draw, and its arguments begin at the operand `first`.
    void remove(std::size_t draw, const Draft& draft, std::size_t first);
    void check_and_add(std::size_t draw, const Draft& draft, std::size_t first);

   private:
    void add(std::size_t draw, const Draft& draft, std::size_t first);
    schedule::OverlapIndex& index_for(const Operand& operand, Access access);

    std::unordered_map<const Allocation*, std::array<schedule::OverlapIndex, 3>> indices_;
  };

  std::unordered_map<std::size_t, Uses> passes_;  // By command.
  Draft draft_;
};

}  // namespace plait::detail
