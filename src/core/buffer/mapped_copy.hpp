#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <plait/buffer.hpp>

namespace plait::detail {

/// A host copy of part of an allocation that the host cannot address. Bytes are fetched when they
/// are first mapped, so views that overlap see each other's writes. The caller must keep
/// conflicting work away from them.
class MappedCopy {
 public:
  /// The bytes are those of the allocation's root.
  MappedCopy(std::uint64_t begin, std::uint64_t end);

  /// `view` is dense.
  std::byte* map(const AnyBuffer& view, Access access);
  void write_back();

 private:
  std::byte* at(std::uint64_t byte) const { return first_ + (byte - begin_); }

  std::uint64_t begin_;
  std::unique_ptr<std::byte[]> storage_;
  std::byte* first_;
  std::map<std::uint64_t, std::uint64_t> fetched_;  // Disjoint ranges.
  std::vector<AnyBuffer> written_;
};

}  // namespace plait::detail
