// Two arenas that draw 64 KiB chunks from malloc, for --hook.
#include <stdlib.h>

enum { CHUNK = 65536 };
typedef struct chunk { struct chunk *next; } chunk;
typedef struct { chunk *chunks; size_t used; } arena;

static void *volatile held;

__attribute__((noinline)) void arena_grow(arena *a) {
  chunk *c = malloc(CHUNK);
  c->next = a->chunks;
  a->chunks = c;
  a->used = sizeof *c;
}

// arena_open takes the first chunk, so that one is not below arena_alloc.
__attribute__((noinline)) void arena_open(arena *a) {
  a->chunks = NULL;
  arena_grow(a);
}

__attribute__((noinline)) void *arena_alloc(arena *a, size_t size) {
  if (a->used + size > CHUNK) arena_grow(a);
  a->used += size;
  return (char *)a->chunks + a->used - size;
}

__attribute__((noinline)) void arena_reset(arena *a) {
  for (chunk *next; a->chunks; a->chunks = next) {
    next = a->chunks->next;
    free(a->chunks);
  }
}

int main(void) {
  arena kept, dropped;
  arena_open(&kept);
  arena_open(&dropped);
  for (int i = 0; i < 100; i++) {
    held = arena_alloc(&kept, 2000);
    held = arena_alloc(&dropped, 3000);
  }
  arena_reset(&dropped);
  held = malloc(5000);
  return 0;
}
