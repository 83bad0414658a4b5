# Writes OUTPUT, a header with a digest of FILES. The cache is keyed by it, so no change to the
# compiler can meet a stale entry.
set(hashes "")
foreach(file IN LISTS FILES)
  file(SHA256 "${file}" hash)
  string(APPEND hashes "${hash}")
endforeach()
string(SHA256 digest "${hashes}")
file(WRITE "${OUTPUT}" "#pragma once
namespace plait::compiler {
inline constexpr const char* kCompilerDigest = \"${digest}\";
inline constexpr const char* kSlangLibrary = \"${SLANG}\";
}
")
