// The copies and fills that Vulkan has no command for. Each thread moves whole units, so no store
// touches a byte outside the destination. The block is transfer.cpp's TransferBlock.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(local_size_x = 256) in;

struct Axis {
  uint64_t extent, from_stride, to_stride;  // Strides wrap around, so they may be negative.
};

layout(push_constant) uniform Block {
  uint threads;
  layout(offset = 32) uint64_t from;
  uint64_t to;
  uint64_t run_units;
  uint64_t units;
  uint unit_bytes;
  uint period_units;  // Of a fill's pattern; zero for a copy.
  uint rank;
  layout(offset = 80) Axis axes[8];  // Innermost first.
};

layout(buffer_reference, buffer_reference_align = 16) buffer Bytes16 { uvec4 value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Bytes4 { uint value; };
layout(buffer_reference, buffer_reference_align = 1) buffer Byte { uint8_t value; };

// Divides `number` and returns the remainder. No GPU has a 64-bit division.
uint64_t split(inout uint64_t number, uint64_t divisor) {
  const uint64_t whole = number;
  if (number < divisor) {
    number = 0;
  } else if (number >> 32 == 0) {
    number = uint(number) / uint(divisor);
  } else {
    number /= divisor;
  }
  return whole - number * divisor;
}

void main() {
  for (uint64_t unit = gl_GlobalInvocationID.x; unit < units; unit += threads) {
    uint64_t rest = unit;
    uint64_t column = split(rest, run_units);
    uint64_t target = to + column * unit_bytes;
    if (period_units != 0) column = split(column, period_units);
    uint64_t source = from + column * unit_bytes;
    for (uint axis = 0; axis < rank; ++axis) {
      const uint64_t index = split(rest, axes[axis].extent);
      source += index * axes[axis].from_stride;
      target += index * axes[axis].to_stride;
    }
    if (unit_bytes == 16) {
      Bytes16(target).value = Bytes16(source).value;
    } else if (unit_bytes == 4) {
      Bytes4(target).value = Bytes4(source).value;
    } else {
      Byte(target).value = Byte(source).value;
    }
  }
}
