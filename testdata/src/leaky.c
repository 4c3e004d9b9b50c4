// A small server in miniature, with a leak: handle_request keeps every session.
// Usage: leaky.wasm [requests]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

struct session {
  struct session *next;
  char *history;
};

static struct session *sessions;
static char *cache[64];
static char *volatile sink;

NOINLINE static void remember_session(void) {
  struct session *s = malloc(sizeof *s);
  s->history = malloc(2040);
  s->next = sessions;
  sessions = s;
}

NOINLINE static void cache_page(int request) {
  free(cache[request % 64]);
  sink = cache[request % 64] = malloc(128 << 10);
}

NOINLINE static void render_reply(int request) {
  sink = malloc(4096 + request % 4096);
  strcpy(sink, "ok");
  free(sink);
}

NOINLINE static void handle_request(int request) {
  remember_session();
  if (request % 99 == 0) cache_page(request);
  render_reply(request);
}

int main(int argc, char **argv) {
  int requests = argc > 1 ? atoi(argv[1]) : 20000;
  for (int i = 0; i < requests; i++) handle_request(i);
  printf("served %d requests\n", requests);
  return 0;
}
