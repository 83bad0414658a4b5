plait_add_helper(plait-slang SOURCES
  arguments.cpp
  main.cpp
  session.cpp
  tasks.cpp
  ../../base/error.cpp
  ../../base/files.cpp
)
target_link_libraries(plait-slang PRIVATE deps::slang deps::fmt)
# Slang's COM interfaces have no virtual destructors.
target_compile_options(plait-slang PRIVATE -Wno-non-virtual-dtor)
if(PLAIT_SANITIZE STREQUAL address)
  # Slang's objects carry no type information to check.
  target_compile_options(plait-slang PRIVATE -fno-sanitize=vptr)
endif()
