// A plugin that misbehaves as those of a busy service do: it runs past its deadline,
// traps, overflows its stack and calls back through its host.
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name), noinline, disable_tail_calls))

static void *volatile sink;
static void **list;
static void *buffer;
static volatile int reached;

// Keeps count blocks of that size, which is 4 or more.
EXPORT(hold) void hold(int count, int size) {
  while (count--) {
    void **block = malloc(size);
    *block = list;
    list = block;
  }
}

// Frees all that hold and resize_below have kept.
EXPORT(let_go) void let_go(void) {
  for (void **next; list; list = next) {
    next = *list;
    free(list);
  }
  free(buffer);
  buffer = 0;
}

EXPORT(cycle) void cycle(int size) {
  sink = malloc(size);
  sink = realloc(sink, 2 * size);
  free(sink);
}

EXPORT(cycle_for_ever) void cycle_for_ever(int size) {
  for (;;) cycle(size);
}

EXPORT(hold_and_trap) void hold_and_trap(int size) {
  hold(1, size);
  __builtin_trap();
}

// Recurses until the stack overflows, and resizes one block at each level from first on.
EXPORT(resize_below) void resize_below(int level, int first) {
  reached = level;
  if (level >= first) buffer = realloc(buffer, 100000 + level % 2 * 16);
  resize_below(level + 1, first);
  sink = 0;
}

EXPORT(deepest) int deepest(void) { return reached; }

// Keeps a block at each of so many levels.
EXPORT(hold_on_the_way) void hold_on_the_way(int levels, int size) {
  hold(1, size);
  if (levels > 1) hold_on_the_way(levels - 1, size);
  sink = 0;
}

EXPORT(by_the_left) void by_the_left(int levels) {
  hold_on_the_way(levels, 100);
  sink = 0;
}

EXPORT(by_the_right) void by_the_right(int levels) {
  hold_on_the_way(levels, 300);
  sink = 0;
}

EXPORT(ask_for) int ask_for(unsigned size) { return (sink = malloc(size)) != 0; }

__attribute__((import_module("env"), import_name("visit"))) void visit(void);
EXPORT(call_host) void call_host(void) { visit(); }
