// NVRTC and hiprtc, which have the same functions under two prefixes. Only helper programs use
// this.
#pragma once

#include <string>
#include <vector>

#include "compiler/protocol.hpp"
#include "os/library.hpp"

namespace plait::compiler {

class Rtc {
 public:
  /// `prefix` is "nvrtc" or "hiprtc". Throws backend_unavailable.
  Rtc(const std::string& name, std::string prefix, const std::vector<std::string>& paths);

  /// One compilation of the order's file. Its name, unless that is empty, is a name expression.
  class Program {
   public:
    Program(const Rtc& rtc, const Order& order);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program();

    bool succeeded() const { return result_ == 0; }
    bool refused_an_option() const { return result_ == kInvalidOption; }
    /// Why it failed.
    std::string log() const;
    /// The symbol for a name expression.
    std::string symbol(const std::string& name) const;
    /// `what` is such as "PTX" or "Code". A zero byte ends text.
    std::string fetch(const std::string& what) const;

   private:
    static constexpr int kInvalidOption = 5;

    const Rtc& rtc_;
    void* handle_ = nullptr;
    int result_ = 0;
  };

  std::string version;  ///< Such as "13.0".

 private:
  template <class Result = int, class... Arguments>
  Result call(const std::string& name, Arguments... arguments) const;
  const char* describe(int result) const;
  void check(int result) const;

  SharedLibrary library_;
  std::string prefix_;
};

}  // namespace plait::compiler
