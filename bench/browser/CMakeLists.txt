# bench/browser/run opens it.
plait_add_page(chains HTML index.html SOURCES chains.cpp)
plait_add_kernels(chains spread.slang)
