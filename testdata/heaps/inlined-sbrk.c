// Takes 2,000,000 bytes from sbrk before it first calls malloc, and as many after.
#include <stdlib.h>
#include <unistd.h>

static void *volatile sink;
static volatile size_t size = 1000;
static void (*volatile release)(void *) = free;

int main(void) {
  for (int i = 0; i < 1000; i++) sink = sbrk(2000);
  release(malloc(size));
  sink = malloc(size);
  for (int i = 0; i < 1000; i++) sink = sbrk(2000);
}
