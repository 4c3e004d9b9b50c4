// Four threads fill a table each. Each then frees every other block of its neighbour's,
// while that one still allocates, so that a free often overtakes its allocation on the
// way to the profiler. What stays: 4 x 100 blocks of 1000 bytes.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, BLOCKS = 200, SIZE = 1000 };

static _Atomic(void *) tables[THREADS][BLOCKS];
static atomic_int finished;

static void *work(void *argument) {
  int own = (int)(long)argument, neighbour = (own + 1) % THREADS, taken = 0;
  for (int made = 0; made < BLOCKS || taken < BLOCKS;) {
    if (made < BLOCKS) tables[own][made++] = malloc(SIZE);
    if (taken < BLOCKS && tables[neighbour][taken]) {
      free(tables[neighbour][taken]);
      taken += 2;
    }
  }
  if (++finished == THREADS) puts("done");
  return NULL;
}

int main(void) {
  pthread_t thread;
  for (long i = 0; i < THREADS; i++) pthread_create(&thread, NULL, work, (void *)i);
}
