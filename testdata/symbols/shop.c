// Leaves 3 MiB live, through calls that are inlined and calls that are not.
// Tests find the lines they expect by the "decl:" and "call:" comments.
#include <string.h>

#include "shop.h"

void *volatile kept;
const char *volatile title = "shop";

// The linker drops this function, and leaves a tombstone in the DWARF.
void never_called(int n) {
  for (int i = 0; i < n; i++) kept = make_box(i);
}

static inline __attribute__((always_inline)) void fill_shelf(size_t size) { // decl:fill_shelf
  kept = make_box(size); // call:fill_shelf
}

__attribute__((noinline)) void stock(size_t size) { // decl:stock
  fill_shelf(size); // call:stock
  kept = malloc(2 * size); // call:stock-again
}

__attribute__((noinline)) void label(void) { // decl:label
  kept = strdup(title); // call:label
}

int main(int argc, char **argv) { // decl:main
  stock((size_t)argc << 20); // call:main
  label(); // call:main-again
  return 0;
}
