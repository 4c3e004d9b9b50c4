// Leaves 336,780 bytes live in 146 blocks, by every way that libc allocates.
// known.cpp, known.rs and known.zig leave the same blocks.
#include <stdint.h>
#include <stdlib.h>

// Volatile, so that no compiler removes an allocation or folds a size.
static void *volatile held[1000];
static volatile size_t zero;

static void release(int n) {
  for (int i = 0; i < n; i++) free(held[i]);
}

__attribute__((noinline)) static void plain(void) {
  for (int i = 0; i < 1000; i++) held[i] = malloc(zero + 3000);
  release(1000);
  for (int i = 0; i < 100; i++) held[i] = malloc(zero + 1001);
  held[0] = malloc(zero + SIZE_MAX - 16);
  if (held[0]) abort();
}

__attribute__((noinline)) static void zeroed(void) {
  for (int i = 0; i < 10; i++) held[i] = calloc(zero + 3, zero + 500);
  release(10);
  for (int i = 0; i < 10; i++) held[i] = calloc(zero + 7, zero + 1004);
}

__attribute__((noinline)) static void resized(void) {
  // Three blocks grow in turn, so some steps move and some do not.
  for (int i = 0; i < 3; i++) held[i] = malloc(zero + 2000);
  for (size_t n = 4000; n <= 20000; n += 2000)
    for (int i = 0; i < 3; i++) held[i] = realloc(held[i], zero + n);
  for (int i = 0; i < 3; i++) {
    held[i] = malloc(zero + 9000);
    held[i] = realloc(held[i], zero + 5000);
  }
  held[1] = realloc(held[0], zero + SIZE_MAX - 16);
  if (held[1]) abort();
}

__attribute__((noinline)) static void aligned(void) {
  for (int i = 0; i < 20; i++) held[i] = aligned_alloc(zero + 256, zero + 2560);
  for (int i = 0; i < 1010; i++) {
    void *p;
    if (posix_memalign(&p, zero + 4096, zero + (i < 10 ? 4020 : 4096))) abort();
    held[i < 10 ? i : i - 10] = p;
  }
  release(1000);
}

int main(void) {
  plain();
  zeroed();
  resized();
  aligned();
  return 0;
}
