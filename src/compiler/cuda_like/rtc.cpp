#include "compiler/cuda_like/rtc.hpp"

#include "base/error.hpp"

namespace plait::compiler {

template <class Result, class... Arguments>
Result Rtc::call(const std::string& name, Arguments... arguments) const {
  Result (*function)(Arguments...) = nullptr;
  library_.bind(function, (prefix_ + name).c_str());
  return function(arguments...);
}

Rtc::Rtc(const std::string& name, std::string prefix, const std::vector<std::string>& paths)
    : library_(name, paths), prefix_(std::move(prefix)) {
  int major = 0;
  int minor = 0;
  call("Version", &major, &minor);
  version = text("{}.{}", major, minor);
}

const char* Rtc::describe(int result) const { return call<const char*>("GetErrorString", result); }

void Rtc::check(int result) const {
  if (result != 0) fail(Errc::compile_failed, "{}", describe(result));
}

Rtc::Program::Program(const Rtc& rtc, const Order& order) : rtc_(rtc) {
  std::vector<const char*> words;
  words.reserve(order.options.size());
  for (const std::string& option : order.options) words.push_back(option.c_str());
  const SourceFile& file = order.files.at(0);
  const char** const none = nullptr;
  rtc.check(
      rtc.call("CreateProgram", &handle_, file.text.c_str(), file.path.c_str(), 0, none, none));
  if (!order.name.empty()) result_ = rtc.call("AddNameExpression", handle_, order.name.c_str());
  if (result_ != 0) return;
  result_ = rtc.call("CompileProgram", handle_, static_cast<int>(words.size()), words.data());
}

// NOLINTNEXTLINE(bugprone-exception-escape): a library that made a program can destroy it.
Rtc::Program::~Program() { rtc_.call("DestroyProgram", &handle_); }

std::string Rtc::Program::log() const {
  std::string log = fetch("ProgramLog");
  log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
  return log.empty() ? rtc_.describe(result_) : log;
}

std::string Rtc::Program::symbol(const std::string& name) const {
  const char* lowered = nullptr;
  rtc_.check(rtc_.call("GetLoweredName", handle_, name.c_str(), &lowered));
  return lowered;
}

std::string Rtc::Program::fetch(const std::string& what) const {
  std::size_t size = 0;
  rtc_.check(rtc_.call(text("Get{}Size", what), handle_, &size));
  std::string bytes(size, '\0');
  if (size != 0) rtc_.check(rtc_.call("Get" + what, handle_, bytes.data()));
  return bytes;
}

}  // namespace plait::compiler
