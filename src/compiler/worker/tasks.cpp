#include "compiler/worker/tasks.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "compiler/worker/arguments.hpp"
#include "compiler/worker/session.hpp"
#include "compiler/worker/stages.hpp"

namespace plait::compiler {
namespace {

using Declaration = slang::DeclReflection;

// The source that was last surveyed or reflected. Its other kernels usually come next.
struct Recent {
  std::string key;
  std::unique_ptr<Session> session;
};

Recent& recent() {
  static Recent& last = *new Recent;
  return last;
}

// Calls `visit(declaration, "outer::inner::")` for everything at namespace level.
template <class Visit>
void walk(Declaration& scope, const std::string& prefix, const Visit& visit) {
  for (Declaration* child : scope.getChildren()) {
    if (child->getKind() == Declaration::Kind::Namespace) {
      walk(*child, prefix + child->getName() + "::", visit);
    } else if (child->getKind() == Declaration::Kind::Unsupported) {
      walk(*child, prefix, visit);  // A file that was joined by __include.
    } else {
      visit(*child, prefix);
    }
  }
}

template <class Visit>
void for_each_entry_point(slang::IModule& module, const Visit& visit) {
  for (SlangInt32 i = 0; i < module.getDefinedEntryPointCount(); ++i) {
    Owned<slang::IEntryPoint> entry;
    module.getDefinedEntryPoint(i, entry.put());
    const std::string name = entry->getFunctionReflection()->getName();
    visit(name, entry);
  }
}

Survey survey(const Order& order) {
  auto session = std::make_unique<Session>(order);
  Survey found;
  session->list_files(found);
  for_each_entry_point(session->root(), [&](const std::string& name, auto& entry) {
    const std::optional<Stage> stage = stage_of(*entry.get());
    if (!stage) return;
    found.names.push_back(name);
    found.stages.push_back(*stage);
  });
  for (slang::IModule* module : session->modules()) {
    walk(*module->getModuleReflection(), "", [&](Declaration& child, const std::string& prefix) {
      if (child.getKind() != Declaration::Kind::Variable) return;
      slang::VariableReflection& variable = *child.asVariable();
      if (variable.findModifier(slang::Modifier::Extern) == nullptr) return;
      found.constants.push_back({prefix + variable.getName(), name_of(*variable.getType()),
                                 scalar_dtype(*variable.getType()), variable.hasDefaultValue()});
    });
  }
  recent() = {encode(found.files, order.emission), std::move(session)};
  return found;
}

// "<half, Pair<int, 2>>" has two.
std::vector<std::string> split_type_arguments(const std::string& list) {
  std::vector<std::string> arguments;
  if (list.empty()) return arguments;
  int depth = 0;
  arguments.emplace_back();
  for (const char letter : list.substr(1, list.size() - 2)) {
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (letter == '>' || letter == ')' || letter == ']') --depth;
    if (letter == ',' && depth == 0) {
      arguments.emplace_back();
    } else {
      arguments.back() += letter;
    }
  }
  const bool blank = std::any_of(arguments.begin(), arguments.end(), [](const std::string& one) {
    return one.find_first_not_of(' ') == std::string::npos;
  });
  if (depth != 0 || blank || !list.ends_with('>')) {
    fail(Errc::invalid_argument, "'{}' is not a list of type arguments such as <float, 4>", list);
  }
  return arguments;
}

Owned<slang::IComponentType> specialise(slang::IEntryPoint& entry, const std::string& list) {
  const std::vector<std::string> given = split_type_arguments(list);
  slang::GenericReflection* generic = entry.getFunctionReflection()->getGenericContainer();
  const std::size_t needed =
      generic != nullptr ? generic->getTypeParameterCount() + generic->getValueParameterCount() : 0;
  if (given.size() != needed) {
    fail(Errc::invalid_argument, "it takes {} type arguments, as in name<float>, but got {}",
         needed, given.size());
  }
  Owned<slang::IComponentType> specialised;
  if (needed == 0) return specialised;
  std::vector<slang::SpecializationArg> arguments;
  arguments.reserve(given.size());
  for (const std::string& one : given) {
    arguments.push_back(slang::SpecializationArg::fromExpr(one.c_str()));
  }
  Owned<slang::IBlob> diagnostics;
  const SlangResult result = entry.specialize(arguments.data(), static_cast<SlangInt>(needed),
                                              specialised.put(), diagnostics.put());
  check(SLANG_SUCCEEDED(result) && specialised.get() != nullptr, diagnostics,
        Errc::invalid_argument);
  return specialised;
}

// The namespaces in front of the function `name`.
std::string qualifier_of(slang::IModule& module, const std::string& name) {
  std::optional<std::string> shortest;
  walk(*module.getModuleReflection(), "", [&](Declaration& child, const std::string& prefix) {
    if (child.getName() != nullptr && child.getName() == name &&
        (!shortest || prefix.size() < shortest->size())) {
      shortest = prefix;
    }
  });
  return shortest.value_or("");
}

// On CUDA they would be one symbol of the module, which concurrent launches would race for.
void refuse_globals(slang::ProgramLayout& layout) {
  if (layout.getParameterCount() == 0) return;
  slang::VariableLayoutReflection& global = *layout.getParameterByIndex(0);
  fail(Errc::unsupported, "'{}' is a global parameter; {}", global.getName(),
       global.getCategory() == slang::ParameterCategory::SpecializationConstant
           ? "declare it `extern static const`, and give its value to Library::kernel"
           : "make it a parameter of the entry point, or `static const` if it never changes");
}

Reflection reflect(const Order& order) {
  if (std::string key = encode(order.files, order.emission); key != recent().key) {
    recent() = {std::move(key), std::make_unique<Session>(order)};
  }
  Session& session = *recent().session;
  const std::string name = order.name.substr(0, order.name.find('<'));
  Owned<slang::IEntryPoint> entry;
  for_each_entry_point(session.root(), [&](const std::string& its_name, auto& candidate) {
    if (its_name == name) entry = std::move(candidate);
  });
  if (entry.get() == nullptr) fail(Errc::missing_kernel, "there is no such entry point");
  const Stage stage = stage_of(*entry.get()).value_or(Stage::compute);
  if (stage != Stage::compute) {
    if (!session.emits_spirv()) fail(Errc::compile_failed, "only SPIR-V describes this stage");
    Order marked = order;
    if (mark_uniforms(*entry->getFunctionReflection(), marked.files.at(0).text)) {
      return reflect(marked);
    }
  }
  const auto specialised = specialise(*entry.get(), order.name.substr(name.size()));
  const auto program =
      session.link(specialised.get() != nullptr ? specialised.get() : entry.get(), order.constants);

  Owned<slang::IBlob> diagnostics;
  slang::ProgramLayout* layout = program->getLayout(0, diagnostics.put());
  if (layout == nullptr && stage != Stage::compute) {
    fail(Errc::compile_failed, "{}\nIf that parameter is an argument, declare it `uniform`",
         text_of(diagnostics));
  }
  check(layout != nullptr, diagnostics);
  refuse_globals(*layout);
  slang::EntryPointReflection& function = *layout->getEntryPointByIndex(0);
  Reflection reflection = {.name = qualifier_of(session.root(), name) + order.name, .stage = stage};
  if (stage != Stage::compute) {
    // Slang crashes on some of the parameters that this refuses.
    reflect_parameters(*layout, reflection);
    reflection.codes = {session.compile(*program.get()).code};
    return reflection;
  }
  // First, since a constant without a value is reported here and only puzzles reflection.
  reflection.codes = {session.compile(*program.get()).code};
  reflect_parameters(*layout, reflection);
  std::array<SlangUInt, 3> size = {};
  function.getComputeThreadGroupSize(size.size(), size.data());
  std::transform(size.begin(), size.end(), reflection.group_size.begin(), [](SlangUInt extent) {
    return extent <= UINT32_MAX ? static_cast<std::uint32_t>(extent) : 0;
  });
  return reflection;
}

Emitted emit(const Order& order) {
  Session session(order);
  Owned<slang::IEntryPoint> entry;
  Owned<slang::IBlob> diagnostics;
  session.root().findEntryPointByName(kWrapperName, entry.put());
  if (entry.get() == nullptr) {
    session.root().findAndCheckEntryPoint(kWrapperName, SLANG_STAGE_COMPUTE, entry.put(),
                                          diagnostics.put());
  }
  check(entry.get() != nullptr, diagnostics);
  return session.compile(*session.link(entry.get(), order.constants).get());
}

}  // namespace

std::string carry_out(const Order& order) {
#ifdef PLAIT_TARGET_CUDA
  if (order.task == Task::nvrtc) return encode(compile_with_nvrtc(order));
#endif
  if (order.task == Task::survey) return encode(survey(order));
  return order.task == Task::reflect ? encode(reflect(order)) : encode(emit(order));
}

}  // namespace plait::compiler
