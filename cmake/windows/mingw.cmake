# A toolchain file for x86-64 Windows, with the compiler and Wine of `scripts/deps.py windows`.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../..")
file(REAL_PATH "${root}.deps/mingw" mingw)
set(CMAKE_C_COMPILER "${mingw}/bin/x86_64-w64-mingw32-gcc")
set(CMAKE_CXX_COMPILER "${mingw}/bin/x86_64-w64-mingw32-g++")
set(CMAKE_RC_COMPILER "${mingw}/bin/x86_64-w64-mingw32-windres")
set(CMAKE_CROSSCOMPILING_EMULATOR "${root}scripts/with-wine")
