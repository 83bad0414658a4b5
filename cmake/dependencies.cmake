# Finds the dependencies, in PLAIT_DEPS first and then on the system, as targets named
# plait_deps::NAME, which a parent project does not see.
#
# The library links none of their shared objects: drivers are loaded at run time, and conda-forge's
# C++ libraries may need a newer libstdc++ than the system has.

set(PLAIT_DEPS_TABLES build hwy nvtx slang)
if(PLAIT_BUILD_PYTHON)
  list(APPEND PLAIT_DEPS_TABLES dlpack nanobind)
endif()
set(tables_for_cuda cuda)
set(tables_for_vulkan volk)
set(tables_for_webgpu wgpu)
foreach(backend cuda vulkan webgpu)
  string(TOUPPER "PLAIT_WITH_${backend}" switch)
  option(${switch} "Build the ${backend} back end, if its headers are found" ON)
  if(PLAIT_SANITIZE OR (APPLE AND backend STREQUAL "cuda"))
    set(${switch} OFF)
  elseif(${switch})
    list(APPEND PLAIT_DEPS_TABLES ${tables_for_${backend}})
  endif()
endforeach()
_plait_fetch(${PLAIT_DEPS_TABLES})

if(WIN32) # These have the programs' libraries, and the others give only their headers.
  list(PREPEND PLAIT_DEPS_TABLES build-windows/Library build-windows cuda-windows mingw slang-windows
    wgpu-windows)
endif()
if(EXISTS "${PLAIT_DEPS}")
  file(REAL_PATH "${PLAIT_DEPS}" PLAIT_DEPS)
endif()
foreach(folder IN LISTS PLAIT_DEPS_TABLES)
  list(APPEND CMAKE_PREFIX_PATH "${PLAIT_DEPS}/${folder}")
endforeach()
set(cuda_toolkits ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)

find_package(Threads REQUIRED)

# _plait_find_headers(NAME HEADER...) makes plait_deps::NAME if every header is found.
function(_plait_find_headers name)
  foreach(header IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER "PLAIT_${header}_DIR" variable)
    find_path(${variable} ${header} PATHS ${cuda_toolkits} PATH_SUFFIXES include vma webgpu)
    mark_as_advanced(${variable})
    if(NOT ${variable})
      set(missing_${name} "<${header}>" PARENT_SCOPE)
      return()
    endif()
    list(APPEND folders "${${variable}}")
  endforeach()
  add_library(plait_deps::${name} INTERFACE IMPORTED)
  target_include_directories(plait_deps::${name} INTERFACE ${folders})
endfunction()

function(_plait_require_headers name)
  _plait_find_headers(${name} ${ARGN})
  if(missing_${name})
    message(FATAL_ERROR "${missing_${name}} was not found. Run `scripts/deps.py build`, or add "
      "its prefix to CMAKE_PREFIX_PATH.")
  endif()
endfunction()

# _plait_find_loadable(VARIABLE NAME DLL [find_library's options...])
# Finds a library to be loaded at run time, which on Windows is DLL.
function(_plait_find_loadable variable name dll)
  if(WIN32)
    find_file(${variable} ${dll} ${ARGN} PATH_SUFFIXES bin bin/x64)
  else()
    find_library(${variable} ${name} ${ARGN})
  endif()
endfunction()

# _plait_library_name(VARIABLE NAME VERSION)
function(_plait_library_name variable name version)
  if(APPLE)
    set(${variable} lib${name}.${version}.dylib PARENT_SCOPE)
  else()
    set(${variable} lib${name}.so.${version} PARENT_SCOPE)
  endif()
endfunction()

_plait_require_headers(fmt_headers fmt/base.h)
add_library(plait_fmt STATIC cmake/fmt.cpp)
add_library(plait_deps::fmt INTERFACE IMPORTED)
target_link_libraries(plait_deps::fmt INTERFACE plait_fmt)
set_target_properties(plait_fmt PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(plait_fmt PUBLIC plait_deps::fmt_headers)

_plait_require_headers(xxhash xxhash.h)
_plait_require_headers(json nlohmann/json.hpp)
_plait_require_headers(cli11 CLI/CLI.hpp)
_plait_require_headers(spirv spirv/unified1/spirv.hpp11 spirv-tools/libspirv.h)
_plait_find_loadable(PLAIT_SPIRV_TOOLS libSPIRV-Tools-shared${CMAKE_SHARED_LIBRARY_SUFFIX}
  SPIRV-Tools-shared.dll)
plait_add_support_files(${PLAIT_SPIRV_TOOLS})

_plait_require_headers(slang slang.h)
_plait_library_name(name slang-compiler 0.2026.14.1)
_plait_find_loadable(PLAIT_SLANG_LIBRARY "NAMES;${name};slang-compiler" slang-compiler.dll REQUIRED)
if(MSVC) # Other linkers take the DLL itself.
  find_library(PLAIT_SLANG_IMPORTS slang-compiler REQUIRED)
  target_link_libraries(plait_deps::slang INTERFACE "${PLAIT_SLANG_IMPORTS}")
else()
  target_link_libraries(plait_deps::slang INTERFACE "${PLAIT_SLANG_LIBRARY}")
endif()
cmake_path(GET PLAIT_SLANG_LIBRARY PARENT_PATH slang_folder)
file(GLOB slang_libraries "${slang_folder}/libslang-*${CMAKE_SHARED_LIBRARY_SUFFIX}*"
  "${slang_folder}/slang-*.dll")
plait_add_support_files(${slang_libraries})

# For examples and tests: `if(TARGET plait_deps::glfw)`.
if((PLAIT_BUILD_EXAMPLES OR PLAIT_BUILD_TESTS) AND NOT WIN32)
  find_package(glfw3 3.4 CONFIG QUIET HINTS "${PLAIT_DEPS}/glfw")
endif()
if(TARGET glfw)
  add_library(plait_deps::glfw INTERFACE IMPORTED)
  target_link_libraries(plait_deps::glfw INTERFACE glfw)
  target_compile_definitions(plait_deps::glfw INTERFACE GLFW_INCLUDE_NONE)
endif()

_plait_find_headers(hwy hwy/highway.h hwy/contrib/math/fast_math-inl.h) # Version 1.4 or later.
_plait_find_headers(nvtx nvtx3/nvToolsExt.h)
_plait_find_headers(dlpack dlpack/dlpack.h)
_plait_find_headers(cuda cuda.h nvrtc.h)
if(PLAIT_WITH_CUDA)
  # The built-in kernels are compiled with this NVRTC, so it decides how old a driver can run them.
  _plait_find_loadable(PLAIT_NVRTC libnvrtc.so.13 nvrtc64_130_0.dll
    PATHS ${cuda_toolkits} PATH_SUFFIXES lib64)
  if(NOT PLAIT_NVRTC)
    set(missing_cuda libnvrtc.so.13)
  endif()
endif()
_plait_find_headers(vulkan vulkan/vulkan.h volk.h vk_mem_alloc.h)
_plait_find_headers(webgpu webgpu.h wgpu.h)
foreach(backend cuda vulkan webgpu)
  string(TOUPPER "PLAIT_WITH_${backend}" switch)
  if(${switch} AND missing_${backend})
    message(WARNING "Leaving out the ${backend} back end: ${missing_${backend}} was not found")
    set(${switch} OFF)
  endif()
endforeach()

# The ROCm back end needs nothing to build. It shares the folders cuda_like/ with CUDA's.
option(PLAIT_WITH_ROCM "Build the rocm back end" ON)
if(PLAIT_SANITIZE OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(PLAIT_WITH_ROCM OFF)
endif()
set(PLAIT_WITH_CUDA_LIKE OFF)
if(PLAIT_WITH_CUDA OR PLAIT_WITH_ROCM)
  set(PLAIT_WITH_CUDA_LIKE ON)
endif()

option(PLAIT_WITH_D3D12 "Build the d3d12 back end. Except on Windows it is for tests, on vkd3d" ${WIN32})
if(PLAIT_WITH_D3D12 AND NOT WIN32)
  find_path(PLAIT_VKD3D_HEADERS vkd3d_d3d12.h HINTS "${PLAIT_DEPS}/vkd3d/include" PATH_SUFFIXES vkd3d
    REQUIRED)
endif()

if(PLAIT_WITH_CUDA)
  cmake_path(GET PLAIT_NVRTC PARENT_PATH nvrtc_folder)
  file(GLOB nvrtc_builtins "${nvrtc_folder}/libnvrtc-builtins.so.13.?"
    "${nvrtc_folder}/nvrtc-builtins64_13?.dll")
  set(nvrtc_files ${PLAIT_NVRTC} ${nvrtc_builtins})
  # Kernels with 16-bit floats include these, and without a toolkit an installation has no others.
  file(GLOB half_headers "${PLAIT_DEPS}/cuda/include/cuda_[bf][fp]16.h*")
  if(SKBUILD) # The Python package has NVIDIA's wheels as an extra.
    list(PREPEND nvrtc_files BUILD_ONLY)
  endif()
  plait_add_support_files(${nvrtc_files} ${half_headers})
endif()
if(PLAIT_WITH_VULKAN)
  target_compile_definitions(plait_deps::vulkan INTERFACE VK_NO_PROTOTYPES)
endif()
if(PLAIT_WITH_WEBGPU)
  _plait_find_loadable(PLAIT_WGPU libwgpu_native${CMAKE_SHARED_LIBRARY_SUFFIX} wgpu_native.dll)
  plait_add_support_files(${PLAIT_WGPU})
endif()
if((PLAIT_WITH_VULKAN OR PLAIT_WITH_WEBGPU) AND NOT WIN32) # There, drivers install the loader.
  _plait_library_name(name vulkan 1)
  find_library(PLAIT_VULKAN_LOADER ${name})
  plait_add_support_files(${PLAIT_VULKAN_LOADER})
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  foreach(name libstdc++-6.dll libgcc_s_seh-1.dll libwinpthread-1.dll)
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${name}
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE "${path}")
      plait_add_program_dlls("${path}")
    endif()
  endforeach()
endif()
