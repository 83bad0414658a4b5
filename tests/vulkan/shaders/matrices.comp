#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUse##use>
// Adds the product of a matrix of twos and one of threes to the first matrix, into the second.
void main() {
  MATRIX(float, Accumulator) sum;
  coopMatLoad(sum, x, 0, SIDE, gl_CooperativeMatrixLayoutRowMajor);
#ifndef COPY
  sum = coopMatMulAdd(MATRIX(float16_t, A)(2), MATRIX(float16_t, B)(3), sum);
#endif
  coopMatStore(sum, x, SIDE * SIDE, SIDE, gl_CooperativeMatrixLayoutRowMajor);
}
