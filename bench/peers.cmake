target_sources(plait_bench PRIVATE peers.cpp)
plait_embed(plait_bench peer_serve peers/serve.py)
plait_embed(plait_bench peer_timing peers/timing.py)
