#include "compiler/worker/tasks.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <sstream>

#include "base/error.hpp"
#include "compiler/worker/functions.hpp"
#include "compiler/worker/parameters.hpp"
#include "compiler/worker/session.hpp"
#include "compiler/worker/spirv.hpp"
#include "compiler/worker/stages.hpp"
#include "compiler/worker/types.hpp"

namespace plait::compiler {
namespace {

using Declaration = slang::DeclReflection;

// The source that was last translated. Its other kernels usually come next.
struct Recent {
  std::string key;
  std::unique_ptr<Session> session;
  std::vector<Listing> listings = {};
  Extras extras = {};
  bool needs_replacements = false;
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

bool is_specialization_constant(slang::VariableReflection& variable, slang::IModule& module) {
  return std::ranges::any_of(
      std::array{"SpecializationConstant", "vk_specialization_constant", "vk_constant_id"},
      [&](const char* name) {
        return variable.findAttributeByName(module.getSession()->getGlobalSession(), name) !=
               nullptr;
      });
}

// Slang's `countof` of an array or a tuple gives the alignment of its elements, and leaves no trace
// in the module. So it first stands for a function that takes neither, and whose errors name types.
std::unique_ptr<Session> load_without_wrong_counts(const Order& order) {
  constexpr std::string_view kCall = "'asdouble' applicable to arguments of type (";
  Order probing = order;
  probing.settings.macros.insert(probing.settings.macros.begin(), {"countof", "asdouble"});
  std::stringstream errors;
  try {
    return std::make_unique<Session>(probing, Extras{.as_written = true});
  } catch (const Error& error) {
    errors << error.what();
  }
  auto session = std::make_unique<Session>(order);
  for (std::string line; std::getline(errors, line);) {
    const std::size_t call = line.find(kCall);
    if (call == std::string::npos) continue;
    const std::string type = line.substr(call + kCall.size());
    const bool tuple = type.starts_with("Tuple<") && type.find("each ") == std::string::npos;
    if (!tuple && !type.ends_with("])") && !type.ends_with("]))")) continue;
    std::getline(errors, line);
    fail(Errc::unsupported, "Slang gives a wrong number for `countof` of {}\n{}",
         tuple ? "a tuple; use it on the pack of types" : "an array; use getCount()", line);
  }
  return session;
}

Survey survey(const Order& order) {
  const std::unique_ptr<Session> loaded = load_without_wrong_counts(order);
  const Session& session = *loaded;
  Survey found;
  session.list_files(found);
  for_each_entry_point(session.root(), [&](const std::string& name, auto& entry) {
    const std::optional<Stage> stage = stage_of(*entry.get());
    if (!stage) return;
    found.names.push_back(name);
    found.stages.push_back(*stage);
  });
  for (slang::IModule* module : session.modules()) {
    walk(*module->getModuleReflection(), "", [&](Declaration& child, const std::string& prefix) {
      if (child.getKind() != Declaration::Kind::Variable) return;
      slang::VariableReflection& variable = *child.asVariable();
      const bool special = is_specialization_constant(variable, *module);
      if (!special && variable.findModifier(slang::Modifier::Extern) == nullptr) return;
      found.constants.push_back({prefix + variable.getName(), name_of(*variable.getType()),
                                 scalar_dtype(*variable.getType()),
                                 special || variable.hasDefaultValue(), special});
    });
  }
  for (const Listing& listing : session.listings()) {
    found.precise |= listing.has_precise();  // Slang leaves it out of its SPIR-V.
    if (!listing.tests_difference_with_itself()) continue;
    fail(Errc::unsupported,
         "'{}' compares `x - x` with 0, but Slang takes that for 0 even for NaN and infinity; use "
         "isfinite(x)",
         listing.module().getFilePath());
  }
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

Owned<slang::IEntryPoint> find_entry_point(slang::IModule& module, const std::string& name) {
  Owned<slang::IEntryPoint> entry;
  for_each_entry_point(module, [&](const std::string& its_name, auto& candidate) {
    if (its_name == name) entry = std::move(candidate);
  });
  if (entry.get() == nullptr) {
    Owned<slang::IBlob> diagnostics;
    module.findAndCheckEntryPoint(name.c_str(), SLANG_STAGE_COMPUTE, entry.put(),
                                  diagnostics.put());
  }
  if (entry.get() == nullptr || !stage_of(*entry.get())) {
    fail(Errc::missing_kernel,
         "there is no such entry point, and the source marks none for "
         "compute, a draw or rays");
  }
  return entry;
}

// With its namespaces.
std::string qualified(slang::IModule& module, const std::string& name) {
  std::optional<std::string> shortest;
  walk(*module.getModuleReflection(), "", [&](Declaration& child, const std::string& prefix) {
    if (child.getName() != nullptr && child.getName() == name &&
        (!shortest || prefix.size() < shortest->size())) {
      shortest = prefix;
    }
  });
  return shortest.value_or("") + name;
}

// Whether it may reach a function of slang/replacements.slang, which takes longer to load than a
// small kernel takes to compile. The derivatives of the later names use those of the first four.
bool reaches_replacements(const Listing& listing) {
  constexpr std::array kFaultyDerivatives = {"fmod",  "pow",       "rcp",     "sqrt",     "acos",
                                             "acosh", "asin",      "asinh",   "distance", "length",
                                             "lit",   "normalize", "refract", "rsqrt"};
  return listing.calls("WaveMultiPrefixCountBits") ||
         std::ranges::any_of(kFaultyDerivatives,
                             [&](const char* name) { return listing.may_differentiate(name); });
}

Recent load_with_extras(const Order& order, std::string key) {
  Recent loaded = {std::move(key), std::make_unique<Session>(order)};
  loaded.listings = loaded.session->listings();
  Extras& extras = loaded.extras;
  for (const Listing& one : loaded.listings) {
    loaded.needs_replacements |= reaches_replacements(one);
    extras.memory_model |= one.calls("loadCoherent") || one.calls("storeCoherent");
  }
  if (extras.memory_model) {
    loaded.session = std::make_unique<Session>(order, extras);
    loaded.listings = loaded.session->listings();
  }
  return loaded;
}

Translation translate(const Order& order) {
  if (std::string key = encode(order.files, order.settings); key != recent().key) {
    recent() = load_with_extras(order, std::move(key));
  }
  Session* session = recent().session.get();
  std::optional<Session> alone;
  const std::string name = order.name.substr(0, order.name.find('<'));
  Owned<slang::IEntryPoint> entry = find_entry_point(session->root(), name);
  const Stage stage = stage_of(*entry.get()).value_or(Stage::compute);
  if (stage != Stage::compute) {
    Order marked = order;
    if (mark_uniforms(*entry->getFunctionReflection(), marked.files.at(0).text)) {
      return translate(marked);
    }
  }
  // Slang never finishes an entry point that calls another. Loading the source again costs time, so
  // only a source that has such a call pays.
  std::vector<slang::IModule*> called;
  for (const Listing& listing : recent().listings) {
    const std::string own = &listing.module() == &session->root() ? name : "";
    if (listing.has_called_entry_point(own, recent().listings)) called.push_back(&listing.module());
  }
  if (!called.empty()) {
    std::erase(called, &session->root());
    const Session::EntryPoint only = {qualified(session->root(), name), stage, called};
    session = &alone.emplace(order, recent().extras, &only);
    entry = find_entry_point(session->root(), name);
  }
  const auto specialised = specialise(*entry.get(), order.name.substr(name.size()));
  const auto program = session->link(specialised.get() != nullptr ? specialised.get() : entry.get(),
                                     order.constants, recent().needs_replacements);

  Owned<slang::IBlob> diagnostics;
  slang::ProgramLayout* layout = program->getLayout(0, diagnostics.put());
  if (layout == nullptr && stage != Stage::compute) {
    fail(Errc::compile_failed, "{}\nIf that parameter is an argument, declare it `uniform`",
         text_of(diagnostics));
  }
  check(layout != nullptr, diagnostics);
  Translation result = {.interface = {.stage = stage}};
  // Slang crashes or hangs on some of what this refuses.
  reflect_stage(*layout, result.interface);
  // Before the parameters, since a constant without a value is reported here and only puzzles them.
  result.spirv = spirv_of(*program.get());
  refuse_ref_accessors(result.spirv);
  refuse_lost_factors(result.spirv);
  reflect_parameters(*layout, result);
  return result;
}

}  // namespace

std::string carry_out(const Order& order) {
#ifdef PLAIT_TARGET_CUDA
  if (order.task == Task::nvrtc) return encode(compile_with_nvrtc(order));
#endif
  try {
    if (order.task == Task::describe) {
      return encode(describe_function(Session(order).root(), order.name));
    }
    return order.task == Task::survey ? encode(survey(order)) : encode(translate(order));
  } catch (const Error& error) {
    const std::string& path = order.files.at(0).path;
    throw Error(error.code(), replace_all(error.what(), path_for_slang(path), path));
  }
}

}  // namespace plait::compiler
