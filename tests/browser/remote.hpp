// A page has no compiler, and most conformance tests have their kernels as source. So the tests'
// page asks its server, which asks remote_compiler.cpp. This is what they say to each other.
#pragma once

#include <string>
#include <vector>

#include "compiler/module.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {

struct RemoteQuestion {
  std::string source;
  std::vector<std::string> defines;  ///< Each name, then its text.
  bool fast_math = false;
  Bounds bounds = Bounds::report;
  Request request = {};  ///< For WGSL. Without a name, it asks for the entry points of `stage`.
  Stage stage = Stage::compute;
};

struct RemoteAnswer {
  bool failed = false;
  Errc code = Errc::compile_failed;
  std::string body = {};  ///< The error's message, the encoded artifact, or the encoded names.
};

template <class Archive>
void fields(Archive& archive, RemoteQuestion& question) {
  Request& request = question.request;
  archive(question.source, question.defines, question.fast_math, question.bounds, request.name,
          request.constants, request.variant.in_place, request.variant.silent, question.stage);
}

template <class Archive>
void fields(Archive& archive, RemoteAnswer& answer) {
  archive(answer.failed, answer.code, answer.body);
}

}  // namespace plait::compiler
