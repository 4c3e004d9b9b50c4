// Scenes whose heaps are known from their source. Each argument names a scene.
// At the end it prints a hash of every address it was given, and its memory size.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SCENE __attribute__((noinline, disable_tail_calls)) static
#define KiB 1024
#define MiB (1024 * KiB)

static volatile uint32_t hash;
static volatile size_t too_much = 0xfff00000;

// Every address goes through here, so the compiler cannot remove a request.
static void *seen(void *p) {
  static void *volatile last;
  last = p;
  hash = hash * 31 + (uintptr_t)p;
  return last;
}

#define EXPECT(c) ((c) ? (void)0 : (void)(printf("line %d: not so\n", __LINE__), exit(99)))

static uint32_t next_random(void) {
  static uint32_t x = 1;
  x ^= x << 13, x ^= x >> 17, x ^= x << 5;
  return x;
}

SCENE void leak(void) {
  for (int i = 0; i < 1000; i++) seen(malloc(1000));
}

SCENE void churn(void) {
  for (int i = 0; i < 20000; i++) free(seen(malloc(1 + i % 3000)));
}

SCENE void one_big_block(void) { seen(malloc(64 * MiB)); }

SCENE void millions(void) {
  for (int i = 0; i < 2000000; i++) {
    free(seen(malloc(24)));
    if (i == 1000000) one_big_block();
  }
}

SCENE void zeroed(void) {
  for (int i = 0; i < 100; i++) seen(calloc(30, 7));
  free(seen(calloc(1000, 1000)));
}

SCENE void realloc_moves(void) {
  void *p = seen(malloc(1000));
  seen(malloc(50)); // in its way
  EXPECT(seen(realloc(p, 300000)) != p);
}

SCENE void realloc_in_place(void) {
  void *p = seen(malloc(900000));
  EXPECT(seen(realloc(p, 400000)) == p);
  EXPECT(seen(realloc(p, 500000)) == p);
}

SCENE void realloc_shrinks(void) { seen(realloc(seen(malloc(80000)), 700)); }

SCENE void *kept_by_failed_realloc(void) { return seen(malloc(4321)); }

SCENE void realloc_fails(void) {
  EXPECT(!seen(realloc(kept_by_failed_realloc(), too_much)));
  void *p = seen(malloc(999));
  EXPECT(!seen(realloc(p, too_much)));
  free(p);
}

SCENE void realloc_null(void) { seen(realloc(seen(NULL), 123)); }

SCENE void reallocs(void) {
  realloc_moves(), realloc_in_place(), realloc_shrinks(), realloc_fails(), realloc_null();
}

SCENE void aligned_kept(void) {
  for (int i = 0; i < 10; i++) {
    void *p;
    seen(aligned_alloc(4096, 8192));
    EXPECT(posix_memalign(&p, 256, 100) == 0 && seen(p));
    EXPECT(posix_memalign(&p, 16, 10) == 0 && seen(p));
  }
}

SCENE void aligned_freed(void) {
  for (int i = 0; i < 1000; i++) {
    void *p;
    EXPECT(posix_memalign(&p, 64 << i % 6, 4000) == 0);
    free(seen(aligned_alloc(4096, 4096)));
    free(seen(p));
  }
}

SCENE void aligned(void) { aligned_kept(), aligned_freed(); }

SCENE void malloc_fails(void) {
  EXPECT(!seen(malloc(too_much)));
  EXPECT(!seen(calloc(too_much, too_much)));
  seen(malloc(0));
  free(seen(NULL));
}

// Sizes on both sides of the default interval, with garbage between them.
#define SIZED(name, count, size)                  \
  SCENE void name(void) {                         \
    for (int i = 0; i < (count); i++) {           \
      seen(malloc(size));                         \
      if (i % 16 == 0) free(seen(malloc(9000)));  \
    }                                             \
  }
SIZED(tiny_blocks, 100000, 100)
SIZED(small_blocks, 1500, 10000)
SIZED(interval_blocks, 30, 512 * KiB)
SIZED(larger_blocks, 30, 576717)
SIZED(huge_blocks, 3, 4 * MiB)

SCENE void sizes(void) { tiny_blocks(), small_blocks(), interval_blocks(), larger_blocks(), huge_blocks(); }

SCENE void bottom(void) { seen(malloc(5000)); }

SCENE void descend(int levels) {
  levels > 1 ? descend(levels - 1) : bottom();
  hash++;
}

SCENE void deep100(void) { descend(100); }
SCENE void deep5000(void) { descend(5000); }

// 10 MiB in blocks of 4 KiB, replaced at random 100 times over, then freed.
SCENE void flat(void) {
  enum { count = 2560 };
  static void *blocks[count];
  for (int i = 0; i < 101 * count; i++) {
    int at = i < count ? i : next_random() % count;
    free(blocks[at]);
    blocks[at] = seen(malloc(4 * KiB));
  }
  for (int i = 0; i < count; i++) free(blocks[i]);
}

SCENE void spike(void) {
  static void *blocks[1000];
  for (int i = 0; i < 1000; i++) blocks[i] = seen(malloc(100000));
  for (int i = 0; i < 1000; i++) free(blocks[i]);
}

SCENE void lone_spike(void) { free(seen(malloc(100000000))); }

SCENE void grow_directly(void) { EXPECT(__builtin_wasm_memory_grow(0, 512) != -1); }

// Each round frees every other block and then asks for larger ones, which fit in
// no hole. It prints its own figures.
SCENE void fragment(void) {
  extern char __heap_base;
  static struct { void *p; size_t size; } blocks[16 * KiB];
  size_t live = 0, n = 0;
  for (size_t size = KiB; size <= 64 * KiB; size *= 2) {
    size_t first = n;
    for (; live + size <= 8 * MiB; live += size, n++) blocks[n].p = seen(malloc(blocks[n].size = size));
    for (size_t i = first; i + 1 < n && size < 64 * KiB; i += 2) free(blocks[i].p), live -= size;
  }
  printf("static %lu live %lu\n", (unsigned long)&__heap_base, (unsigned long)live);
}

SCENE void *hoarder(void) { return seen(malloc(MiB)); }
SCENE void *last_straw(void) { return seen(malloc(20 * MiB)); }

// With memory limited to 32 MiB this fails, and then tidies up.
SCENE void exhaust(void) {
  void *blocks[20];
  for (int i = 0; i < 20; i++) blocks[i] = hoarder();
  if (!last_straw()) puts("out of memory");
  for (int i = 0; i < 20; i++) free(blocks[i]);
}

static void ready(void) { puts("ready"), fflush(stdout); }

SCENE void exit7(void) { exit(7); }
SCENE void trap(void) { __builtin_trap(); }
SCENE void wait_for_input(void) { ready(), getchar(); }

SCENE void spin(void) {
  for (ready();;) hash++;
}

SCENE void million_blocks(void) {
  for (int i = 0; i < 1000000; i++) seen(malloc(16));
}

SCENE void drip(void) {
  for (ready();; usleep(2000)) seen(malloc(10000));
}

SCENE void surroundings(void) {
  uint64_t random;
  char line[64] = "(no file)\n";
  FILE *in = fopen("/in/a.txt", "r"), *out = fopen("/in/b.txt", "w");
  if (in) fgets(line, sizeof line, in);
  getentropy(&random, sizeof random);
  printf("file %swritable %d\nvariable %s\n", line, out != NULL, getenv("GREETING") ?: "(none)");
  printf("time %lld\nrandom %llx\n", (long long)time(NULL), (unsigned long long)random);
  if (fgets(line, sizeof line, stdin)) printf("input %s", line);
}

#define ROW(name) {#name, name}
static const struct { const char *name; void (*play)(void); } scenes[] = {
    ROW(leak), ROW(churn), ROW(millions), ROW(zeroed), ROW(reallocs), ROW(aligned), ROW(malloc_fails),
    ROW(sizes), ROW(deep100), ROW(deep5000), ROW(flat), ROW(spike), ROW(lone_spike), ROW(grow_directly),
    ROW(fragment), ROW(exhaust), ROW(exit7), ROW(trap), ROW(wait_for_input), ROW(spin), ROW(million_blocks),
    ROW(drip), ROW(surroundings), {0}};

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    int s = 0;
    while (scenes[s].name && strcmp(scenes[s].name, argv[i])) s++;
    scenes[s].name ? scenes[s].play() : (void)printf("argument %s\n", argv[i]);
  }
  printf("addresses %08x pages %lu\n", hash, (unsigned long)__builtin_wasm_memory_size(0));
  return 0;
}
