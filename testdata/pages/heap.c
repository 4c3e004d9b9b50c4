// A heap that a page drives, one call at a time.
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name), noinline)) name

static void *volatile last;

void *EXPORT(keep_block)(size_t size) { return last = malloc(size); }

void *EXPORT(load_texture)(size_t size) { return last = calloc(1, size); }

void EXPORT(drop_block)(void *block) { free(block); }

// churn leaves nothing behind.
void EXPORT(churn)(int rounds) {
  for (int i = 0; i < rounds; i++) {
    last = malloc(100 + i % 900);
    free(last);
  }
}

// exhaust returns how many blocks there was room for.
int EXPORT(exhaust)(size_t size) {
  int blocks = 0;
  while ((last = malloc(size))) blocks++;
  return blocks;
}
