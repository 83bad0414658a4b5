// The Slang that targets put around a user's function.
#include <bit>

#include "base/error.hpp"
#include "compiler/checked.hpp"
#include "compiler/target.hpp"
#include "embedded/pointer_buffers.hpp"
#include "embedded/watch_slang.hpp"

namespace plait::compiler {
namespace {

std::string at(std::size_t offset) { return text("{}u", offset); }

std::string group_size(const KernelInfo& kernel) {
  const auto [x, y, z] = kernel.signature.group_size;
  return text("uint3({}, {}, {})", x, y, z);
}

std::string header_vector(std::size_t offset, const BlockReader& reader) {
  const auto lane = [&](std::size_t i) { return reader.scalar(DType::u32, at(offset + 4 * i)); };
  return text("uint3({}, {}, {})", lane(0), lane(1), lane(2));
}

// Statements that set `destination`, scalar by scalar, from the C layout at `offset`.
// `depth` keeps the counters of nested loops apart.
std::string unpack(const Type& type, const std::string& destination, const std::string& offset,
                   const BlockReader& reader, int depth) {
  const auto part = [&](const Type& member, const std::string& place, const std::string& step) {
    return unpack(member, destination + place, text("{} + {}", offset, step), reader, depth + 1);
  };
  std::string source;
  switch (type.kind) {
    case Type::Kind::scalar:
    case Type::Kind::atomic:
      return text("{} = {};\n", destination, reader.scalar(type.dtype, text("({})", offset)));
    case Type::Kind::enumeration:
      return text("{} = {}({});\n", destination, type.name,
                  reader.scalar(type.dtype, text("({})", offset)));
    case Type::Kind::vector:
    case Type::Kind::matrix:
      for (std::size_t i = 0; i < type.count; ++i) {
        source += part(type.members[0], text("[{}]", i), at(i * type.members[0].size));
      }
      return source;
    case Type::Kind::array: {
      const std::string i = text("plait_i{}", depth);
      return text(
          "for (uint {0} = 0; {0} < {1}; ++{0}) {{\n{2}}}\n", i, type.count,
          part(type.members[0], text("[{}]", i), text("{} * {}u", i, type.members[0].size)));
    }
    case Type::Kind::handle:  // Only SPIR-V has them, and it reads values whole.
    case Type::Kind::structure:
      for (const Type& member : type.members) {
        source += part(member, "." + member.field, at(member.offset));
      }
  }
  return source;
}

std::string buffer_of(const Argument& argument, const BlockReader& reader) {
  if (reader.buffer) return reader.buffer(argument);
  return text("{}({}, {})", argument.buffer_type, reader.scalar(DType::u64, at(argument.offset)),
              reader.scalar(DType::u64, at(argument.offset + sizeof(std::uint64_t))));
}

// The arguments of the user's function. In a checked kernel the report follows them.
std::size_t own_arguments(const KernelInfo& kernel) {
  return kernel.arguments.size() - (has_report(kernel.signature) ? 1 : 0);
}

std::string watch_of(const Argument& argument, const KernelInfo& kernel) {
  return text("PlaitWatch({}, {}u, {}u, {})", argument_name(own_arguments(kernel)),
              argument.index + 1, sink_bytes(kernel.signature) / sizeof(std::uint32_t),
              argument.kind == Argument::Kind::tensor);
}

std::string watched_buffer_of(const Argument& argument, const KernelInfo& kernel,
                              const BlockReader& reader) {
  if (!has_report(kernel.signature)) return buffer_of(argument, reader);
  return text("plait_watched({}, {})", buffer_of(argument, reader), watch_of(argument, kernel));
}

std::string declare_tensor(const Argument& argument, const std::string& name,
                           const KernelInfo& kernel, const BlockReader& reader) {
  std::string source;
  std::size_t offset = argument.offset + sizeof(hal::BufferArgument);
  for (const char* array : {"extents", "strides"}) {
    source += text("PlaitIndex {}_{}[{}] = {{", name, array, argument.rank);
    for (std::uint32_t axis = 0; axis < argument.rank; ++axis, offset += sizeof(std::int64_t)) {
      if (axis != 0) source += ", ";
      source += reader.index ? reader.index(at(offset)) : reader.scalar(DType::i64, at(offset));
    }
    source += "};\n";
  }
  return source + text("let {0} = {1}Tensor<{2}, {3}>({4}, {0}_extents, {0}_strides{5});\n", name,
                       argument.writable ? "RW" : "", argument.type.name, argument.rank,
                       watched_buffer_of(argument, kernel, reader),
                       has_report(kernel.signature) ? ", " + watch_of(argument, kernel) : "");
}

// A system value may be declared with fewer lanes than three, and in any integer type.
std::string assign_system_value(const Argument& argument, const std::string& destination,
                                const KernelInfo& kernel) {
  const auto assign = [&](const std::string& vector) {
    const std::size_t lanes = argument.type.kind == Type::Kind::vector ? argument.type.count : 1;
    return text("{} = {}(({}).{});\n", destination, argument.type.name, vector,
                std::string_view("xyz").substr(0, lanes));
  };
  const auto& size = kernel.signature.group_size;
  switch (argument.kind) {
    case Argument::Kind::dispatch_thread_id:
      return assign(text("plait_group * {} + plait_local", group_size(kernel)));
    case Argument::Kind::group_id:
      return assign("plait_group");
    case Argument::Kind::group_thread_id:
      return assign("plait_local");
    case Argument::Kind::group_index:
      return text("{} = {}((plait_local.z * {}u + plait_local.y) * {}u + plait_local.x);\n",
                  destination, argument.type.name, size[1], size[0]);
    default:
      std::string source;
      for (const Argument& field : argument.fields) {
        source += assign_system_value(field, destination + "." + field.name, kernel);
      }
      return source;
  }
}

std::string declare(const Argument& argument, const std::string& name, const KernelInfo& kernel,
                    const BlockReader& reader) {
  if (argument.kind == Argument::Kind::payload || argument.kind == Argument::Kind::attributes) {
    return {};  // They are the wrapper's own parameters.
  }
  if (argument.kind == Argument::Kind::varying) {
    return text("var {} : {};\n", name, argument.type.name);
  }
  if (argument.kind == Argument::Kind::object) {
    return text("let {} = {};\n", name, reader.object(argument));
  }
  if (argument.kind == Argument::Kind::tensor)
    return declare_tensor(argument, name, kernel, reader);
  if (argument.raw) {
    return text("let {} = Plait{}Raw({}, uint({}));\n", name, argument.writable ? "RW" : "",
                buffer_of(argument, reader), reader.scalar(DType::u32, at(argument.offset)));
  }
  if (argument.layer.inputs != 0) {
    return text("let {} = {}({});\n", name, argument.layer.type, buffer_of(argument, reader));
  }
  if (argument.is_buffer()) {
    return text("let {} = {};\n", name, watched_buffer_of(argument, kernel, reader));
  }
  if (argument.in_block() && reader.value) {
    return text("let {} = {};\n", name, reader.value(argument));
  }
  return text("var {} : {};\n", name, argument.type.name) +
         (argument.in_block() ? unpack(argument.type, name, at(argument.offset), reader, 0)
                              : assign_system_value(argument, name, kernel));
}

// Whether the thread is past the grid on `axis`. Where the group size does not divide 2^32, the
// index of such a thread can wrap, so it is not computed.
std::string past_edge(const KernelInfo& kernel, std::size_t axis) {
  const std::uint32_t size = kernel.signature.group_size[axis];
  const char lane = "xyz"[axis];
  const std::string first = text("plait_group.{} * {}u", lane, size);
  if (size == 1 || kernel.signature.whole_groups) {
    return text("{} >= plait_threads.{}", first, lane);
  }
  if (std::has_single_bit(size)) {
    return text("{0} + plait_local.{1} >= plait_threads.{1}", first, lane);
  }
  return text("plait_local.{1} >= plait_threads.{1} - min({0}, plait_threads.{1})", first, lane);
}

}  // namespace

std::string pointer_buffers() {
  return std::string(embedded::pointer_buffers()).append(embedded::watch_slang());
}

std::string slang_name(DType dtype) {
  static constexpr std::array kNames = {"",         "bool",     "int8_t", "uint8_t", "int16_t",
                                        "uint16_t", "int",      "uint",   "int64_t", "uint64_t",
                                        "half",     "BFloat16", "float",  "double"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::string guard_source(const KernelInfo& kernel, const BlockReader& reader,
                         const std::string& before_memory) {
  return text(R"(uint3 plait_group = plait_launched + {};
uint3 plait_threads = {};
if (bool(uint({}) | uint({}) | uint({}))) return;
uint64_t plait_indirect = {};
{}
if (plait_indirect != 0) {{
  let plait_counts = Ptr<uint>(plait_indirect);
  if (plait_group.x >= plait_counts[0] || plait_group.y >= plait_counts[1] ||
      plait_group.z >= plait_counts[2]) return;
}}
)",
              header_vector(offsetof(hal::GridHeader, first_group), reader),
              header_vector(offsetof(hal::GridHeader, threads), reader), past_edge(kernel, 0),
              past_edge(kernel, 1), past_edge(kernel, 2),
              reader.scalar(DType::u64, at(offsetof(hal::GridHeader, indirect))), before_memory);
}

std::string argument_name(std::size_t index) { return text("plait_argument{}", index); }

std::string arguments_source(const KernelInfo& kernel, const BlockReader& reader) {
  std::string source;
  if (has_report(kernel.signature)) {
    source = text("let {} = {};\n", argument_name(own_arguments(kernel)),
                  buffer_of(kernel.arguments.back(), reader));
  }
  for (std::size_t i = 0; i < own_arguments(kernel); ++i) {
    source += declare(kernel.arguments[i], argument_name(i), kernel, reader);
  }
  return source;
}

std::string call_expression(const KernelInfo& kernel) {
  std::string names;
  for (std::size_t i = 0; i < own_arguments(kernel); ++i) {
    names += (i == 0 ? "" : ", ") + argument_name(i);
  }
  return text("{}({})", kernel.name, names);
}

std::string call_source(const KernelInfo& kernel, const BlockReader& reader) {
  return text("{}{};\n", arguments_source(kernel, reader), call_expression(kernel));
}

std::string entry_source(const KernelInfo& kernel, const std::string& body,
                         const std::string& parameters) {
  const auto& size = kernel.signature.group_size;
  // An axis of one thread has a known index, which the driver's compiler may not see.
  const auto lane = [&](std::size_t axis) {
    return size[axis] == 1 ? std::string("0") : text("plait_thread.{}", "xyz"[axis]);
  };
  return text(R"([shader("compute")] [numthreads({}, {}, {})]
void {}(uint3 plait_launched : SV_GroupID, uint3 plait_thread : SV_GroupThreadID{}{}) {{
uint3 plait_local = uint3({}, {}, {});
{}}}
)",
              size[0], size[1], size[2], kWrapperName, parameters.empty() ? "" : ", ", parameters,
              lane(0), lane(1), lane(2), body);
}

}  // namespace plait::compiler
