# The shared library exports namespace plait and the C functions, as far as the headers mark them.
# Hidden visibility is not enough, since the standard library marks its own templates.

# Patterns of mangled names: a demangled std:: template can begin with its plait:: return type.
set(cxx_exports
  _ZN5plait* _ZNK5plait* _ZNR5plait* _ZNO5plait* _ZNKR5plait*  # Functions and variables.
  _ZZN5plait* _ZZNK5plait* _ZGVZN5plait* _ZGVZNK5plait*        # Inline functions' statics.
  _ZTIN5plait* _ZTSN5plait* _ZTVN5plait*)                      # Type information and vtables.

set(exports "${PROJECT_BINARY_DIR}/exports.txt")
if(WIN32)
  # The C++ headers mark their own, and a list has the C functions.
  set(exports "${PROJECT_BINARY_DIR}/plait.def")
  set(header "${PROJECT_SOURCE_DIR}/include/plait/plait.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" declarations)
  string(REGEX MATCHALL "\n[a-z][a-z0-9_ *]* plait_[a-z0-9_]+\\(" functions "${declarations}")
  list(TRANSFORM functions REPLACE ".* (plait_[a-z0-9_]+)\\(" "\\1")
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT "${exports}" @ONLY CONTENT "EXPORTS\n@functions@\n")
  target_sources(plait PRIVATE "${exports}")
  target_compile_definitions(plait_objects PRIVATE PLAIT_BUILDING_LIBRARY)
  set_target_properties(plait PROPERTIES PREFIX "" PDB_NAME plait_library)
elseif(APPLE)
  list(JOIN cxx_exports "\n_" patterns)
  file(CONFIGURE OUTPUT "${exports}" @ONLY CONTENT "_plait_*\n_@patterns@\n")
  if(CMAKE_HOST_APPLE) # Zig's linker takes no such list.
    target_link_options(plait PRIVATE "LINKER:-exported_symbols_list,${exports}")
  endif()
else()
  # The C++ classes' layout may change with each minor release. So the loader refuses a program that
  # was compiled against another one, unless it uses the C functions alone.
  list(JOIN cxx_exports "; " patterns)
  file(CONFIGURE OUTPUT "${exports}" @ONLY CONTENT [[
PLAIT_C { global: plait_*; };
PLAIT_@PROJECT_VERSION_MAJOR@.@PROJECT_VERSION_MINOR@ { global: @patterns@; local: *; };
]])
  target_link_options(plait PRIVATE "LINKER:--version-script=${exports}"
    LINKER:-Bsymbolic-functions) # No PLT for its own calls.
endif()
set_property(TARGET plait APPEND PROPERTY LINK_DEPENDS "${exports}")
