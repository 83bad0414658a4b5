plait_add_test(rocm_test INTERNAL SOURCES compiler_test.cpp device_test.cpp)

# For scripts/test-rocm.
add_executable(plait-compile-hip EXCLUDE_FROM_ALL compile_hip.cpp)
target_link_libraries(plait-compile-hip PRIVATE plait_internal)
set_target_properties(plait-compile-hip PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/tools")

# plait_add_stand_in(FOLDER NAME SOURCE...)
# Makes hip-FOLDER/lib/libNAME.so.6 in the build, so that ROCM_PATH can name hip-FOLDER. The target
# plait_hip_FOLDER builds both libraries.
function(plait_add_stand_in folder name)
  set(target plait_${name}_${folder})
  add_library(${target} SHARED EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.6
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/hip-${folder}/lib")
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic)
  if(NOT TARGET plait_hip_${folder})
    add_custom_target(plait_hip_${folder})
  endif()
  add_dependencies(plait_hip_${folder} ${target})
endfunction()

plait_add_stand_in(emulated amdhip64 emulated/group.cpp emulated/runtime.cpp)
target_link_libraries(plait_amdhip64_emulated PRIVATE plait_internal)
# The check of _longjmp takes a jump to another stack for a fault.
target_compile_options(plait_amdhip64_emulated PRIVATE -O2 -U_FORTIFY_SOURCE)
plait_add_stand_in(emulated hiprtc emulated/hiprtc.cpp)
plait_embed(plait_hiprtc_emulated emulated_thread emulated/thread.h)
plait_embed(plait_hiprtc_emulated emulated_built_ins emulated/built_ins.cuh)

# For scripts/stage, which installs these headers. They need NVRTC's.
if(PLAIT_WITH_CUDA)
  plait_add_stand_in(on_nvidia amdhip64 on_nvidia/exports.cpp on_nvidia/runtime.cpp)
  plait_add_stand_in(on_nvidia hiprtc on_nvidia/exports.cpp on_nvidia/hiprtc.cpp)
  # It defines the names that HIP's headers declare with other types.
  set_source_files_properties(on_nvidia/exports.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(plait_hiprtc_on_nvidia PRIVATE PLAIT_IS_HIPRTC)
  foreach(target plait_amdhip64_on_nvidia plait_hiprtc_on_nvidia)
    target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_NVIDIA__)
    target_include_directories(${target} SYSTEM PRIVATE
      "${PLAIT_DEPS}/hip-nvidia/include" "${PLAIT_DEPS}/cuda12/include" "${PLAIT_nvrtc_h_DIR}")
  endforeach()
  target_link_libraries(plait_hiprtc_on_nvidia PRIVATE "${PLAIT_NVRTC}")
  # The machine that builds need not have NVIDIA's driver, so an empty library of its name is linked.
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(plait_driver_name SHARED EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
  set_target_properties(plait_driver_name PROPERTIES NO_SONAME ON)
  target_link_options(plait_driver_name PRIVATE LINKER:-soname,libcuda.so.1)
  add_dependencies(plait_amdhip64_on_nvidia plait_driver_name)
  target_link_options(plait_amdhip64_on_nvidia PRIVATE LINKER:--no-as-needed LINKER:-z,undefs
    $<TARGET_FILE:plait_driver_name> "${PLAIT_DEPS}/cuda12/lib/libcudart.so.12"
    "LINKER:-rpath,${PLAIT_DEPS}/cuda12/lib")
  set_target_properties(plait_amdhip64_on_nvidia PROPERTIES BUILD_RPATH $ORIGIN)
endif()
