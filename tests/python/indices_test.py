"""Indices into arrays and vectors, and those that are checked once for many accesses."""

from typing import Any

import numpy as np
import plait
import pytest

ARRAYS = """
import plait;
struct Particle { float near[3]; float4 color; }
struct Settings { uint count; float weights[5]; }
groupshared float tile[4][8];
groupshared uint tallies[4];
static const float kTable[4] = {1, 2, 3, 5};

// It is too large to be inlined, and so is its caller.
float blend(int i, float x) {
  float steps[3] = {x, x + 1, x + 2};
  [ForceUnroll] for (int turn = 0; turn < 16; ++turn) x = min(x * x + turn, 0.0);
  return steps[i] + x;
}
float blend_twice(int i, float x) {
  [ForceUnroll] for (int turn = 0; turn < 16; ++turn) x = max(x * x - turn, 1.0);
  return blend(0, x) + blend(i, x) - 1;
}

[shader("compute")] [numthreads(1, 1, 1)]
void reach(RWStructuredBuffer<Particle> particles, RWStructuredBuffer<float> y,
           uniform Settings settings, uniform uint how, uniform int i) {
  float grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
  float long_row[200];
  float4 lanes = float4(1, 2, 3, 4) * settings.count;
  for (uint k = 0; k < 32; ++k) tile[k / 8][k % 8] = k + 1;
  for (uint k = 0; k < 200; ++k) long_row[k] = k + 1;
  for (uint k = 0; k < 4; ++k) tallies[k] = k + 1;
  switch (how) {
    case 0: y[0] = particles[0].near[i]; break;
    case 1: particles[0].near[i] = 9; y[0] = particles[0].color.x; break;
    case 2: particles[0].color[i] = 9; y[0] = particles[1].near[0]; break;
    case 3: y[0] = tile[1][i]; break;
    case 4: tile[1][i] = 99; y[0] = tile[2][0]; break;
    case 5: y[0] = tile[i][0]; break;
    case 6: grid[0][i] = 9; y[0] = grid[settings.count][0]; break;
    case 7: y[0] = lanes[i]; break;
    case 8: y[0] = kTable[i]; break;
    case 9: y[0] = settings.weights[i]; break;
    case 10: y[0] = long_row[i]; break;
    case 11: { uint before; InterlockedAdd(tallies[i], 1, before); y[0] = before; break; }
    case 12: y[0] = blend_twice(i, settings.count); break;
  }
}
"""

# What the error names, its size, the result at the last index, and the result past it.
CASES = [
    ("an array in parameter 'particles'", 3, 3, 0),
    ("an array in parameter 'particles'", 3, 4, 4),
    ("an array in parameter 'particles'", 4, 8, 8),
    ("array 'tile[]'", 8, 16, 0),
    ("array 'tile[]'", 8, 17, 17),
    ("array 'tile'", 4, 25, 0),
    ("array 'grid[]'", 3, 4, 4),
    ("vector", 4, 4, 0),
    ("array", 4, 5, 0),
    ("array 'settings.weights'", 5, 14, 0),
    ("array 'long_row'", 200, 200, 0),
    ("array 'tallies'", 4, 4, 0),
    ("an array", 3, 3, 0),
]
IN_BUFFERS = 3  # The first cases. A missing check of another could harm a real GPU.

LOOPS = """
[shader("compute")] [numthreads(16, 1, 1)]
void fill_rows(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> y, uniform uint n,
               uniform uint stop) {
  for (uint k = 0; k < n; ++k) {
    if (k * k == stop) break;
    y[id * n + k] = k + 1;
  }
}

groupshared uint cells[16];

[shader("compute")] [numthreads(16, 1, 1)]
void mirror(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex, StructuredBuffer<uint> x,
            RWStructuredBuffer<uint> y, uniform uint n) {
  uint sum = 0;
  for (uint first = 0; first < n; first += 16) {
    cells[lane] = x[first + lane];
    GroupMemoryBarrierWithGroupSync();
    sum += cells[15 - lane];
    GroupMemoryBarrierWithGroupSync();
  }
  y[id] = sum;
}
"""


def run(device: plait.Device, kernel: plait.Kernel, threads: int, *arguments: Any) -> None:
    commands = device.commands()
    commands.dispatch(kernel, plait.threads(threads), *arguments)
    commands.submit().wait()


@pytest.mark.parametrize("bounds", ["report", "ignore"])
def test_each_level_of_an_array_is_checked(device: plait.Device, bounds: str) -> None:
    is_real_gpu = device.info.backend != "cpu" and not device.info.software
    kernel = device.compile(ARRAYS, bounds=bounds).kernel("reach")
    settings = np.uint32(1).tobytes() + np.arange(10, 15, dtype="f4").tobytes()

    def reach(how: int, index: int) -> float:
        particles = device.buffer_from(np.arange(1, 29, dtype="f4").view("V28"))
        y = device.buffer("f32", 1)
        run(
            device,
            kernel,
            1,
            particles[1:3] if index < 0 else particles[:2],
            y,
            settings,
            how,
            index,
        )
        return float(y.numpy()[0])

    for how, (name, size, inside, outside) in enumerate(CASES):
        assert reach(how, size - 1) == inside, how
        if is_real_gpu and how >= IN_BUFFERS:
            continue
        if bounds == "ignore":
            assert reach(how, size) == outside, how
            continue
        for index in (size, -1):
            with pytest.raises(plait.Error) as caught:
                reach(how, index)
            assert f"index {index} is out of bounds for " in str(caught.value)
            assert name in str(caught.value)
            assert f"whose size is {size} elements" in str(caught.value)


def test_an_access_that_a_loop_does_not_reach_is_no_mistake(device: plait.Device) -> None:
    kernel = device.compile(LOOPS).kernel("fill_rows")
    whole = device.buffer("u32", 40 * 10)
    run(device, kernel, 40, whole[: 39 * 10 + 3], 10, 9)
    assert whole.numpy().tolist() == [1, 2, 3, 0, 0, 0, 0, 0, 0, 0] * 40
    with pytest.raises(plait.Error, match="index 393 is out of bounds for parameter 'y'"):
        run(device, kernel, 40, whole[: 39 * 10 + 3], 10, 16)


def test_all_that_is_inside_is_written_around_a_mistake(device: plait.Device) -> None:
    kernel = device.compile(LOOPS, bounds="ignore").kernel("fill_rows")
    whole = device.buffer("u32", 400)
    run(device, kernel, 40, whole[:275], 10, 1000)
    assert whole.numpy().tolist() == (list(range(1, 11)) * 40)[:275] + [0] * 125


def test_lanes_meet_at_barriers_when_only_some_are_outside(device: plait.Device) -> None:
    kernel = device.compile(LOOPS, bounds="ignore").kernel("mirror")
    x, y = device.buffer_from(np.ones(128, "u4")), device.buffer("u32", 32)
    run(device, kernel, 32, x[:128], y, 128)
    assert y.numpy().tolist() == [8] * 32
    run(device, kernel, 32, x[:117], y, 128)
    assert y.numpy().tolist() == ([7] * 11 + [8] * 5) * 2
