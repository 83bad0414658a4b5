// Tiles of 128 by 128, for outputs that fill a GPU with them.
#define BLOCKS 2
#include "tiles.slang"
