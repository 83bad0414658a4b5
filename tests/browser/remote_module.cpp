// Takes the place of src/compiler/no_sources.cpp in the tests' page. See remote.hpp.
#include <emscripten.h>

#include <cstdlib>
#include <map>

#include "browser/remote.hpp"
#include "compiler/options.hpp"

// It blocks, as a compiler would. Such a request gives only text, of which this takes the low
// bytes.
// clang-format off
EM_JS_DEPS(remote_module, "malloc");
EM_JS(char*, ask_server, (const char* question, std::size_t bytes, std::size_t* size), {
  const request = new XMLHttpRequest();
  request.open('POST', '/compile', false);
  request.overrideMimeType('text/plain; charset=x-user-defined');
  request.send(HEAPU8.slice(question, question + bytes));
  const text = request.responseText, answer = _malloc(text.length);
  for (let at = 0; at < text.length; at++) HEAPU8[answer + at] = text.charCodeAt(at);
  HEAPU32[size / 4] = text.length;
  return answer;
});
// clang-format on

namespace plait::compiler {
namespace {

class RemoteModule final : public Module {
 public:
  explicit RemoteModule(RemoteQuestion about) : about_(std::move(about)) { ask(about_); }

  std::vector<std::string> names_in(Stage stage) const override {
    RemoteQuestion question = about_;
    question.stage = stage;
    return decode<std::vector<std::string>>(ask(question));
  }
  std::vector<std::string> sources() const override { return {}; }

  std::shared_ptr<const hal::Artifact> compile(const Request& request) const override {
    RemoteQuestion question = about_;
    question.request = request;
    auto& artifact = artifacts_[encode(question)];
    if (!artifact) artifact = std::make_shared<hal::Artifact>(decode<hal::Artifact>(ask(question)));
    return artifact;
  }

 private:
  static std::string ask(const RemoteQuestion& question) {
    const std::string sent = encode(question);
    std::size_t size = 0;
    const std::unique_ptr<char, decltype(&std::free)> got(
        ask_server(sent.data(), sent.size(), &size), &std::free);
    auto answer = decode<RemoteAnswer>({got.get(), size});
    if (answer.failed) throw Error(answer.code, answer.body);
    return std::move(answer.body);
  }

  RemoteQuestion about_;
  mutable std::map<std::string, std::shared_ptr<const hal::Artifact>> artifacts_;
};

}  // namespace

std::shared_ptr<const Module> module_from_source(std::string_view slang_source,
                                                 const CompileOptions& options) {
  check_options(options);
  RemoteQuestion about = {std::string(slang_source), {}, options.fast_math, options.bounds};
  for (const auto& [name, value] : options.defines)
    about.defines.insert(about.defines.end(), {name, value});
  return std::make_shared<RemoteModule>(std::move(about));
}

}  // namespace plait::compiler
