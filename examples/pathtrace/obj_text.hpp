// tinyobjloader takes a number that it cannot read for 0, and knows neither continued lines, nor
// comments behind a statement, nor names with spaces. So files are checked and tidied for it first.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pathtrace {

struct ObjText {
  std::string model;
  std::string materials;  ///< All the libraries that the model names.
};

/// Throws std::runtime_error with the line and the cause. Every index of the result is in range.
ObjText read_obj_text(const std::filesystem::path& path, std::vector<std::string>& warnings);

}  // namespace pathtrace
