# Installs Plait, moves the installation, and builds and runs a program against it.
# Usage: package_test.sh CMAKE BUILD_FOLDER COMPILER
set -eu
cmake=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix="$work/moved prefix"
source="$work/a consumer"

# Nothing may come from the build tree, or from a cache.
unset LD_LIBRARY_PATH
export PLAIT_CACHE_DIR=$work/cache

expect() {
  expected=$1
  shift
  actual=$("$@")
  [ "$actual" = "$expected" ] || { echo "$*: expected '$expected', got '$actual'"; exit 1; }
}

"$cmake" --install "$2" --prefix "$work/prefix" > /dev/null
mv "$work/prefix" "$prefix"
cp -r "$(dirname "$0")/consumer" "$source"
generator=
command -v make > /dev/null || generator=-GNinja
"$cmake" -S "$source" -B "$work/build" $generator -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$3"
"$cmake" --build "$work/build"

echo "The installed library finds its compiler"
expect "2 4 6" "$work/build/consumer" "$source/scale.slang"

echo "A change to an imported file rebuilds the embedded bundle"
sed -i s/2.0/3.0/ "$source/factor.slang"
"$cmake" --build "$work/build"

echo "The embedded bundle needs no compiler, source or cache"
rm -r "$prefix/libexec" "$source" "$work/cache"
expect "3 6 9" env -i PATH=/nonexistent "$work/build/consumer"
