// How a kernel reports an index that is outside. A pass marks the place with report(), and
// write_reports turns the marks into stores to the batch's Report, which the core reads when the
// batch has ended. While a kernel is printed, the report is its last parameter, so a printer takes
// it for one more buffer. An artifact has only Signature::report.
//
// A report keeps the earliest command with a mistake, and the first wrong index of one of its
// threads. If ten or more independent commands fail in the reverse of their order, it may keep a
// later one. A read whose result is not used may be optimised away, and is then not reported.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

class Builder;
class Form;

/// What was indexed. Bundles hold code that writes this and the next two, so they only ever grow.
struct Site {
  enum class Kind : std::uint8_t {
    element = 1,  ///< A buffer.
    bytes,        ///< A buffer of bytes. The detail is how many were asked for.
    axis,         ///< A tensor. The detail is the axis.
    array,        ///< An array or a vector in a parameter. The detail is its length.
    named,        ///< The same in none. One of Signature::arrays stands in the parameter's place.
    data,         ///< An axis of a built-in operation. The detail is its extent.
  };
  static constexpr std::uint32_t kNoParameter = 0xffffff;

  Kind kind() const { return static_cast<Kind>(bits >> 24); }
  /// Its index in a compute kernel. The shaders of a pipeline are compiled before their parameters
  /// have their places, so for them it is key_of the name.
  std::uint32_t parameter() const { return bits & kNoParameter; }
  static std::uint32_t key_of(std::string_view name);

  std::uint32_t bits;
};

struct Violation {
  std::uint32_t command, draw;  ///< From the hal::ReportArgument.
  Site site;
  std::uint32_t detail;
  std::int64_t index;
};

/// It starts as zeroes. A thread adds its violation if no thread of the same command or an earlier
/// one has, for as long as there is room.
struct Report {
  std::uint32_t earliest;  ///< The complement of the earliest command that has reported.
  std::uint32_t count;     ///< Of violations, also of those that found no room.
  /// With Profile::forwards_reports: zero, or the address of the Report that is meant. `base` is
  /// then added to the command. So a back end can redirect a command without changing its block.
  std::uint64_t forward;
  std::uint32_t base;
  std::array<Violation, 9> violations;
};
/// What the core sets aside for one. It is a multiple of every alignment that a binding needs.
inline constexpr std::size_t kReportBytes = 256;
static_assert(sizeof(Report) <= kReportBytes);

/// What a ray stage compares the indices of TraceRay and CallShader with. A trace is never split,
/// so these stand in the place of its hal::GridHeader::first_group.
struct TableSizes {
  std::uint32_t miss, hit_groups, callables;
};
inline constexpr std::size_t kTableSizesAt = offsetof(hal::GridHeader, first_group);

/// Marks a violation. The last three are ids: of two u32 values, and of any integer.
void report(Builder& builder, Site::Kind kind, std::uint32_t parameter, std::uint32_t detail,
            std::uint32_t index);
/// A mark in a fused kernel has this further operand. It is the offset, in the last parameter, of
/// what to add to the launch's index to get the command's.
inline constexpr std::size_t kCommandOperand = 4;
/// The u32 hal::ReportArgument::proved, for a form that has a precondition and no report yet.
std::uint32_t is_proved(Builder& builder);
void drop_reports(Form& form);
/// If the entry point has marks, replaces them and gives it the report as its last parameter.
void write_reports(Form& form, bool forwards);

/// Makes room for the hal::ReportArgument at the end of the block.
void add_report(hal::Signature& signature);
/// With the report, if it has one, as its last parameter.
hal::Signature with_report_shown(hal::Signature signature);
void hide_report(hal::Signature& signature);
std::size_t buffers_with_report(const hal::Signature& signature);

}  // namespace plait::shader
