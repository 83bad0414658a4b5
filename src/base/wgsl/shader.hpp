// The declarations of a WGSL module, and the layouts of its types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/data_type.hpp>

#include "base/wgsl/tokens.hpp"

namespace plait::wgsl {

/// At module scope, a member of a struct, or a parameter of a function.
struct Declaration {
  Tokens all;
  std::string_view keyword;  ///< "var", "fn", "enable" and so on; empty below module scope.
  std::string_view name;
  std::map<std::string_view, Tokens> attributes;  ///< With their arguments.
  Tokens space;                                   ///< Of a var: "storage, read".
  Tokens type;
  Tokens value;       ///< What follows "=".
  Tokens parameters;  ///< Of a function.
  Tokens body;        ///< Of a function or a struct.

  bool in_space(std::string_view address_space) const { return matches(space, 0, address_space); }
};

/// The one that `tokens` starts with, at module scope or in a function.
Declaration read_declaration(Tokens tokens);
/// The members of a struct's body, or a function's parameters.
std::vector<Declaration> parse_list(Tokens tokens);

struct Layout {
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;

  std::uint64_t stride() const;
};

/// atomic<T> is taken as T.
struct Type {
  enum class Kind { scalar, vector, matrix, array, structure };
  struct Member {
    std::string_view name;
    const Type* type;
    std::uint64_t offset;
  };

  Kind kind = Kind::scalar;
  std::string name;
  DType dtype = DType::opaque;    ///< The scalar underneath, unless that is a struct.
  const Type* element = nullptr;  ///< A lane, a column or an element.
  std::uint64_t count = 0;        ///< Of those. Zero for an array that its binding sizes.
  std::vector<Member> members = {};
  Layout layout = {};
  DataType described = {};  ///< It may be empty.
};

/// It points into `source`, which must outlive it.
class Shader {
 public:
  explicit Shader(std::string_view source);
  Shader(const Shader&) = delete;
  Shader& operator=(const Shader&) = delete;

  Tokens tokens() const { return tokens_; }
  const std::vector<Declaration>& declarations() const { return declarations_; }
  const Declaration* find(std::string_view name) const;
  /// What `function` names, itself or through the functions that it calls.
  std::vector<const Declaration*> used_by(const Declaration& function) const;

  /// Evaluates integer arithmetic over literals and constants. Anything else is unsupported.
  std::int64_t evaluate(Tokens expression) const { return evaluate(expression, 0); }
  std::optional<std::int64_t> attribute(const Declaration& owner, std::string_view name) const;
  /// Throws unsupported for a type that is not plain data.
  const Type& type(Tokens tokens) { return type(tokens, 0); }
  const Type* plain_type(Tokens tokens);  ///< Null where type() would throw.

 private:
  std::int64_t evaluate(Tokens expression, int depth) const;
  const Type& type(Tokens tokens, int depth);
  Type make_struct(const Declaration& declaration, int depth);
  const Type& sequence(Type::Kind kind, const Type& element, std::uint64_t count);
  const Type& keep(const Type& type);

  std::vector<Token> tokens_;
  std::vector<Declaration> declarations_;
  std::map<std::string_view, std::size_t> by_name_;
  std::map<std::string, Type, std::less<>> types_;
};

}  // namespace plait::wgsl
