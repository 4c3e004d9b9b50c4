// A side module, which takes its blocks from the allocator of the module that loads it.
#include <stdlib.h>

static void *volatile sink;

__attribute__((used, visibility("default"))) void keep_in_side(int count, int size) {
  for (int i = 0; i < count; i++) sink = malloc(size);
}
