// Replaces operator new and delete with ones that put a header before each block, and
// new[] with one that puts a guard after it. Leaves 300 blocks live.
#include <stdlib.h>

#define APART __attribute__((noinline))

APART void *new_object(size_t size) __asm__("_Znwm");
APART void delete_object(void *block) __asm__("_ZdlPv");
APART void *new_array(size_t size) __asm__("_Znam");

void *new_object(size_t size) { return (char *)malloc(size + 64) + 64; }
void delete_object(void *block) { free((char *)block - 64); }
void *new_array(size_t size) { return malloc(size + 256); }

static void *volatile sink;
static volatile size_t size = 100;

int main(void) {
  for (int i = 0; i < 150; i++) {
    delete_object(sink = new_object(size));
    sink = new_object(size);
    sink = new_array(size);
  }
}
