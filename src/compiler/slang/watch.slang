
// Checked mode on the targets with pointers. This file continues pointer_buffers.slang, and writes
// the report that compiler/checked.hpp describes.
#ifdef PLAIT_CHECKED

/// The offset that a tensor gives its buffer for indices that it has found to be out of bounds.
public static const PlaitIndex kPlaitOutside = int64_t(1) << 62;

void plait_fail(PlaitPtr<uint> report, uint site, int64_t index) {
  uint taken = 1;
  if (*report == 0) InterlockedExchange(*report, 1u, taken);
  if (taken != 0) return;
  report[1] = site;
  report[2] = uint(index);
  report[3] = uint(index >> 32);
}

/// Where the mistakes with one parameter go.
public struct PlaitWatch {
  PlaitPtr<uint> report;
  public uint parameter;  // Its index plus one, or zero if nobody watches.
  uint sink_words;
  bool by_axes;

  [ForceInline] public __init() {
    report = PlaitPtr<uint>(uint64_t(0));
    parameter = 0;
    sink_words = 0;
    by_axes = false;
  }
  [ForceInline] public __init(RWStructuredBuffer<uint> to, uint number, uint words, bool tensor) {
    report = to.plait_data;
    parameter = number;
    sink_words = words;
    by_axes = tensor;
  }

  [ForceInline] bool expect(bool holds, uint detail, int64_t index) {
    if (!holds) plait_fail(report, parameter | detail << 8, index);
    return holds;
  }
  [ForceInline] public bool admits_element(int64_t index, uint64_t count) {
    let counts = bool(uint(parameter != 0) & uint(!by_axes));
    let inside = select(counts, uint64_t(index) < count, index != kPlaitOutside);
    expect(bool(uint(inside) | uint(!counts)), 0, index);
    return inside;
  }
  [ForceInline] public bool admits_bytes(uint place, uint bytes, uint64_t count) {
    return expect(uint64_t(place) + bytes <= count, bytes, int64_t(place));
  }
  [ForceInline]
  public bool admits_along<I : __BuiltinIntegerType>(int axis, I index, PlaitIndex extent) {
    let wide = __intCast<int64_t>(index);
    return expect(uint64_t(wide) < uint64_t(extent), uint(axis), wide);
  }

  [ForceInline] public PlaitPtr<T> sink<T>(bool writable) {
    let words = report + (writable ? 16 + sink_words : 16);
#if defined(PLAIT_CUDA) || defined(PLAIT_HOST)
    return PlaitPtr<T>(words);
#else
    return PlaitPtr<T>(uint64_t(words));
#endif
  }
}

#define PLAIT_WATCHED(Buffer) (Buffer buffer, PlaitWatch watch) {                                  \
    var watched = buffer;                                                                          \
    watched.plait_watch = watch;                                                                   \
    return watched;                                                                                \
  }
[ForceInline] public StructuredBuffer<T> plait_watched<T> PLAIT_WATCHED(StructuredBuffer<T>)
[ForceInline] public RWStructuredBuffer<T> plait_watched<T> PLAIT_WATCHED(RWStructuredBuffer<T>)
#ifdef PLAIT_BYTE_BUFFERS
[ForceInline] public ByteAddressBuffer plait_watched PLAIT_WATCHED(ByteAddressBuffer)
[ForceInline] public RWByteAddressBuffer plait_watched PLAIT_WATCHED(RWByteAddressBuffer)
#endif

#endif
