// Cooperative matrices in a warp. A matrix is cut into tiles of 8 x 8, and each lane holds two
// neighbouring elements of every tile: lane 4g + t has those at 2t and 2t + 1 of row g, or of
// column g if the matrix is a right factor. That is how `mma` takes 16-bit numbers. It serves for
// every type, so conversions move nothing between lanes.
#pragma once

#include <string>

#include "compiler/c/printer.hpp"
#include "shader/builder.hpp"
#include "shader/lower.hpp"

namespace plait::compiler {

/// A lane's part of a matrix: two elements for each tile, with the tiles in order down the columns.
struct Fragment {
  shader::Word tiles_down = 0, tiles_across = 0;
  const shader::Type* element = nullptr;
  shader::Ids values = {};
};

/// Turns each matrix into a vector of a lane's elements. These instructions are left, and only
/// matrix_expression() can print them:
///
///   OpCooperativeMatrixLoadKHR    place, stride, <lines>, <length>, <row major>, <right factor>
///   OpCooperativeMatrixStoreKHR   the same, and the vector. Lines and their length count tiles.
///   OpCooperativeMatrixMulAddKHR  <string: the suffixes of `mma`>, and its three lists of
///   registers
///
/// `generation` is 90 for sm_90. Throws unsupported for a matrix that a warp cannot hold so.
void spread_matrices(shader::Form& form, const shader::Profile& profile, int generation);

/// a * b + c, in the type of `result`.
shader::Ids multiply_fragments(shader::Builder& code, const shader::Profile& profile,
                               int generation, Fragment a, Fragment b, Fragment c,
                               const shader::Type* result, bool saturates);

/// Empty for any other instruction.
std::string matrix_expression(c::Printer& printer, const shader::Instruction& instruction);

}  // namespace plait::compiler
