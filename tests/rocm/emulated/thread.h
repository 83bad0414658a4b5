// An AMD GPU on the CPU, for waves of 64 and the code of compiler/rocm/prelude/amd.cuh, which no
// NVIDIA GPU can run. hiprtc.cpp compiles a kernel's source with g++, after this file and
// built_ins.cuh, and runtime.cpp runs it.
#pragma once

/// The thread that is running. There is one at a time in the process.
struct EmulatedThread {
  struct Index {
    unsigned x, y, z;
  };
  struct Exchanged {
    unsigned long long votes;  ///< A bit for each lane whose value is not zero.
    unsigned value;            ///< That of the lane that was asked for.
  };

  Index group, thread, groups, group_size;
  unsigned lane;
  const void* arguments;
  /// Returns once all of `lanes` have called it. It gives nonsense for any other lane.
  Exchanged (*exchange)(unsigned long long lanes, unsigned value, unsigned from);
  void (*barrier)();
  unsigned long long (*clock)();
};

/// What a module has for each kernel, under its symbol with "emulated_" before it.
struct EmulatedKernel {
  void (*run)(void** parameters);
  const unsigned* sizes;  ///< Of the parameters, and then a zero.
  bool cooperates;        ///< It may call exchange or barrier.
  EmulatedThread** current;
};
