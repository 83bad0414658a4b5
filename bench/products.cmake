target_sources(plait_bench PRIVATE products.cpp)
plait_embed(plait_bench peer_torch_products peers/torch_products.py)
