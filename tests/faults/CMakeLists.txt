# The injector wraps a real back end, which only the internals reach.
plait_add_conformance_test(conformance_faults_test INTERNAL
  SOURCES compiler_test.cpp injection_test.cpp injector.cpp input_test.cpp)
plait_embed(conformance_faults_test scenario scenario.slang)
