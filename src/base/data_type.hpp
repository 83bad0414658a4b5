// What a DataType refers to. Types are made once and never freed, so that dispatches compare them
// by address, and the lists that hold them only grow, so that they need no lock, in a forked child
// either.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include <plait/data_type.hpp>

namespace plait::detail {

inline constexpr std::size_t kMaxTypeDepth = 64;

/// A list that any thread may read and add to. Its entries stay where they are for ever.
template <class T>
class GrowingList {
 public:
  /// The entry that `matches`, or else the result of `make`, which is added.
  template <class Matches, class Make>
  const T& find_or_add(const Matches& matches, const Make& make) {
    Node* head = head_.load(std::memory_order_acquire);
    for (Node* made = nullptr;;) {
      for (const Node* node = head; node != nullptr; node = node->next) {
        if (!matches(node->value)) continue;
        delete made;
        return node->value;
      }
      if (made == nullptr) made = new Node{make(), nullptr};
      made->next = head;
      if (head_.compare_exchange_strong(head, made, std::memory_order_acq_rel)) return made->value;
    }
  }

 private:
  struct Node {
    T value;
    Node* next;
  };
  std::atomic<Node*> head_ = nullptr;
};

/// Bytes that go from one layout to another: one run, or `count` times the `parts`.
struct FieldMove {
  std::size_t from = 0, to = 0, bytes = 0;
  std::size_t count = 1, from_stride = 0, to_stride = 0;
  std::vector<FieldMove> parts = {};
};

/// How data of one type serves where another is wanted. The reasons read like "field 'n' is f32,
/// not i32".
struct FieldMatch {
  DataType given;
  std::string cannot_copy = {};   ///< Why its fields cannot be moved into place; empty if they can.
  std::string cannot_share = {};  ///< Why its bytes cannot be used as they lie; empty if they can.
  FieldMove move = {};

  /// One element. Only if `cannot_copy` is empty.
  void copy(const std::byte* from, std::byte* to) const;
};

/// Worked out once for each pair.
const FieldMatch& match_fields(DataType given, DataType wanted);

struct DataTypeParts {
  std::size_t size = 0;
  DType dtype = DType::opaque;
  DataType element = {};
  std::size_t count = 0, stride = 0;
  std::string name = {};
  std::vector<Field> fields = {};

  // These follow from the above.
  DType scalar = DType::opaque;  ///< If all its numbers are of one type, and it holds nothing else.
  std::size_t depth = 0;

  friend bool operator==(const DataTypeParts&, const DataTypeParts&) = default;
};

struct DataTypeState : DataTypeParts {
  /// Throws invalid_argument for an empty handle.
  static const DataTypeState& of(DataType type);
  static DataType intern(DataTypeParts parts);

  mutable GrowingList<FieldMatch> matches = {};  ///< Those in which this type is wanted.
};

}  // namespace plait::detail
