# The dependencies of which no Windows build is pinned. scripts/build-windows compiles them once.
cmake_minimum_required(VERSION 3.25)
project(plait_packages LANGUAGES C CXX)

file(REAL_PATH "${PROJECT_SOURCE_DIR}/../../../.deps" deps)
set(CMAKE_CXX_FLAGS_DEV "-O1 -fno-ipa-modref") # cmake/toolchain.cmake says why.
set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Its parser is generated from the grammar, so with the newer headers of the Linux build it reads
# all that Slang writes. Their new kinds of operand are of no instruction that Plait takes.
set(SPIRV-Headers_SOURCE_DIR "${deps}/build")
set(SPIRV_SKIP_EXECUTABLES ON CACHE BOOL "")
set(SPIRV_WERROR OFF CACHE BOOL "")
set(SKIP_SPIRV_TOOLS_INSTALL ON CACHE BOOL "")
add_subdirectory("${deps}/spirv-tools-source/source" spirv-tools EXCLUDE_FROM_ALL)
target_compile_definitions(SPIRV-Tools-shared PRIVATE
  SPV_OPERAND_TYPE_OPTIONAL_TENSOR_OPERANDS=SPV_OPERAND_TYPE_OPTIONAL_LITERAL_INTEGER
  SPV_OPERAND_TYPE_TENSOR_OPERANDS=SPV_OPERAND_TYPE_NONE
  SPV_OPERAND_TYPE_VARIABLE_CAPABILITY=SPV_OPERAND_TYPE_VARIABLE_LITERAL_INTEGER)
target_compile_options(SPIRV-Tools-shared PRIVATE -w)
target_precompile_headers(SPIRV-Tools-shared PRIVATE [["source/val/validation_state.h"]] <sstream>)
target_link_options(SPIRV-Tools-shared PRIVATE -static -s)
set_target_properties(SPIRV-Tools-shared PROPERTIES PREFIX "")

add_subdirectory("${deps}/googletest/googletest" googletest)

add_custom_target(packages ALL DEPENDS SPIRV-Tools-shared)
install(FILES $<TARGET_FILE:SPIRV-Tools-shared> DESTINATION bin)
install(FILES "${deps}/spirv-tools-source/source/include/spirv-tools/libspirv.h"
  DESTINATION include/spirv-tools)
