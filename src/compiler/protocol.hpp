// What the library and plait-slang say to each other. Both come from one build, so this may change.
// A message is a 32-bit length and that many bytes: an Order one way, a Reply the other.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <plait/error.hpp>

#include "compiler/kernel_info.hpp"
#include "compiler/serial.hpp"
#include "compiler/target.hpp"

namespace plait::compiler {

struct SourceFile {
  std::string path;
  std::string text;
  bool is_module = false;  ///< It is the root or is imported, as opposed to included.
};

inline bool mentions(const std::vector<SourceFile>& files, std::string_view word) {
  return std::any_of(files.begin(), files.end(), [&](const SourceFile& file) {
    return file.text.find(word) != std::string::npos;
  });
}

/// An `extern static const`.
struct DeclaredConstant {
  std::string name;  ///< With its namespaces.
  std::string type;
  DType dtype = DType::opaque;  ///< Opaque unless it is a scalar.
  bool has_default = false;
};

/// What a source holds, and everything that was read to find that out.
struct Survey {
  std::vector<SourceFile> files;    ///< The root first.
  std::vector<std::string> absent;  ///< Looked for in vain. A file there would change the meaning.
  std::vector<std::string> names;   ///< Of the entry points.
  std::vector<Stage> stages;        ///< One for each name.
  std::vector<DeclaredConstant> constants;
};

struct Reflection {
  std::string name;
  std::vector<Argument> arguments;  ///< Not yet placed in the block.
  Stage stage = Stage::compute;
  std::vector<Port> inputs, outputs;  ///< At the locations that Slang gave them in `codes`.
  std::array<std::uint32_t, 3> group_size = {1, 1, 1};
  /// The entry point as the user wrote it, compiled to see what it reaches.
  std::vector<std::string> codes;
};

enum class Task {
  survey,   ///< Answered by a Survey.
  reflect,  ///< By a Reflection.
  emit,     ///< By an Emitted.
  nvrtc,    ///< By a CudaCode. The one file is CUDA C++, and the options are NVRTC's.
};

struct Order {
  Task task = Task::survey;
  /// A survey gets the root, and reads the rest from disk. Nothing else reads the disk, so a module
  /// stays what it was when it was loaded.
  std::vector<SourceFile> files;
  Emission emission;
  std::string folder;  ///< That relative paths start from.
  std::string name;
  std::string constants;               ///< A Slang module that exports them.
  std::vector<std::string> libraries;  ///< Where to look for NVRTC.
  std::uint32_t seconds = 0;           ///< After which nobody waits for the reply.
};

struct Reply {
  bool succeeded = false;
  Errc error = Errc::compile_failed;
  std::string body;  ///< The encoded answer, or the error's message.
};

template <class Archive>
void fields(Archive& archive, SourceFile& file) {
  archive(file.path, file.text, file.is_module);
}
template <class Archive>
void fields(Archive& archive, DeclaredConstant& constant) {
  archive(constant.name, constant.type, constant.dtype, constant.has_default);
}
template <class Archive>
void fields(Archive& archive, Survey& survey) {
  archive(survey.files, survey.absent, survey.names, survey.stages, survey.constants);
}
template <class Archive>
void fields(Archive& archive, Type& type) {
  archive(type.kind, type.name, type.dtype, type.size, type.alignment, type.count, type.members,
          type.field, type.offset);
}
template <class Archive>
void fields(Archive& archive, Argument& argument) {
  archive(argument.kind, argument.name, argument.type, argument.writable, argument.rank,
          argument.offset, argument.index, argument.buffer_type, argument.fields, argument.raw);
  archive(argument.layer.type, argument.layer.dtype, argument.layer.inputs, argument.layer.outputs);
  archive(argument.object.kind, argument.object.dimension, argument.object.depth,
          argument.object.multisampled);
}
template <class Archive>
void fields(Archive& archive, Port& port) {
  archive(port.argument, port.path, port.type, port.varying, port.interpolation, port.system_lanes);
}
template <class Archive>
void fields(Archive& archive, Reflection& reflection) {
  archive(reflection.name, reflection.arguments, reflection.stage, reflection.inputs,
          reflection.outputs, reflection.group_size, reflection.codes);
}
template <class Archive>
void fields(Archive& archive, Emission& emission) {
  archive(emission.options, emission.target_module, emission.wrapper, emission.plait_module);
}
template <class Archive>
void fields(Archive& archive, Emitted& emitted) {
  archive(emitted.code, emitted.prelude);
}
template <class Archive>
void fields(Archive& archive, CudaCode& code) {
  archive(code.entry, code.code);
}
template <class Archive>
void fields(Archive& archive, Order& order) {
  archive(order.task, order.files, order.emission, order.folder, order.name, order.constants,
          order.libraries, order.seconds);
}
template <class Archive>
void fields(Archive& archive, Reply& reply) {
  archive(reply.succeeded, reply.error, reply.body);
}

}  // namespace plait::compiler
