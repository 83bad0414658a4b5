// What Slang's own form of a module shows, and neither its reflection nor its SPIR-V does. Slang
// gives that form as text, in about a fiftieth of the time that it takes to load the module.
#pragma once

#include <slang.h>

#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler {

class Listing {
 public:
  explicit Listing(slang::IModule& module);

  slang::IModule& module() const { return *module_; }
  bool has_precise() const { return has("[precise]"); }
  /// Whether it may take the derivative of this function of Slang's library.
  bool may_differentiate(std::string_view function) const;
  /// Whether it tests a float for NaN and infinity by `x - x == 0` or the like. Slang folds that
  /// away unless the module was loaded with Extras::as_written.
  bool tests_difference_with_itself() const;
  /// Whether its code names this function of Slang's library.
  bool calls(std::string_view function) const;
  /// Whether any of `all` calls one of this module's entry points but `own`.
  bool has_called_entry_point(std::string_view own, const std::vector<Listing>& all) const;

 private:
  struct EntryPoint {
    std::string name;
    std::string call;    ///< How the module's own code starts to call it.
    std::string symbol;  ///< By which other modules import it.
  };

  bool has(std::string_view part) const { return text_.find(part) != std::string::npos; }

  slang::IModule* module_;
  std::string text_;
  std::vector<EntryPoint> entry_points_;
};

}  // namespace plait::compiler
