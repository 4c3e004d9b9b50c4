#include <stdlib.h>

// Inlined from a header, so that a frame's file differs from its caller's.
static inline __attribute__((always_inline)) void *make_box(size_t size) { // decl:make_box
  return malloc(size); // call:make_box
}
