// What the C API's handles hold. Each begins with a Handle, so that one function releases them all,
// and so that one of the wrong type can be refused: most foreign function interfaces check none.
#pragma once

#include <plait/plait.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

#include <plait/device.hpp>

namespace plait::c {

/// How many calls have failed on this thread.
std::uint64_t& failed_calls();

struct Handle {
  explicit Handle(const char* type) : type(type) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle() = default;

  const char* type;   ///< Its struct's kType, which is compared by address.
  bool lent = false;  ///< To a host step, or by a kernel. Releasing it does nothing.
};

template <class Self, class Value>
struct Holder : Handle {
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): the handles inherit it.
  explicit Holder(Value value) : Handle(Self::kType), value(std::move(value)) {}

  Value value;
};

}  // namespace plait::c

struct plait_device_list final
    : plait::c::Holder<plait_device_list, std::vector<plait::DeviceInfo>> {
  static constexpr char kType[] = "plait_device_list";
  using Holder::Holder;
};

struct plait_device final : plait::c::Holder<plait_device, plait::Device> {
  static constexpr char kType[] = "plait_device";
  using Holder::Holder;
};

struct plait_buffer final : plait::c::Holder<plait_buffer, plait::AnyBuffer> {
  static constexpr char kType[] = "plait_buffer";
  using Holder::Holder;
};

struct plait_mapping final
    : plait::c::Holder<plait_mapping,
                       std::variant<plait::Mapping<const std::byte>, plait::Mapping<std::byte>>> {
  static constexpr char kType[] = "plait_mapping";
  using Holder::Holder;
};

struct plait_library final : plait::c::Holder<plait_library, plait::Library> {
  static constexpr char kType[] = "plait_library";
  explicit plait_library(plait::Library library, bool of_operations = false)
      : Holder(std::move(library)), of_operations(of_operations), names(value.names()) {
    for (const std::string& name : names) c_names.push_back(name.c_str());
  }

  bool of_operations;
  std::vector<std::string> names;
  std::vector<const char*> c_names;
};

struct plait_type final : plait::c::Holder<plait_type, plait::DataType> {
  static constexpr char kType[] = "plait_type";
  explicit plait_type(plait::DataType type) : Holder(type), name(type.name()) { lent = true; }

  std::string name;
  std::vector<const plait_type*> parts;  ///< Of each field, or of an array's element.
};

struct plait_kernel final : plait::c::Holder<plait_kernel, plait::Kernel> {
  static constexpr char kType[] = "plait_kernel";
  plait_kernel(plait::Kernel kernel, bool is_operation);

  bool is_operation;
  std::string name;
  std::vector<const plait_type*> parameter_types;

 private:
  const plait_type* handle_of(plait::DataType described);

  std::map<std::uintptr_t, plait_type> types_;  // By the bits of the DataType, which identify it.
};

struct plait_commands final : plait::c::Holder<plait_commands, plait::Commands> {
  static constexpr char kType[] = "plait_commands";
  using Holder::Holder;

  // C has no exceptions. A list that goes after a call has failed counts as dropped by one.
  ~plait_commands() override;

  std::string explanation;
  std::uint64_t failed_calls_before = plait::c::failed_calls();  ///< When it was last empty.
};

struct plait_program final : plait::c::Holder<plait_program, plait::Program> {
  static constexpr char kType[] = "plait_program";
  using Holder::Holder;
};

struct plait_submission final : plait::c::Holder<plait_submission, plait::Submission> {
  static constexpr char kType[] = "plait_submission";
  using Holder::Holder;
};

struct plait_event final : plait::c::Holder<plait_event, plait::Event> {
  static constexpr char kType[] = "plait_event";
  using Holder::Holder;
};
