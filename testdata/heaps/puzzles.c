// Heaps that a live profile does not explain. Each export is a program of its own.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT(name) __attribute__((export_name(#name))) name
#define APART __attribute__((noinline))

static void *volatile sink;
static void *volatile buffers[1000];

APART static void *decode(size_t size) { return sink = malloc(size); }
APART static void intern(void) { sink = malloc(24); }
APART static void load_config(void) { sink = malloc(2 << 20); }

// Frees a thousand buffers of 32 KiB, and then needs 20 MiB. If pin is set, a small
// block that lives on lies after each buffer, so their space is of no use.
void EXPORT(fragment)(int pin) {
  load_config();
  for (int i = 0; i < 1000; i++) {
    buffers[i] = decode(32 << 10);
    if (pin) intern();
  }
  for (int i = 0; i < 1000; i++) free(buffers[i]);
  free(decode(20 << 20));
}

APART void *take_region(size_t size) { return sink = sbrk(size); }
APART static void take_pages(void) { sink = (void *)__builtin_wasm_memory_grow(0, 3); }

// Keeps 1,000 bytes from malloc, and takes so many regions from sbrk.
void EXPORT(regions)(int count, int size) {
  sink = malloc(1000);
  while (count--) take_region(size);
}

void EXPORT(pages)(void) {
  sink = malloc(1000);
  take_pages();
}

__asm__(".globaltype __stack_pointer, i32");

// Takes stack and does not give it back, as glue does that forgets to restore it.
APART static void take_stack(void) {
  __asm__ volatile("global.get __stack_pointer\n i32.const 16\n i32.sub\n global.set __stack_pointer");
}

void EXPORT(steps)(int count) {
  free(decode(300));
  while (count--) take_stack();
}

// Writes past the end of a block.
void EXPORT(overrun)(void) {
  char *volatile block = decode(100);
  intern();
  memset(block, 0xff, 140);
}

// Allocates until a request fails, and then cleans up.
void EXPORT(exhaust)(void) {
  int count = 0;
  while (count < 1000 && (buffers[count] = decode(1 << 20))) count++;
  while (count--) free(buffers[count]);
}

// Frees nine blocks in ten, and keeps 100,000 bytes and three blocks of no size.
void EXPORT(tidy)(void) {
  for (int i = 0; i < 1000; i++) buffers[i] = decode(1000);
  for (int i = 0; i < 3; i++) decode(0);
  for (int i = 0; i < 1000; i++)
    if (i % 10) free(buffers[i]);
}
