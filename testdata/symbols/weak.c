// Compiled twice. The linker keeps the first copy of each weak function, and
// points the DWARF of the second copy at it too.
void take(int size);

#ifdef KEPT
__attribute__((weak)) void same_size(void) {
  take(1); // call:same_size
}

__attribute__((weak)) void other_size(void) {
  take(2); // call:other_size
}
#else
__attribute__((weak)) void same_size(void) { take(3); }

__attribute__((weak)) void other_size(void) {
  take(4);
  take(5);
}

void next(void) { take(6); }
#endif
