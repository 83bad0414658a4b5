// Writing the planned kernel as C++. Nothing tells the compiler to ignore a dependence: it learns
// which buffers are only read, checks the others for overlap at run time, and so is always right.
#include <algorithm>
#include <span>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/strides.hpp"
#include "compiler/cpu/tree.hpp"

namespace plait::compiler::host {
namespace {

using Kind = Node::Kind;

// Fused groups run in rows of at most this many lanes. Short rows keep the lanes' arrays, or the
// lines of a two-dimensional tile, in the first cache.
constexpr std::uint32_t kLongRow = 16384;
constexpr std::uint32_t kShortRow = 256;
constexpr std::size_t kLargestFlattened = 4000;
constexpr int kMostOnStack = 64;  // Arrays, of up to 32 KiB each.

class Emitter {
 public:
  Emitter(const Unit& unit, const Program& program, const KernelShape& shape)
      : unit_(unit), program_(program), shape_(shape), strides_(program, shape.fused) {
    const auto [x, y, z] = shape.group_size;
    for_each_node(program.body, [&](const Node& node) {
      masks_ |= node.kind == Kind::block && node.spread && program.ragged.contains(node.label);
    });
    const bool arrays =
        masks_ || std::any_of(program.variables.begin(), program.variables.end(),
                              [](const auto& entry) { return entry.second.stored; });
    if (shape.fused) run_ = std::max(1U, (arrays || y * z > 1 ? kShortRow : kLongRow) / x);
    lanes_ = shape.fused ? run_ * x : x * y * z;
  }

  std::string run() {
    line("namespace {");
    for (const Unit::Item& item : unit_.items) {
      if (program_.inlined.contains(item.function)) continue;
      line(item.function.empty() ? item.code : "inline " + item.code);
    }
    std::string parameters =
        "const char* __restrict plait_block, ulonglong plait_from, ulonglong plait_to";
    std::string arguments = "plait_block, plait_from, plait_to";
    for (const auto& buffer : shape_.buffers) {
      parameters += text(", void* {}plait_data{}",
                         buffer.writable || shape_.in_place ? "" : "__restrict ", buffer.offset);
      arguments += text(", plait_load<void*>(plait_block + {})", buffer.offset);
    }
    line("template <bool General>");
    line(text("__attribute__((noinline{})) void plait_run({}) {{",
              program_.size <= kLargestFlattened ? ", flatten" : "", parameters));
    declare_group_state();
    walk_grid();
    line("}");
    line("}");

    line(text(R"(extern "C" __attribute__((visibility("default"))) void {}()"
              "const char* plait_block, ulonglong plait_from, ulonglong plait_to) {{",
              hal::kCpuEntryName));
    if (const std::string test = needs_general(); !test.empty()) {
      // Huge buffers are rare, and tensors that are not dense are not.
      const bool rare = std::all_of(shape_.buffers.begin(), shape_.buffers.end(),
                                    [](const auto& buffer) { return buffer.rank == 0; });
      line(text("if ({}) return {}plait_run<true>({});", test, rare ? "plait_rarely(), " : "",
                arguments));
    }
    line(text("plait_run<false>({});", arguments));
    line("}");
    return std::move(out_);
  }

 private:
  void line(std::string_view code) {
    if (code.starts_with('}') && depth_ != 0) --depth_;
    out_.append(2 * depth_, ' ').append(code).append("\n");
    if (code.ends_with('{')) ++depth_;
  }

  // The usual version of the kernel takes it that rows of tensors are dense, and that no 32-bit
  // index is near 2^32. This is the test for the other, if there has to be one.
  std::string needs_general() const {
    std::string test;
    const auto add = [&](std::uint32_t offset, std::string_view condition) {
      test += text("{}plait_load<ulonglong>(plait_block + {}) {}", test.empty() ? "" : " || ",
                   offset, condition);
    };
    for (const auto& buffer : shape_.buffers) {
      if (buffer.rank != 0) add(buffer.last_stride(), "!= 1");
      for (std::uint32_t i = 0; widens_ && i <= buffer.rank; ++i)
        add(buffer.word(i), "> kPlaitHugeCount");
    }
    return test;
  }

  void declare_storage(std::string_view type, std::string_view name) {
    line(text("PlaitStorage<{}{}> {}_storage;", type, ++arrays_ > kMostOnStack ? ", true" : "",
              name));
    line(text("auto& {0} = *{0}_storage;", name));
  }

  void declare_group_state() {
    for (const auto& [name, type] : unit_.shared) declare_storage(type, name);
    for (const auto& [name, variable] : program_.variables) {
      if (variable.stored) declare_storage(text("{}[{}]", variable.type, lanes_), name + "_lanes");
      if (!variable.varying && variable.order != 0) line(text("{} {};", variable.type, name));
    }
    if (program_.subgroups) declare_storage(text("PlaitWave<{}>", lanes_), "plait_wave");
    line(masks_ ? text("alignas(64) uint plait_waiting[{}];", lanes_)
                : "const uint* plait_waiting = nullptr;");
  }

  void walk_grid() {
    const auto [x, y, z] = shape_.group_size;
    line(text("const uint3 blockDim = {{{}, {}, {}}};", x, y, z));
    line(
        text("for (PlaitGroups<{}, {}, {}> plait_at(plait_block, plait_from, plait_to); "
             "plait_at.left != 0;) {{",
             x, y, z));
    line(text("const uint plait_groups = {};", run_ == 1 ? "1" : text("plait_at.run({})", run_)));
    line(text("const uint3 plait_extent = {};",
              shape_.whole_groups ? "blockDim" : "plait_at.extent(plait_groups)"));
    line(shape_.fused ? "const uint3 blockIdx = {}, plait_start = plait_at.start();"
                      : "const uint3 blockIdx = plait_at.group, plait_start = {};");
    line("const uint plait_end = plait_start.x + plait_extent.x;");
    line("plait_at.advance(plait_groups);");
    if (shape_.fused) walk_rows();
    line("{");
    if (masks_) {
      line(text("for (uint plait_lane = 0; plait_lane < {}; ++plait_lane) {{", lanes_));
      line(shape_.fused ? "plait_waiting[plait_lane] = plait_lane < plait_extent.x ? 0 : ~0U;"
           : shape_.whole_groups
               ? "plait_waiting[plait_lane] = 0;"
               : "plait_waiting[plait_lane] = plait_outside(plait_lane, blockDim, plait_extent);");
      line("}");
    }
    write(program_.body);
    line("}");
    line("}");
  }

  void walk_rows() {
    for (const int axis : {2, 1}) {
      line(text("for (uint plait_{0} = 0; plait_{0} < {1}; ++plait_{0})", "xyz"[axis],
                shape_.group_size[axis] == 1 ? "1" : text("plait_extent.{}", "xyz"[axis])));
    }
  }

  // Everything that the nodes mention, and what recomputing it takes, in order.
  std::vector<const Variable*> lane_variables(const Nodes& nodes) const {
    std::map<int, const Variable*> found;
    const std::function<void(const Variable*)> add = [&](const Variable* variable) {
      if (variable == nullptr || !variable->varying) return;
      if (!found.emplace(variable->order, variable).second || !variable->recomputed) return;
      for (const Word& word : words(variable->definition)) {
        const auto operand = program_.variables.find(word.name);
        if (operand != program_.variables.end()) add(&operand->second);
      }
    };
    for_each_node(nodes, [&](const Node& node) {
      std::for_each(node.reads.begin(), node.reads.end(), add);
      add(node.written);
    });
    std::vector<const Variable*> variables;
    variables.reserve(found.size());
    for (const auto& [order, variable] : found) variables.push_back(variable);
    return variables;
  }

  void write_lanes(const Node& node) {
    const auto is_nothing = [](const Node& inner) {
      return inner.kind == Kind::statement && inner.right.empty();
    };
    if (std::all_of(node.body.begin(), node.body.end(), is_nothing)) return;
    if (!shape_.fused) {
      walk_rows();
      line("#pragma GCC unroll 1");  // Or a short row is unrolled before it can be vectorised.
    }
    line("for (uint plait_x = plait_start.x; plait_x < plait_end; ++plait_x) {");
    line("const longlong plait_step = longlong(plait_x) - plait_start.x;");
    line(shape_.fused ? "const size_t plait_lane = plait_step;"
                      : "const size_t plait_lane = "
                        "(size_t(plait_z) * blockDim.y + plait_y) * blockDim.x + plait_x;");
    line("const uint3 threadIdx_origin = plait_start + uint3{0, plait_y, plait_z};");
    line("const uint3 threadIdx = {plait_x, threadIdx_origin.y, threadIdx_origin.z};");
    for (const Variable* variable : lane_variables(node.body)) {
      const std::string& name = variable->name;
      line(variable->stored ? text("auto& {0} = {0}_lanes[plait_lane];", name)
                            : text("{} {};", variable->type, name));
      if (strides_.of(*variable) != nullptr) line(text("{} {}_origin;", variable->type, name));
      if (variable->recomputed) assign(name, variable->definition, variable);
    }
    next_lane_ = text("plait_next{}", ++loops_);
    if (masked_) line(text("if (plait_waiting[plait_lane] != 0) goto {};", next_lane_));
    left_ = false;
    write(node.body);
    line(next_lane_ + ":;");
    line("}");
    if (left_) {
      masked_ = true;
      line(text("if (!plait_resume(plait_waiting, 0)) goto plait_end{};", ragged_.back()));
    }
  }

  // With each index that steps evenly along the row in a form that shows it.
  std::string widened(std::string_view code) {
    std::string result;
    std::size_t done = 0;
    for (const Index& index : indices(code)) {
      const std::size_t at = index.code.data() - code.data();
      const Stride stride = strides_.of(index.code);
      if (at < done || stride.step == 0 || stride.plain) continue;
      widens_ |= index.into_buffer;
      result.append(code.substr(done, at - done));
      result +=
          text("plait_along<{}>({}, {}, {} * plait_step)", index.into_buffer ? "General" : "false",
               index.code, stride.origin, stride.step);
      done = at + index.code.size();
    }
    return result.append(code.substr(done));
  }

  void assign(std::string_view left, std::string_view right, const Variable* written) {
    if (right.empty()) return;
    line(left.empty() ? widened(right) + ";" : text("{} = {};", widened(left), widened(right)));
    if (const Stride* stride = written == nullptr ? nullptr : strides_.of(*written)) {
      line(text("{}_origin = {};", left, stride->origin));
    }
  }

  void write_block(const Node& node) {
    const bool masks = node.spread && program_.ragged.contains(node.label);
    if (masks) ragged_.push_back(node.label);
    const bool was_masked = masked_;
    write(node.body);
    line(text("plait_end{}:;", node.label));
    if (!masks) return;
    ragged_.pop_back();
    const std::string resume = text("plait_resume(plait_waiting, {})", node.label);
    const bool some_left = any_node(node, [&](const Node& inner) { return waits(inner); });
    line(some_left ? text("if (!{}) goto plait_end{};", resume, ragged_.back()) : resume + ";");
    masked_ = was_masked || some_left;
  }

  void write_loop(const Node& node) {
    if (node.spread) masked_ |= any_node(node, [&](const Node& inner) { return waits(inner); });
    const bool unrolled = node.unrolled && !node.spread;
    if (unrolled) line("#pragma GCC unroll 32");
    line(text("for (;{};) {{", unrolled ? node.body.front().right : ""));
    write(std::span(node.body).subspan(unrolled ? 1 : 0));
    line("}");
  }

  // An exit after which its lane waits for the rest of the group.
  bool waits(const Node& node) const {
    return node.kind == Kind::exit &&
           std::find(ragged_.begin(), ragged_.end(), node.label) != ragged_.end();
  }

  void write(std::span<const Node> nodes) {
    for (const Node& node : nodes) {
      switch (node.kind) {
        case Kind::statement:
        case Kind::barrier:
          assign(node.left, node.right, node.written);
          break;
        case Kind::branch:
          line(text("if ({}) {{", widened(node.right)));
          write(node.body);
          if (!node.other.empty()) line("} else {");
          write(node.other);
          line("}");
          break;
        case Kind::block:
          write_block(node);
          break;
        case Kind::loop:
          write_loop(node);
          break;
        case Kind::exit:
          left_ |= waits(node);
          if (waits(node)) line(text("plait_waiting[plait_lane] = {};", node.label));
          line(waits(node) ? text("goto {};", next_lane_) : text("goto plait_end{};", node.label));
          break;
        case Kind::lanes:
          write_lanes(node);
          break;
      }
    }
  }

  const Unit& unit_;
  const Program& program_;
  const KernelShape& shape_;
  const Strides strides_;
  std::uint32_t run_ = 1;  // Groups at a time.
  std::uint32_t lanes_ = 0;
  bool masks_ = false;
  bool widens_ = false;

  std::string out_;
  std::size_t depth_ = 0;
  std::vector<int> ragged_;  // The spread blocks around here that lanes may wait for.
  bool masked_ = false;      // Some lane may be waiting here.
  bool left_ = false;        // This loop over lanes may make one wait.
  std::string next_lane_;
  int loops_ = 0;
  int arrays_ = 0;
};

}  // namespace

std::string emit(const Unit& unit, const Program& program, const KernelShape& shape) {
  return Emitter(unit, program, shape).run();
}

}  // namespace plait::compiler::host
