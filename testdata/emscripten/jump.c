// setjmp and longjmp, which Emscripten builds on the host's invoke_ functions.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noinline, disable_tail_calls))

static jmp_buf target;
static void *volatile kept;

FRAME void inner(void) {
  volatile char onStack[1000];
  onStack[0] = 1;
  kept = malloc(100000);
  longjmp(target, 6 + onStack[0]);
}

FRAME void protect(void) {
  int value = setjmp(target);
  if (value == 0) inner();
  puts(value == 7 ? "jumped" : "wrong value");
}

// Each level is one more call from the host into the guest.
FRAME void nest(int levels) {
  jmp_buf unused;
  if (setjmp(unused)) return;
  if (levels != 0) nest(levels - 1);
  else kept = malloc(2000);
}

FRAME void fail(int how) {
  if (how == 0) __builtin_trap();
  _Exit(how);
}

FRAME void guarded(int how) {
  if (!setjmp(target)) fail(how);
}

FRAME void outer(void) { protect(); }

int main(int argc, char **argv) {
  const char *scene = argc > 1 ? argv[1] : "";
  if (!strcmp(scene, "trap")) guarded(0);
  if (!strcmp(scene, "exit")) guarded(9);
  if (!strcmp(scene, "runaway")) nest(-1);
  outer();
  nest(40);
}
