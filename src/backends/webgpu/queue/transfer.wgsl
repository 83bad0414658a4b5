// Any copy or fill. Each thread writes one word of one run. Offsets are in bytes, and a negative
// stride wraps.
struct Axis {
  extent: u32,
  source_stride: u32,
  @size(8) target_stride: u32,
}

struct Transfer {
  source_start: u32,
  target_start: u32,
  run: u32,
  period: u32,  // Of a pattern, which every run repeats; otherwise zero.
  words_per_run: u32,
  threads: u32,
  threads_per_row: u32,
  rank: u32,
  axes: array<Axis, 8>,  // Innermost first.
}

@group(0) @binding(0) var<storage, read_write> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<atomic<u32>>;
@group(0) @binding(2) var<uniform> transfer: Transfer;

fn source_offset(run_start: u32, position: u32) -> u32 {
  if transfer.period == 0 { return run_start + position; }
  return run_start + position % transfer.period;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let thread = id.y * transfer.threads_per_row + id.x;
  if thread >= transfer.threads { return; }

  var source_start = transfer.source_start;
  var target_start = transfer.target_start;
  var rest = thread / transfer.words_per_run;
  for (var level = 0u; level < transfer.rank; level++) {
    let axis = transfer.axes[level];
    source_start += rest % axis.extent * axis.source_stride;
    target_start += rest % axis.extent * axis.target_stride;
    rest /= axis.extent;
  }

  let word = target_start / 4 + thread % transfer.words_per_run;
  let first = word * 4 - target_start;  // Within the run. It wraps if the word starts before that.
  if first < transfer.run && transfer.run - first >= 4 && transfer.period % 4 == 0 {
    let offset = source_offset(source_start, first);
    if offset % 4 == 0 {
      atomicStore(&destination[word], source[offset / 4]);
      return;
    }
  }

  var bits = 0u;
  var mask = 0u;
  for (var byte = 0u; byte < 4; byte++) {
    if first + byte < transfer.run {
      let offset = source_offset(source_start, first + byte);
      bits |= ((source[offset / 4] >> (offset % 4 * 8)) & 0xff) << (byte * 8);
      mask |= 0xffu << (byte * 8);
    }
  }
  if mask == 0xffffffff {
    atomicStore(&destination[word], bits);
  } else if mask != 0 {
    // Another thread may be writing the word's other bytes.
    atomicOr(&destination[word], bits);
    atomicAnd(&destination[word], bits | ~mask);
  }
}
