#include "compiler/cuda_like/kernel.hpp"

#include <algorithm>
#include <optional>

#include "base/cuda_target.hpp"
#include "base/error.hpp"
#include "compiler/cuda_like/alignment.hpp"
#include "compiler/cuda_like/lane_masks.hpp"
#include "compiler/cuda_like/source.hpp"
#include "compiler/strings.hpp"
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::compiler {
namespace {

constexpr std::uint32_t kDeepestGroup = 64;

// Profilers show this.
std::string symbol_for(const std::string& name) {
  std::string symbol = "plait_kernel_" + name;
  for (char& letter : symbol) {
    if (!is_word(letter)) letter = '_';
  }
  return symbol;
}

// Calls a function of the preludes.
shader::Id call_prelude(shader::Builder& code, const char* function,
                        const shader::Type* result = nullptr, shader::Ids operands = {}) {
  operands.insert(operands.begin(), code.form.string(function));
  return code.intrinsic(shader::Intrinsic::native, result, std::move(operands));
}

// Few launches are split, indirect or profiled. One test for all three spares the rest their cost,
// which shows in a kernel that does as little as saxpy.
shader::Id needs_header(shader::Builder& code, bool stamps) {
  shader::Types& types = code.form.types;
  shader::Id bits = stamps ? call_prelude(code, "stamp_bits", types.u32) : code.form.u32(0);
  for (shader::Word at = offsetof(hal::GridHeader, first_group); at < sizeof(hal::GridHeader);
       at += 4) {
    bits =
        code.binary(shader::Op::OpBitwiseOr, bits, code.argument(types.u32, shader::kHeader, at));
  }
  return call_prelude(code, "seldom", types.boolean, {bits});
}

// What needs no memory is done while the kernel before is still running.
void wait_before_memory(shader::Form& form, const char* how) {
  shader::Nodes& body = form.entry().body;
  const auto first = std::ranges::find_if(body, [&](const shader::Node& node) {
    return node.kind != shader::Node::Kind::instruction ||
           effect_of(form[node.value]) != shader::Effect::none;
  });
  shader::Nodes wait;
  shader::Builder code(form, wait);
  call_prelude(code, how);
  body.insert(first, wait.begin(), wait.end());
}

// The kernel's stamp is taken here, so that it prefetches when it is profiled too.
void prefetch_first(shader::Form& form, shader::Nodes rehearsal) {
  using shader::Builder;
  shader::Nodes start;
  Builder code(form, start);
  code.branch(call_prelude(code, "prefetches_or_stamps", form.types.boolean), [&](Builder& inside) {
    inside.branch(call_prelude(inside, "starts_early", form.types.boolean), [&](Builder& early) {
      for (shader::Node& node : rehearsal) early.append(std::move(node));
    });
    call_prelude(inside, "wait_and_stamp");
  });
  shader::Nodes& body = form.entry().body;
  body.insert(body.begin(), start.begin(), start.end());
}

// Threads past the edge may leave before the wait, since a group's first thread is never one.
void guard_launch(shader::Form& form, const Dialect& dialect) {
  using shader::Builder;
  shader::Nodes rehearsal;
  if (dialect.rehearse != nullptr) rehearsal = dialect.rehearse(form);
  const bool prefetches = !rehearsal.empty();
  wait_before_memory(form, "wait_and_release");
  if (prefetches) prefetch_first(form, std::move(rehearsal));
  guard_grid(form, {.exact = true,
                    .needs_header = [&](Builder& code) { return needs_header(code, !prefetches); },
                    .before_header = [](Builder& code) { call_prelude(code, "wait_and_stamp"); }});
}

// Those tests cost a short kernel a few percent on a large grid. So it gets a twin without them,
// for the launches that the host knows to need none.
std::optional<shader::Form> plain_twin(const shader::Form& form) {
  constexpr std::size_t kMostInstructions = 400;
  std::size_t count = 0;
  bool has_table = false;
  for_each_instruction(form, [&](shader::Id, const shader::Instruction& instruction) {
    ++count;
    has_table |= instruction.op == shader::Op::OpAccessChain &&
                 instruction.type->storage == shader::StorageClass::Private;
  });
  if (count > kMostInstructions || has_table || form.functions.size() > 1) return std::nullopt;
  shader::Form twin = form;
  twin.signature.whole_groups = true;
  wait_before_memory(twin, "wait");
  guard_grid(twin, {.splits = false, .indirect = false});
  return twin;
}

// A twin takes as long to compile as the kernel. The launch of a long kernel matters less, too.
std::uint32_t layers_for(const shader::Form& form, const Dialect& dialect) {
  constexpr std::size_t kMostInstructions = 400;
  std::size_t count = 0;
  for_each_instruction(form, form.entry().body,
                       [&](shader::Id, const shader::Instruction&) { ++count; });
  return count <= kMostInstructions ? dialect.table_bytes / form.signature.block_bytes : 1;
}

}  // namespace

std::string print_with_twins(shader::Form& form, const Dialect& dialect, hal::Artifact& artifact) {
  if (const std::uint32_t depth = form.signature.group_size[2]; depth > kDeepestGroup) {
    fail(Errc::unsupported, "its groups have {} threads along z, and {} allows {}", depth,
         dialect.name, kDeepestGroup);
  }
  align_vectors(form);
  artifact.signature.placements = form.signature.placements;
  add_lane_masks(form, dialect.masks);
  std::optional<shader::Form> twin = plain_twin(form);
  const std::uint32_t layers = layers_for(form, dialect);
  guard_launch(form, dialect);
  artifact.entry = symbol_for(artifact.name);
  std::string source = prelude_for(form, dialect);
  source += kernel_source(form, dialect, artifact.entry, layers);
  if (twin) source += kernel_source(*twin, dialect, artifact.entry + kCudaTwinSuffix);
  return source;
}

}  // namespace plait::compiler
