// Churns a heap at random, and keeps its own count of it. Under Emscripten it also
// passes on what mallinfo says.
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT(name) __attribute__((export_name(#name))) name

enum { slots = 600 };
static void *volatile held[slots];
static size_t sizes[slots];
static uint32_t state = 1;

static uint32_t draw(uint32_t below) {
  state = state * 1664525 + 1013904223;
  return (state >> 8) % below;
}

void EXPORT(churn)(int steps) {
  while (steps--) {
    int i = draw(slots);
    size_t size = 1 + draw(draw(8) ? 200 : 30000);
    int how = draw(6);
    if (how == 0 && held[i]) {
      held[i] = realloc(held[i], sizes[i] = size);
      continue;
    }
    free(held[i]);
    held[i] = how == 1 ? 0 : how == 2 ? aligned_alloc(16 << draw(6), size = (size + 511) & -512) : malloc(size);
    sizes[i] = held[i] ? size : 0;
  }
}

// Takes a page past the allocator, whose next growth then starts a new segment.
void EXPORT(split)(void) {
  sbrk(65536);
  void *volatile large = malloc(3 << 20);
  free(large);
}

void *EXPORT(block)(int i) { return held[i]; }
size_t EXPORT(size)(int i) { return sizes[i]; }
size_t EXPORT(usable)(int i) { return malloc_usable_size(held[i]); }

#ifdef __EMSCRIPTEN__
size_t EXPORT(in_use)(void) { return mallinfo().uordblks; }
size_t EXPORT(not_in_use)(void) { return mallinfo().fordblks; }
#endif
