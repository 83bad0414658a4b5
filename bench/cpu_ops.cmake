target_sources(plait_bench PRIVATE cpu_ops.cpp)
plait_embed(plait_bench peer_cpu_ops peers/cpu_ops.py)
