// An Extism plugin with a leak: greet keeps a record of every caller.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EXTISM(name) __attribute__((import_module("extism:host/env"), import_name(#name)))
#define NOINLINE __attribute__((noinline))

EXTISM(input_length) uint64_t extism_input_length(void);
EXTISM(input_load_u8) uint32_t extism_input_load_u8(uint64_t at);
EXTISM(alloc) uint64_t extism_alloc(uint64_t size);
EXTISM(store_u8) void extism_store_u8(uint64_t at, uint32_t byte);
EXTISM(output_set) void extism_output_set(uint64_t at, uint64_t size);

static const char hello[] = "Hello, ";
static void *volatile records;

NOINLINE static void remember_caller(void) {
  void **record = malloc(1000);
  *record = records;
  records = record;
}

NOINLINE static char *compose(size_t size) {
  char *text = malloc(size);
  size_t start = strlen(hello);
  memcpy(text, hello, start);
  for (size_t i = start; i < size; i++) text[i] = extism_input_load_u8(i - start);
  return text;
}

__attribute__((export_name("greet"))) int32_t greet(void) {
  remember_caller();
  size_t size = strlen(hello) + extism_input_length();
  char *text = compose(size);
  uint64_t output = extism_alloc(size);
  for (size_t i = 0; i < size; i++) extism_store_u8(output + i, text[i]);
  extism_output_set(output, size);
  free(text);
  return 0;
}
