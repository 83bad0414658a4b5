// What the library and plait-slang say to each other. Both come from one build, so this may change.
// A message is a 32-bit length and that many bytes: an Order one way, a Reply the other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <plait/error.hpp>

#include "compiler/function_signature.hpp"
#include "compiler/module.hpp"
#include "compiler/serial.hpp"
#include "shader/interface.hpp"

namespace plait::compiler {

struct SourceFile {
  std::string path;
  std::string text;
};

struct Macro {
  std::string name;
  std::string text;
};

/// What Slang is told besides the sources.
struct Settings {
  std::vector<std::string> include_dirs = {};
  std::vector<Macro> macros = {};
};

/// An `extern static const`, or a specialization constant.
struct DeclaredConstant {
  std::string name;  ///< With its namespaces.
  std::string type;
  DType dtype = DType::opaque;  ///< Opaque unless it is a scalar.
  bool has_default = false;
  bool specializes = false;  ///< It gets its value in the SPIR-V, not from the linker.
};

/// What a source holds, and everything that was read to find that out.
struct Survey {
  std::vector<SourceFile> files;    ///< The root first.
  std::vector<std::string> absent;  ///< Looked for in vain. A file there would change the meaning.
  std::vector<std::string> names;   ///< Of the entry points.
  std::vector<Stage> stages;        ///< One for each name.
  std::vector<DeclaredConstant> constants;
  bool precise = false;  ///< Something in it is declared so.
};

struct SpecializationId {
  std::string name;  ///< Without its namespaces.
  std::uint32_t id = 0;
};

/// One entry point, as Slang compiled it.
struct Translation {
  std::vector<std::uint32_t> spirv = {};
  shader::Interface interface = {};  ///< Without the values of its constants.
  std::vector<SpecializationId> specializations = {};
};

enum class Task {
  survey,     ///< Answered by a Survey.
  translate,  ///< By a Translation.
  describe,   ///< By the FunctionSignature of `name`.
  nvrtc,      ///< By a CudaCode. The one file is CUDA C++.
  hiprtc,     ///< Likewise, for HIP.
  hlsl,       ///< For plait-hlsl. By the bytecode of the one file, for the profile `name`.
  /// For plait-trial, and answered by nothing. `name` is a device. The one file's text is a
  /// KernelDesc, and its path is where the standard error stream is to go.
  trial,
};

struct Order {
  Task task = Task::survey;
  /// A survey gets the root, and reads the rest from disk. Nothing else reads the disk, so a module
  /// stays what it was when it was loaded.
  std::vector<SourceFile> files;
  Settings settings;
  std::string plait_module;          ///< What `import plait` reads.
  std::vector<std::string> options;  ///< NVRTC's or hiprtc's.
  std::string folder;                ///< That relative paths start from.
  std::string name;
  std::string constants;               ///< A Slang module that exports them.
  std::vector<std::string> libraries;  ///< Where to look for NVRTC or hiprtc.
  std::uint32_t seconds = 0;           ///< After which nobody waits for the reply.
};

struct Reply {
  bool succeeded = false;
  Errc error = Errc::compile_failed;
  std::string body;  ///< The encoded answer, or the error's message.
};

template <class Archive>
void fields(Archive& archive, SourceFile& file) {
  archive(file.path, file.text);
}
template <class Archive>
void fields(Archive& archive, DeclaredConstant& constant) {
  archive(constant.name, constant.type, constant.dtype, constant.has_default, constant.specializes);
}
template <class Archive>
void fields(Archive& archive, Survey& survey) {
  archive(survey.files, survey.absent, survey.names, survey.stages, survey.constants,
          survey.precise);
}
template <class Archive>
void fields(Archive& archive, Macro& macro) {
  archive(macro.name, macro.text);
}
template <class Archive>
void fields(Archive& archive, Settings& settings) {
  archive(settings.include_dirs, settings.macros);
}
template <class Archive>
void fields(Archive& archive, shader::Slot& slot) {
  archive(slot.set, slot.binding);
}
template <class Archive>
void fields(Archive& archive, Parameter& parameter) {
  bool by_copy = !parameter.access;
  Access access = parameter.access.value_or(Access::read);
  archive(parameter.name, by_copy, access, parameter.dtype, parameter.size, parameter.rank,
          parameter.object, parameter.dimension, parameter.depth, parameter.multisampled,
          parameter.inputs, parameter.outputs, parameter.any_view, parameter.type);
  if constexpr (std::is_same_v<Archive, Reader>) {
    if (!by_copy) parameter.access = access;
  }
}
template <class Archive>
void fields(Archive& archive, shader::Binding& binding) {
  archive(binding.parameter, binding.alignment, binding.global, binding.resource, binding.element,
          binding.block, binding.offset);
}
template <class Archive>
void fields(Archive& archive, shader::Port& port) {
  archive(port.varying, port.source);
}
template <class Archive>
void fields(Archive& archive, shader::SpecializationValue& value) {
  archive(value.id, value.bits);
}
template <class Archive>
void fields(Archive& archive, shader::Interface& interface) {
  archive(interface.stage, interface.bindings, interface.inputs, interface.outputs,
          interface.constants);
}
template <class Archive>
void fields(Archive& archive, SpecializationId& constant) {
  archive(constant.name, constant.id);
}
template <class Archive>
void fields(Archive& archive, Translation& translation) {
  archive(translation.spirv, translation.interface, translation.specializations);
}
template <class Archive>
void fields(Archive& archive, CudaCode& code) {
  archive(code.entry, code.code);
}
template <class Archive>
void fields(Archive& archive, Order& order) {
  archive(order.task, order.files, order.settings, order.plait_module, order.options, order.folder,
          order.name, order.constants, order.libraries, order.seconds);
}
template <class Archive>
void fields(Archive& archive, Reply& reply) {
  archive(reply.succeeded, reply.error, reply.body);
}

}  // namespace plait::compiler
