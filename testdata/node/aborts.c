// Runs out of memory in Emscripten's default way: malloc aborts, and never returns.
#include <stdlib.h>

static void *volatile sink;

__attribute__((noinline, disable_tail_calls)) void hoard(void) { sink = malloc(1000000); }

__attribute__((noinline, disable_tail_calls)) void last_straw(void) { sink = malloc(100000000); }

int main(void) {
  for (int i = 0; i < 10; i++) hoard();
  last_straw();
}
