#include "compiler/worker/slots.hpp"

#include <map>
#include <utility>

#include "base/error.hpp"
#include "compiler/worker/spirv.hpp"

namespace plait::compiler {
namespace {

using enum spv::Op;

bool is_decoration(spv::Op op, SpirvWords words, spv::Decoration kind) {
  return op == OpDecorate && words[2] == static_cast<std::uint32_t>(kind);
}

// By the variables' ids. The heap is left out.
std::map<std::uint32_t, shader::Slot> slots_in(SpirvWords spirv) {
  std::map<std::uint32_t, shader::Slot> slots;
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    if (is_decoration(op, words, spv::Decoration::DescriptorSet)) slots[words[1]].set = words[3];
    if (is_decoration(op, words, spv::Decoration::Binding)) slots[words[1]].binding = words[3];
    if (op != OpVariable) return;
    const auto storage = static_cast<spv::StorageClass>(words[3]);
    // An entry point's own append buffer has no decoration.
    if (storage == spv::StorageClass::StorageBuffer) slots.try_emplace(words[2]);
    if (storage == spv::StorageClass::PushConstant) slots[words[2]] = {Slots::kPushConstants};
    if (storage == spv::StorageClass::ShaderRecordBufferKHR) {
      slots[words[2]] = {Slots::kShaderRecord};
    }
  });
  std::erase_if(slots, [](const auto& entry) { return entry.second.set == shader::Slot::kHeap; });
  return slots;
}

}  // namespace

shader::Slot Slots::add(shader::Slot original, const std::string& path) {
  std::uint32_t index = 0;
  while (index < entries_.size() &&
         (entries_[index].original != original || entries_[index].path != path)) {
    ++index;
  }
  if (index == entries_.size()) entries_.push_back({original, path});
  return {0, index};
}

void Slots::refuse(shader::Slot slot, const std::string& message) {
  std::string& refusal = entries_.at(slot.binding).refusal;
  if (refusal.empty()) refusal = message;
}

// A name is the surest sign, since Slang's reflection and its SPIR-V can disagree about a set. But
// a path lacks the namespaces and base structs that a name has, and then the slot decides.
std::uint32_t Slots::find(shader::Slot original, std::string_view name) const {
  constexpr std::string_view kGlobals = "globalParams.";
  if (name.starts_with(kGlobals)) name.remove_prefix(kGlobals.size());
  const auto entries_where = [&](const auto& test) {
    std::vector<std::uint32_t> indices;
    for (std::uint32_t index = 0; index < entries_.size(); ++index) {
      if (test(entries_[index])) indices.push_back(index);
    }
    return indices;
  };
  auto found = entries_where([&](const Entry& entry) { return entry.path == name; });
  if (found.size() != 1) {
    const std::string_view last = name.substr(name.rfind('.') + 1);
    found = entries_where([&](const Entry& entry) {
      return entry.original == original && entry.path.substr(entry.path.rfind('.') + 1) == last;
    });
  }
  if (found.size() != 1) fail(Errc::unsupported, "Plait cannot tell which parameter '{}' is", name);
  const std::string& refusal = entries_[found[0]].refusal;
  if (!refusal.empty()) throw Error(Errc::unsupported, refusal);
  return found[0];
}

void Slots::apply(std::vector<std::uint32_t>& spirv) const {
  const std::map<std::uint32_t, shader::Slot> slots = slots_in(spirv);
  std::map<std::uint32_t, std::string> names;
  std::vector<std::uint32_t> out(spirv.begin(), spirv.begin() + kSpirvHeaderWords);
  const auto decorate = [&](std::uint32_t id, spv::Decoration kind, std::uint32_t value) {
    out.insert(out.end(), {4U << spv::WordCountShift | static_cast<std::uint32_t>(OpDecorate), id,
                           static_cast<std::uint32_t>(kind), value});
  };
  bool decorated = false;
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    if (op == OpName && slots.contains(words[1])) names[words[1]] = name_in(words);
    // Every variable with a slot, or else its block's type, has a decoration.
    if (op == OpDecorate && !std::exchange(decorated, true)) {
      for (const auto& [id, original] : slots) {
        decorate(id, spv::Decoration::DescriptorSet, 0);
        decorate(id, spv::Decoration::Binding, find(original, names[id]));
      }
    }
    const bool places = is_decoration(op, words, spv::Decoration::DescriptorSet) ||
                        is_decoration(op, words, spv::Decoration::Binding);
    if (!places || !slots.contains(words[1])) out.insert(out.end(), words.begin(), words.end());
  });
  spirv = std::move(out);
}

}  // namespace plait::compiler
