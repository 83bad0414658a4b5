# bench/browser/run opens it.
plait_add_page(chains HTML index.html SOURCES chains.cpp)
# The browser clamps every index on both sides, and the baseline has no other check.
plait_add_kernels(chains spread.slang BOUNDS unchecked)
plait_add_kernels(chains reporting.slang)
