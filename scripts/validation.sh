# Sourced wherever tests run under Vulkan's validation layer.
export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
export VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true
export VK_KHRONOS_VALIDATION_REPORT_FLAGS=error,warn
# wgpu's shader compiler leaves layout decorations on local variables. Drivers ignore them, and
# wgpu hides this message too. A run without WebGPU can set the variable to nothing.
export VK_LAYER_MESSAGE_ID_FILTER="${VK_LAYER_MESSAGE_ID_FILTER-VUID-StandaloneSpirv-None-10684}"
