// Built-in operations, recorded into a list like any dispatch. docs/ops.md is the guide, and
// docs/accuracy.md has the error bounds.
//
// They run on every back end and take views with any strides. The caller provides the output. A
// call that throws records nothing, and one with an empty output records nothing either. A call may
// record several commands, and use temporaries. Results are the same from run to run.
// Program::rebind moves an operation to other views of the same shape and strides.
//
// Past these limits a call is unsupported:
//
// - A view spans at most DeviceInfo::max_binding_bytes.
// - There are fewer than 2^32 rows, which are all the axes but the one that is worked along.
// - The portable element-wise kernels take 2^35 elements, or fewer than 2^32 with u32, i64 or u64.
// - An axis that is sorted, scattered along, summed in segments or compacted has at most 2^31 -
//   2^16 elements. On WebGPU, so has one that is reduced or gathered from.
// - argmin and argmax choose among 2^31 elements with i32 indices, and otherwise among fewer than
//   2^32.
// - On a GPU, a sort, a scatter, a segmented sum and one row of a gather have fewer than 2^32
//   elements.
// - Matrix-vector, pairwise and RMSD calls have fewer than 2^32 outputs.
// - One call draws fewer than 2^34 random numbers, or 2^33 of 8 bytes.
// - An axis of a linear layer or of attention has at most 2^30 elements.
#pragma once

#include <plait/ops/attention.hpp>
#include <plait/ops/distances.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/ops/hash_grid.hpp>
#include <plait/ops/library.hpp>
#include <plait/ops/linear.hpp>
#include <plait/ops/norms.hpp>
#include <plait/ops/products.hpp>
#include <plait/ops/random.hpp>
#include <plait/ops/reductions.hpp>
#include <plait/ops/selection.hpp>
