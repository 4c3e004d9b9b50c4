// fill is run when the module is built, and keeps 200 blocks of 1,000 bytes. go adds
// one of 5,000. With -DBUMP the allocator is one that cannot be walked.
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name))) name

#ifdef BUMP
extern char __heap_base;
static char *next = &__heap_base;

__attribute__((noinline)) void *malloc(size_t size) {
  char *block = next;
  next += (size + 15) & -16;
  return block;
}

__attribute__((noinline)) void free(void *block) { *(volatile char *)block = 0; }
#endif

static char *volatile rows[201];

void EXPORT(fill)(void) {
  for (int i = 0; i < 200; i++) *(rows[i] = malloc(1000)) = 1;
}

void EXPORT(go)(void) {
  free(rows[200] = malloc(64));
  rows[200] = malloc(5000);
}
