target_sources(plait_bench PRIVATE neural.cpp)
plait_embed(plait_bench neural neural.slang)
plait_embed(plait_bench torch_mlp peers/torch_mlp.py)
