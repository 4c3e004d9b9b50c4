// Grows five blocks to 50,000 bytes each, by a realloc that wasm-opt inlines.
#include <stdlib.h>

static void *volatile sink;
static volatile size_t step = 1000, blocks = 5, steps = 50;

int main(void) {
  free(sink = malloc(step));
  for (size_t i = 0; i < blocks; i++) {
    void *block = 0;
    for (size_t n = 1; n <= steps; n++) sink = block = realloc(block, n * step);
  }
}
