// Threads that free one another's blocks, with no libc. The allocator hands back
// the block freed last, so an address goes to another thread at once.
//
// _start runs four workers. Worker t, counted from 1, keeps 100 blocks of 100*t
// bytes, and nothing else is live at the end.
#include <stddef.h>
#include <stdint.h>

#define NOINLINE __attribute__((noinline, disable_tail_calls))
#define ATOMIC __ATOMIC_SEQ_CST

__attribute__((import_module("wasi"), import_name("thread-spawn"))) int thread_spawn(void *);

enum { block_size = 512, max_workers = 8 };

static int lock;
static void **free_list;
static char *fresh, *fresh_end;

static void acquire(void) {
  if (__sync_bool_compare_and_swap(&lock, 0, 1)) return;
  while (__atomic_exchange_n(&lock, 2, ATOMIC)) __builtin_wasm_memory_atomic_wait32(&lock, 2, 1000000);
}

static void release(void) {
  if (__atomic_exchange_n(&lock, 0, ATOMIC) == 2) __builtin_wasm_memory_atomic_notify(&lock, 1);
}

NOINLINE void *malloc(size_t size) {
  if (size > block_size) return NULL;
  acquire();
  void **block = free_list;
  if (block) {
    free_list = *block;
  } else {
    if (fresh == fresh_end) fresh = (char *)(__builtin_wasm_memory_grow(0, 1) << 16), fresh_end = fresh + 65536;
    block = (void **)fresh, fresh += block_size;
  }
  release();
  return block;
}

NOINLINE void free(void *p) {
  if (!p) return;
  acquire();
  *(void **)p = free_list, free_list = p;
  release();
}

// It frees first, so the old address may be another thread's before it returns.
NOINLINE void *realloc(void *p, size_t size) {
  if (size > block_size) return NULL;
  free(p);
  return malloc(size);
}

static struct worker {
  int number, rounds;
} workers[max_workers];
static void *mailbox[16];
static void *volatile sink;
static int running;

NOINLINE static void keep(int size) { sink = malloc(size); }

NOINLINE static void swap(int i) { free(__atomic_exchange_n(&mailbox[i % 16], realloc(malloc(40), 300), ATOMIC)); }

NOINLINE static void work(struct worker *w) {
  for (int i = 0; i < w->rounds; i++) {
    swap(i);
    if (i % (w->rounds / 100) == 0) keep(100 * w->number);
  }
  __atomic_fetch_sub(&running, 1, ATOMIC);
  __builtin_wasm_memory_atomic_notify(&running, 1);
}

// No function here needs a stack in linear memory, so threads are given none.
__attribute__((export_name("wasi_thread_start"))) void thread_start(int id, struct worker *w) { work(w); }

// rounds is a multiple of 100.
__attribute__((export_name("run"))) void run(int count, int rounds) {
  running = count;
  for (int t = 0; t < count; t++) {
    workers[t] = (struct worker){t + 1, rounds};
    if (thread_spawn(&workers[t]) < 0) __builtin_trap();
  }
  for (int n; (n = __atomic_load_n(&running, ATOMIC));) __builtin_wasm_memory_atomic_wait32(&running, n, -1);
  for (int i = 0; i < 16; i++) free(mailbox[i]), mailbox[i] = NULL;
}

void _start(void) { run(4, 10000); }
