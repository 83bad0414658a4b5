#include "compiler/wgsl/textures.hpp"

#include <map>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::compiler {
namespace {

using wgsl::Declaration;
using wgsl::Tokens;

constexpr std::string_view kPrefix = "texture_";

struct Texture {
  std::string_view shape;  ///< Its type's name, after kPrefix.
  bool integers = false;
  bool made_depth = false;
  bool loaded = false;

  bool is_depth() const { return made_depth || shape.starts_with("depth"); }
  bool is_array() const { return shape.ends_with("array"); }
  bool is_storage() const { return shape.starts_with("storage"); }
};

class TextureMender {
 public:
  TextureMender(std::string_view source, bool fragment) : shader_(source), fragment_(fragment) {
    for (const Declaration& declaration : shader_.declarations()) {
      if (declaration.keyword != "var" || declaration.type.empty()) continue;
      const std::string_view type = declaration.type[0].text;
      if (!type.starts_with(kPrefix)) continue;
      const bool integers =
          matches(declaration.type, 1, "< u32") || matches(declaration.type, 1, "< i32");
      textures_[declaration.name] = {type.substr(kPrefix.size()), integers};
    }
    const Tokens tokens = shader_.tokens();
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (!is_built_in(tokens, at) || tokens[at].text.find("Compare") == std::string_view::npos) {
        continue;
      }
      Texture* texture = named(wgsl::split(inside(tokens, at + 1)).at(0));
      if (texture != nullptr && !texture->is_depth()) texture->made_depth = true;
    }
  }

  std::string run(std::set<std::int64_t>& compared) {
    std::string output;
    for (const Declaration& declaration : shader_.declarations()) {
      if (!textures_.contains(declaration.name)) output += rewrite(declaration.all) + '\n';
    }
    for (const auto& [name, texture] : textures_) {
      const Declaration& declaration = *shader_.find(name);
      std::string type(spelling(declaration.type));
      if (texture.made_depth) {
        type = text("texture_depth_{}", texture.shape);
        compared.insert(shader_.attribute(declaration, "binding").value_or(0));
      } else if (texture.is_storage()) {
        type = text("texture_{}<{}, {}>", texture.shape, declaration.type[2].text,
                    texture.loaded ? "read_write" : "write");
      }
      const std::size_t colon = find(declaration.all, ":");
      output += text("{} : {};\n", spelling(declaration.all.first(colon)), type);
    }
    return output;
  }

 private:
  bool is_built_in(Tokens tokens, std::size_t at) const {
    return tokens[at].text.starts_with("texture") && matches(tokens, at + 1, "(") &&
           shader_.find(tokens[at].text) == nullptr;
  }

  Texture* named(Tokens argument) {
    while (argument.size() > 2 && argument[0] == "(") argument = inside(argument, 0);
    const auto found = argument.size() == 1 ? textures_.find(argument[0].text) : textures_.end();
    return found != textures_.end() ? &found->second : nullptr;
  }

  std::string call(std::string_view function, const std::vector<Tokens>& given) {
    // textureGather starts with a component, except of a depth texture.
    const std::size_t first = function == "textureGather" && named(given.at(0)) == nullptr ? 1 : 0;
    Texture* texture = named(given.at(first));
    if (texture == nullptr) {
      fail(Errc::unsupported, "WGSL cannot choose between textures; sample each in its own branch");
    }
    std::vector<std::string> arguments;
    arguments.reserve(given.size());
    for (const Tokens argument : given) arguments.push_back(rewrite(argument));

    const bool samples = function.starts_with("textureSample");
    const bool gathers = function.starts_with("textureGather");
    if (function == "textureLoad") texture->loaded = true;
    if (samples && texture->integers) {
      fail(Errc::unsupported, "WGSL cannot sample a texture of integers; use Load or Gather");
    }
    if (!fragment_ && (function == "textureSample" || function == "textureSampleBias" ||
                       function == "textureSampleCompare")) {
      fail(Errc::unsupported,
           "only a fragment shader has the derivatives that Sample needs; use SampleLevel, "
           "SampleGrad or SampleCmpLevelZero");
    }
    // Slang truncates the layer, where every other target takes the nearest.
    if ((samples || gathers) && texture->is_array()) {
      arguments.at(first + 3) = text("i32(round({}))", rewrite(inside(given.at(first + 3), 1)));
    }
    if (texture->is_depth()) {
      if (function == "textureSampleGrad" || function == "textureSampleBias") {
        fail(Errc::unsupported, "WGSL has no SampleGrad or SampleBias for a depth texture");
      }
      if (function == "textureSampleLevel") {
        std::string& level = arguments.at(texture->is_array() ? 4 : 3);
        level = text("i32(round({}))", level);
      }
      if (first == 1) arguments.erase(arguments.begin());
    }
    std::string list;
    for (const std::string& argument : arguments) list += (list.empty() ? "" : ", ") + argument;
    const bool gives_texel =
        function == "textureLoad" || (samples && !function.starts_with("textureSampleCompare"));
    return texture->made_depth && gives_texel ? text("vec4<f32>({}({}), 0, 0, 1)", function, list)
                                              : text("{}({})", function, list);
  }

  // Some of a texel's lanes come as `texture[place].x`, which may be read or assigned to.
  std::string lanes(Tokens tokens, std::size_t& at) {
    if (at >= 2 && matches(tokens, at - 2, "& (")) {
      fail(Errc::unsupported, "WGSL has no atomics on a texture; use a buffer");
    }
    const std::string_view name = tokens[at].text;
    Texture& texture = textures_.at(name);
    texture.loaded = true;
    std::string place = rewrite(inside(tokens, at + 1));
    if (texture.is_array()) place = text("({0}).xy, ({0}).z", place);
    const std::size_t first = at = skip(tokens, at + 1);
    std::size_t end = first;
    if (matches(tokens, end, ".")) end += 2;
    if (matches(tokens, end, "[")) end = skip(tokens, end);
    if (!matches(tokens, end, "=") || matches(tokens, end, "= =")) {
      return text("textureLoad({}, {})", name, place);
    }
    at = find(tokens, ";", end);
    return text(
        "{{ var plait_texel = textureLoad({0}, {1}); plait_texel{2}; "
        "textureStore({0}, {1}, plait_texel); }}",
        name, place, rewrite(tokens.subspan(first, at - first)));
  }

  std::string rewrite(Tokens tokens) {
    std::string result;
    for (std::size_t at = 0; at < tokens.size();) {
      if (at != 0) result += tokens[at].space;
      if (is_built_in(tokens, at) && tokens[at] != "textureBarrier") {
        result += call(tokens[at].text, wgsl::split(inside(tokens, at + 1)));
        at = skip(tokens, at + 1);
      } else if (textures_.contains(tokens[at].text) && matches(tokens, at + 1, "[")) {
        result += lanes(tokens, at);
      } else {
        result += tokens[at++].text;
      }
    }
    return result;
  }

  wgsl::Shader shader_;
  bool fragment_;
  std::map<std::string_view, Texture> textures_;
};

}  // namespace

std::string mend_textures(std::string_view source, bool fragment,
                          std::set<std::int64_t>& compared) {
  return TextureMender(source, fragment).run(compared);
}

}  // namespace plait::compiler
