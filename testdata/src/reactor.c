// A plugin: the host calls its exports. The loops are the benchmarks' workloads.
#include <stdint.h>
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name), noinline, disable_tail_calls))

static void *volatile sink;
static void **kept;

// Keeps count blocks of that size, which is 4 or more.
EXPORT(keep) int keep(int count, int size) {
  for (int i = 0; i < count; i++) {
    void **block = malloc(size);
    *block = kept;
    kept = block;
  }
  return count * size;
}

// Frees all that keep kept.
EXPORT(drop) void drop(void) {
  while (kept) {
    void **next = *kept;
    free(kept);
    kept = next;
  }
}

EXPORT(keep_and_trap) void keep_and_trap(int size) {
  sink = calloc(1, size);
  __builtin_trap();
}

// Traps inside realloc, on an address beyond the memory.
EXPORT(trap_in_realloc) void trap_in_realloc(void) { sink = realloc((void *)0xfff00000, 100); }

__attribute__((import_module("env"), import_name("absent"))) void absent(void);
EXPORT(call_absent) void call_absent(void) {
  keep(1, 1000);
#ifdef ABSENT
  absent();
#endif
}

// Nothing but malloc and free: a ring of 64 blocks of 16 to 271 bytes.
EXPORT(loop) void loop(int count) {
  static void *ring[64];
  for (unsigned i = 0; i < count; i++) {
    free(ring[i % 64]);
    sink = ring[i % 64] = malloc(16 + i * 37 % 256);
  }
}

// Replaces blocks at random in a heap of live blocks, which the first call makes.
EXPORT(turn_over) void turn_over(int live, int count) {
  static void **blocks;
  static uint32_t x = 1;
  if (!blocks) {
    blocks = malloc(live * sizeof *blocks);
    for (unsigned i = 0; i < live; i++) blocks[i] = malloc(16 + i * 37 % 256);
  }
  for (unsigned i = 0; i < count; i++) {
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    free(blocks[x % live]);
    blocks[x % live] = malloc(16 + i * 37 % 256);
  }
}

EXPORT(deep_loop) void deep_loop(int depth, int count) {
  depth > 0 ? deep_loop(depth - 1, count) : loop(count);
  sink = 0;
}
