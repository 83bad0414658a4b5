#include "obj_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <set>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace pathtrace {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::size_t kMostBytes = std::size_t{1} << 30;
constexpr std::size_t kMostCorners = 16384;  // Cutting a concave face takes quadratic time.

std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char *from = bytes.data(), *to = text.data();
  std::size_t left = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  if (left != 0) throw std::runtime_error("it begins as UTF-16, but does not go on so");
  text.resize(text.size() - room);
  return text;
}

std::string read_text(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  std::string text;
  for (std::string chunk(1 << 16, '\0'); stream;) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, stream.gcount());
    if ((unknown ? text.size() : size) > kMostBytes) {
      throw std::runtime_error("it is larger than the limit of 1 GiB");
    }
  }
  if (!stream.eof()) throw std::runtime_error(std::strerror(errno));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(text);
  text.erase(text.find_last_not_of('\0') + 1);  // Some exporters write their string's terminator.
  if (text.find('\0') != std::string::npos) throw std::runtime_error("it is binary, not OBJ text");
  return text;
}

/// Calls visit(line, keyword, words) for each statement.
template <class Visit>
void for_each_statement(std::string_view text, const Visit& visit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const auto is_blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  std::vector<std::string_view> words;
  for (std::size_t number = 1, first = 1; !text.empty(); ++number) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const auto* end =
        std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(text.begin(), end);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));

    if (words.empty()) first = number;
    for (const auto* at = line.begin(); (at = std::find_if_not(at, end, is_blank)) != end;) {
      // 3ds Max names its materials "Material #25".
      if (*at == '#' && (words.empty() || !words[0].ends_with("mtl"))) break;
      words.emplace_back(at, std::find_if(at, end, is_blank));
      at = words.back().end();
    }
    if (words.empty()) continue;
    if (words.back().ends_with('\\')) {
      words.back().remove_suffix(1);
      if (words.back().empty()) words.pop_back();
      if (!text.empty() || words.empty()) continue;
    }
    try {
      visit(first, words[0], Words(words).subspan(1));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("line {}: {}", first, error.what()));
    }
    words.clear();
  }
}

void append(std::string& text, std::string_view keyword, Words words) {
  text += keyword;
  char separator = ' ';
  for (const std::string_view word : words) {
    (text += separator) += word;
    if (keyword.ends_with("mtl")) separator = '_';
  }
  text += '\n';
}

template <class Number>
bool parse(std::string_view word, Number& number) {
  if (word.starts_with('+')) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end();
}

bool is_number(std::string_view word) {
  double number = 0;
  return parse(word, number) && std::isfinite(number);
}

void check_numbers(Words words) {
  const auto wrong = std::find_if_not(words.begin(), words.end(), is_number);
  if (wrong == words.end()) return;
  const bool comma = wrong->find(',') != std::string_view::npos;
  throw std::runtime_error(fmt::format("'{:.40}' is not a finite number{}", *wrong,
                                       comma ? "; write decimals with a point" : ""));
}

class Checker {
 public:
  Checker(const std::filesystem::path& path, std::vector<std::string>& warnings)
      : path_(path), warnings_(warnings) {}

  ObjText run() && {
    for_each_statement(read_text(path_), [&](auto... parts) { add(parts...); });
    if (highest_ > vertices_) {
      throw std::runtime_error(
          fmt::format("line {}: a face uses vertex {}, but the file has only {}", highest_line_,
                      highest_, vertices_));
    }
    if (faces_ == 0) throw std::runtime_error("it has no faces (lines such as 'f 1 2 3')");
    return std::move(result_);
  }

 private:
  void add(std::size_t line, std::string_view keyword, Words words) {
    if (keyword == "v") {
      check_numbers(words);
      if (words.size() < 3) {
        throw std::runtime_error(fmt::format("a vertex has {} of 3 coordinates", words.size()));
      }
      ++vertices_;
    } else if (keyword == "vn") {
      ++normals_;
      // Exporters write "nan" for the normal of a face without area.
      if (!std::all_of(words.begin(), words.end(), is_number)) words = {};
    } else if (keyword == "f" || keyword == "fo") {
      return add_face(line, words);
    } else if (keyword == "mtllib") {
      return add_libraries(words);
    } else if (keyword != "usemtl") {
      return;
    }
    // tinyobjloader skips a keyword that no space follows.
    words.empty() ? void((result_.model += keyword) += " 0\n")
                  : append(result_.model, keyword, words);
  }

  // A corner is v, v/vt, v//vn or v/vt/vn.
  void add_face(std::size_t line, Words corners) {
    if (corners.size() > kMostCorners) {
      throw std::runtime_error(
          fmt::format("a face has {} corners, and the limit is {}", corners.size(), kMostCorners));
    }
    if (corners.size() < 3) {  // Old exporters write loose edges so.
      if (std::exchange(has_edges_, true)) return;
      return warnings_.push_back(
          fmt::format("ignoring faces with fewer than 3 corners, the first on line {}", line));
    }
    result_.model += 'f';
    for (const std::string_view corner : corners) {
      long vertex = 0, normal = 0;
      if (!parse(corner.substr(0, corner.find('/')), vertex) || vertex == 0) {
        throw std::runtime_error(
            fmt::format("'{:.40}' is not the number of a vertex; those count from 1", corner));
      }
      if (vertex < -vertices_) {
        throw std::runtime_error(
            fmt::format("a face uses vertex {}, but only {} come before it", vertex, vertices_));
      }
      if (vertex > highest_) std::tie(highest_, highest_line_) = std::pair(vertex, line);
      fmt::format_to(std::back_inserter(result_.model), " {}", vertex);
      if (std::count(corner.begin(), corner.end(), '/') == 2 &&
          parse(corner.substr(corner.rfind('/') + 1), normal) && normal >= -normals_) {
        fmt::format_to(std::back_inserter(result_.model), "//{}", normal);
      }
    }
    result_.model += '\n';
    ++faces_;
  }

  // The words are one name with spaces, or several names.
  void add_libraries(Words words) {
    const std::string whole = fmt::format("{}", fmt::join(words, " "));
    if (add_library(whole)) return;
    const auto found = std::count_if(words.begin(), words.end(), [&](std::string_view word) {
      return add_library(std::string(word));
    });
    if (found == 0) warnings_.push_back(fmt::format("the material library '{}' is missing", whole));
  }

  bool add_library(std::string name) {
    std::erase(name, '"');
    std::replace(name.begin(), name.end(), '\\', '/');
    // A path of the author's machine mostly means a file beside the model.
    std::filesystem::path path = path_.parent_path() / name;
    std::error_code ignored;
    if (!is_regular_file(path, ignored)) path = path_.parent_path() / path.filename();
    if (!is_regular_file(path, ignored)) return false;
    if (!libraries_.insert(path).second) return true;
    try {
      std::string text;
      for_each_statement(read_text(path), [&](std::size_t, std::string_view keyword, Words words) {
        if (keyword == "Kd" || keyword == "Ke") check_numbers(words);
        append(text, keyword, words);
        if (keyword == "newmtl") text += "Kd 0.7 0.7 0.7\n";  // It would otherwise be black.
      });
      result_.materials += text;
    } catch (const std::runtime_error& error) {
      warnings_.push_back(fmt::format("ignoring {}: {}", path.string(), error.what()));
    }
    return true;
  }

  const std::filesystem::path& path_;
  std::vector<std::string>& warnings_;
  ObjText result_ = {"mtllib all\n", ""};
  std::set<std::filesystem::path> libraries_;
  long vertices_ = 0, normals_ = 0, faces_ = 0, highest_ = 0;
  std::size_t highest_line_ = 0;
  bool has_edges_ = false;
};

}  // namespace

ObjText read_obj_text(const std::filesystem::path& path, std::vector<std::string>& warnings) {
  return Checker(path, warnings).run();
}

}  // namespace pathtrace
