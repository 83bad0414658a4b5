target_sources(plait_bench PRIVATE soak.cpp ../tests/soak/soak.cpp)
plait_embed(plait_bench soak_kernels ../tests/conformance/common.slang)
