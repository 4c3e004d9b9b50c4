// Built with legacy exceptions. It keeps 50 blocks of 1000 bytes, and frees what it throws through.
#include <cstdlib>

static void *volatile sink;

struct Scratch {
  void *block = sink = malloc(300);
  ~Scratch() { free(block); }
};

extern "C" __attribute__((noinline, disable_tail_calls)) void keep() { sink = malloc(1000); }

__attribute__((noinline)) static void fail(int i) {
  Scratch scratch;
  if (i % 2) throw i;
}

int main() {
  for (volatile int i = 0; i < 100; i = i + 1) {
    try {
      fail(i);
    } catch (int) {
      keep();
    }
  }
}
