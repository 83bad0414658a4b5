# A page has no folder to find the operations' kernels in, so its library holds their bundles.
# "embedded/ops_bundles.hpp" lists them for KernelFile of call.hpp. In other builds it lists none.

# plait_embed_ops_bundle(FILE_STEM NUMBER PATH_WITHOUT_SUFFIX)
function(plait_embed_ops_bundle name number base)
  add_custom_command(OUTPUT "${base}.plait"
    COMMAND ${CMAKE_COMMAND} -E env "PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache"
      $<TARGET_FILE:plait::cli> compile "${base}.slang" -o "${base}.plait" --depfile "${base}.d"
      --bounds unchecked --target wgsl
    DEPENDS "${base}.slang" plait::cli plait_helpers
    DEPFILE "${base}.d"
    COMMENT "Compiling the kernels of ${name} for ${number}" VERBATIM)
  add_custom_target(plait_ops_bundle_${name}_${number} DEPENDS "${base}.plait")
  add_dependencies(plait_ops_bundles plait_ops_bundle_${name}_${number})
  plait_embed(plait_ops_bundles ops_${name}_${number} "${base}.plait")
  set_property(GLOBAL APPEND PROPERTY PLAIT_OPS_FILES ${name})
  set_property(GLOBAL APPEND PROPERTY PLAIT_OPS_NUMBERS_${name} ${number})
endfunction()

function(plait_write_ops_bundle_table)
  get_property(files GLOBAL PROPERTY PLAIT_OPS_FILES)
  list(REMOVE_DUPLICATES files)
  foreach(file IN LISTS files)
    get_property(numbers GLOBAL PROPERTY PLAIT_OPS_NUMBERS_${file})
    string(APPEND lookups "  if (file == \"${file}\") return [](DType number) {\n")
    foreach(number IN LISTS numbers)
      string(REPLACE BITS opaque dtype ${number})
      string(APPEND includes "#include \"embedded/ops_${file}_${number}.hpp\"\n")
      string(APPEND lookups "    if (number == DType::${dtype}) return ops_${file}_${number}();\n")
    endforeach()
    string(APPEND lookups "    return std::string_view();\n  };\n")
  endforeach()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/plait_objects.embedded")
  file(CONFIGURE OUTPUT "${folder}/embedded/ops_bundles.hpp" @ONLY CONTENT [=[
#pragma once
#include <string_view>
#include <plait/dtype.hpp>
@includes@namespace plait::embedded {
using OpsBundle = std::string_view (*)(DType number);
constexpr OpsBundle find_ops_bundle([[maybe_unused]] std::string_view file) {
@lookups@  return nullptr;
}
}
]=])
  target_include_directories(plait_objects SYSTEM PUBLIC "${folder}")
  if(TARGET plait_ops_bundles)
    target_include_directories(plait_objects SYSTEM PRIVATE
      $<TARGET_PROPERTY:plait_ops_bundles,INTERFACE_INCLUDE_DIRECTORIES>)
  endif()
endfunction()
