// The names from src/shader/ that this folder is written in.
#pragma once

#include "shader/spirv/module.hpp"

namespace plait::vulkan::spirv {

using shader::Id;
using shader::word;
using shader::Word;
using shader::Words;
using shader::spirv::Instruction;
using shader::spirv::Instructions;
using shader::spirv::Module;
using shader::spirv::string_words;
using shader::spirv::version;
using spv::Decoration;
using spv::Op;
using spv::StorageClass;

}  // namespace plait::vulkan::spirv
