// The same kernel, compiled to report wrong indices, as is the default.
#include "spread.slang"
