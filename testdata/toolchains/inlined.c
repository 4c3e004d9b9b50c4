// Calls realloc and aligned_alloc once each, so that wasm-opt inlines them.
#include <stdlib.h>

static void *volatile held;
static volatile size_t zero;

int main(void) {
  for (size_t i = zero; i < 1000; i++) {
    held = aligned_alloc(zero + 4096, zero + 4096);
    free(held);
  }
  held = malloc(zero + 9000);
  held = realloc(held, zero + 5000);
  return 0;
}
