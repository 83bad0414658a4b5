#include "compiler/constants.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {
namespace {

bool is_signed(DType dtype) {
  return dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32 || dtype == DType::i64;
}

bool is_floating(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64;
}

// `most` is one less than a power of two.
template <class Number>
bool is_whole_within(Number value, std::int64_t least, std::uint64_t most) {
  if constexpr (std::is_integral_v<Number>) {
    return std::cmp_greater_equal(+value, least) && std::cmp_less_equal(+value, most);
  } else {
    return value == std::trunc(value) && value >= static_cast<double>(least) &&
           value < std::ldexp(1.0, std::popcount(most));
  }
}

template <class Number>
std::optional<std::string> literal(const DeclaredConstant& declared, Number value) {
  if (declared.dtype == DType::opaque) return std::nullopt;
  if (is_floating(declared.dtype)) {
    constexpr double kLargestHalf = 65504;
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return text("{}(0.0 / 0.0)", declared.type);
    if (std::isinf(real)) return text("{}({}1.0 / 0.0)", declared.type, real < 0 ? "-" : "");
    if (declared.dtype == DType::f16 && std::abs(real) > kLargestHalf) return std::nullopt;
    if (declared.dtype == DType::f64) {
      return text("{}({:.17e}l)", declared.type, real);
    }
    const auto rounded = static_cast<float>(value);
    if (std::isinf(rounded)) return std::nullopt;
    return text("{}({:.17e}f)", declared.type, double{rounded});
  }
  const int bits =
      declared.dtype == DType::boolean ? 1 : 8 * static_cast<int>(size_of(declared.dtype));
  const std::uint64_t most = UINT64_MAX >> (64 - bits + (is_signed(declared.dtype) ? 1 : 0));
  const auto least = static_cast<std::int64_t>(is_signed(declared.dtype) ? ~most : 0);
  if (!is_whole_within(value, least, most)) return std::nullopt;
  if (declared.dtype == DType::boolean) return value != 0 ? "true" : "false";
  const char* const width = bits == 64 ? "ll" : "";
  if (is_signed(declared.dtype)) return text("{}{}", static_cast<std::int64_t>(value), width);
  return text("{}u{}", static_cast<std::uint64_t>(value), width);
}

std::string export_of(const DeclaredConstant& declared, const Constant& constant) {
  const std::optional<std::string> value =
      std::visit([&](auto number) { return literal(declared, number); }, constant.value);
  if (!value) {
    fail(Errc::invalid_argument, "constant '{}' is declared {}, which cannot hold {}",
         constant.name, declared.type,
         std::visit([](auto given) { return text("{}", given); }, constant.value));
  }
  const std::size_t split = constant.name.rfind("::");
  const std::string line =
      text("export static const {} {} = {};", declared.type,
           constant.name.substr(split == std::string::npos ? 0 : split + 2), *value);
  if (split == std::string::npos) return line + "\n";
  return text("namespace {} {{ {} }}\n", constant.name.substr(0, split), line);
}

// The value is known to fit.
std::uint64_t bits_of(DType dtype, const Constant& constant) {
  const auto convert = [&](auto value) -> std::uint64_t {
    if (dtype == DType::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    const auto real = static_cast<float>(value);
    if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(real);
    if (dtype == DType::f16) return std::bit_cast<std::uint16_t>(f16(real));
    if (dtype == DType::bf16) return std::bit_cast<std::uint16_t>(bf16(real));
    if (!is_signed(dtype)) return static_cast<std::uint64_t>(value);
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) & mask;
  };
  return std::visit(convert, constant.value);
}

}  // namespace

Constants resolve_constants(const std::vector<DeclaredConstant>& declared,
                            std::vector<Constant> given) {
  std::sort(given.begin(), given.end(),
            [](const Constant& a, const Constant& b) { return a.name < b.name; });
  Constants resolved;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::string& name = given[i].name;
    if (i != 0 && given[i - 1].name == name) {
      fail(Errc::invalid_argument, "constant '{}' is given twice", name);
    }
    const auto match = std::find_if(declared.begin(), declared.end(),
                                    [&](const DeclaredConstant& one) { return one.name == name; });
    if (match == declared.end()) {
      std::vector<std::string> names;
      names.reserve(declared.size());
      for (const DeclaredConstant& one : declared) names.push_back(one.name);
      fail(Errc::invalid_argument,
           "there is no `extern static const` or specialization constant named '{}'; there are: {}",
           name, quoted_list(names));
    }
    const std::string definition = export_of(*match, given[i]);
    if (match->specializes) {
      resolved.specializations.push_back({name, bits_of(match->dtype, given[i])});
    } else {
      resolved.module += definition;
    }
  }
  for (const DeclaredConstant& one : declared) {
    if (!one.has_default && std::ranges::find(given, one.name, &Constant::name) == given.end()) {
      resolved.unset.push_back(one.name);
    }
  }
  return resolved;
}

std::vector<shader::SpecializationValue> specialization_values(
    const Constants& constants, const std::vector<SpecializationId>& ids) {
  std::vector<shader::SpecializationValue> values;
  for (const NamedBits& given : constants.specializations) {
    const std::string name = given.name.substr(given.name.rfind(':') + 1);
    if (std::ranges::count(ids, name, &SpecializationId::name) > 1) {
      fail(Errc::unsupported, "two specialization constants are named '{}'; rename one", name);
    }
    const auto found = std::ranges::find(ids, name, &SpecializationId::name);
    if (found != ids.end()) values.push_back({found->id, given.bits});
  }
  return values;
}

}  // namespace plait::compiler
