# How every target is compiled and linked.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_FLAGS_DEV -O1) # The build type that compiles quickest and still runs well.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# The build tree has the layout of an installation, so the library finds its helpers in both.
# The expression keeps a generator with several configurations from adding a folder for each.
set(PLAIT_OUTPUT "$<1:${PROJECT_BINARY_DIR}>")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(PLAIT_LIBEXEC libexec/plait)
if(APPLE)
  set(PLAIT_ORIGIN @loader_path)
else()
  set(PLAIT_ORIGIN $ORIGIN)
endif()

# Options are aggregates with defaults, so leaving a field out is no mistake.
if(MSVC)
  # It need not know GNU's attributes and pragmas, which only tune the code. The next two are
  # about members of exported classes, which need the same compiler on both sides anyway. The
  # rest are about conversions, which GCC is not asked to warn of either.
  add_compile_options(/W2 /wd5030 /wd4068 /wd4251 /wd4275 /wd4146 /wd4244 /wd4267 /permissive- /utf-8 /bigobj
    $<$<CXX_COMPILER_ID:MSVC>:/Zc:preprocessor> /Zc:__cplusplus)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _USE_MATH_DEFINES)
else()
  add_compile_options(-Wall -Wextra -Wnon-virtual-dtor -Wno-missing-field-initializers)
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX=1 WIN32_LEAN_AND_MEAN= _WIN32_WINNT=0x0A00)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL AMD64)
    set(CMAKE_SYSTEM_PROCESSOR x86_64)
  endif()
endif()
if(MINGW)
  enable_language(RC)
  add_compile_options(-Wa,-mbig-obj)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # It keeps AVX registers on a stack that it has not aligned. And GCC 15 takes a function that
    # calls std::max on an initializer_list to read none of it, so callers do not fill the list.
    add_compile_options(-Wa,-muse-unaligned-vector-move -fno-ipa-modref)
  endif()
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these on plain assignments of a std::string, and on aggregates that hold one.
  add_compile_options(-Wno-restrict $<$<NOT:$<CONFIG:Dev>>:-Wno-maybe-uninitialized>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It is raised for any call that takes a temporary and returns a reference.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_BUILD_TYPE STREQUAL Dev)
  # At -O3, GCC 12 gives an inlined function's live temporary the stack slot of another. That
  # garbled the tables of WebGPU's stencil operations.
  add_compile_options(-fstack-reuse=none)
endif()
if(PLAIT_WERROR)
  add_compile_options($<IF:$<BOOL:${MSVC}>,/WX,-Werror>)
endif()

if(PLAIT_SANITIZE STREQUAL thread)
  set(sanitize -fsanitize=thread)
elseif(PLAIT_SANITIZE STREQUAL address)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(PLAIT_SANITIZE)
  message(FATAL_ERROR "PLAIT_SANITIZE is '${PLAIT_SANITIZE}'; it takes thread or address")
endif()
if(PLAIT_SANITIZE)
  # Optimising instrumented code takes far longer than it saves the tests.
  add_compile_options(${sanitize} -O0 -g1 -fno-omit-frame-pointer)
  add_link_options(${sanitize})
endif()

find_program(PLAIT_CCACHE ccache)
if(PLAIT_CCACHE AND NOT CMAKE_HOST_WIN32 AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    "${PLAIT_CCACHE}")
endif()

find_program(PLAIT_MOLD ld.mold NO_CMAKE_SYSTEM_PATH) # The compiler looks for it on the PATH.
if(PLAIT_MOLD AND CMAKE_BUILD_TYPE STREQUAL Dev AND NOT APPLE AND NOT WIN32)
  add_link_options(-fuse-ld=mold)
endif()
