// Turns an indirect grid's counts into those of one vkCmdDispatchIndirect, which must be within
// the device's limits. The block is built_ins.hpp's ClampBlock.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require

layout(local_size_x = 1) in;

layout(buffer_reference, buffer_reference_align = 4, scalar) buffer Counts { uvec3 groups; };
layout(buffer_reference, buffer_reference_align = 8) buffer Pointer { Counts counts; };

layout(push_constant, scalar) uniform Block {
  layout(offset = 32) Pointer asked;
  Counts result;
  uvec3 first;
  uvec3 most;
};

void main() { result.groups = min(max(asked.counts.groups, first) - first, most); }
