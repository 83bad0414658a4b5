target_sources(plait_bench PRIVATE ops.cpp)
plait_embed(plait_bench peer_torch_ops peers/torch_ops.py)
