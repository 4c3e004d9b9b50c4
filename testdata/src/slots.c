// A benchmark: nothing but malloc and free, of 16 to 128 bytes, in 4,096 slots picked at
// random. It is a command, so that any profiler can run it. The argument is how many turns.
#include <stdint.h>
#include <stdlib.h>

static void *slots[4096];

int main(int argc, char **argv) {
  uint32_t x = 1;
  for (int turns = argc > 1 ? atoi(argv[1]) : 0; turns > 0; turns--) {
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    void **slot = &slots[x % 4096];
    free(*slot);
    *slot = malloc(16 + (x >> 12) % 113);
    if (!*slot) return 1;
    *(volatile char *)*slot = 1;
  }
  return 0;
}
