// Threads that free and resize one another's blocks. Thread t, counted from 1, keeps 100
// blocks of 1000*t bytes. All that swap allocates is freed, mostly by another thread.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, disable_tail_calls))

enum { threads = 3, rounds = 5000, boxes = 16 };

static void *mailbox[boxes];
static void *volatile sink;

NOINLINE void keep(int size) { sink = malloc(size); }

NOINLINE void swap(int i) {
  void *other = __atomic_exchange_n(&mailbox[i % boxes], i % 2 ? malloc(40 + i % 900) : calloc(3, 100), __ATOMIC_SEQ_CST);
  free(sink = realloc(other, 2000));
}

NOINLINE static void *work(void *number) {
  for (int i = 0; i < rounds; i++) {
    swap(i);
    if (i % (rounds / 100) == 0) keep(1000 * (long)number);
  }
  return NULL;
}

int main(void) {
  pthread_t running[threads];
  for (long t = 0; t < threads; t++) pthread_create(&running[t], NULL, work, (void *)(t + 1));
  for (int t = 0; t < threads; t++) pthread_join(running[t], NULL);
  for (int i = 0; i < boxes; i++) free(mailbox[i]);
  puts("joined");
  return 0;
}
