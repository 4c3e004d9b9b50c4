// C++ exceptions. Any right engine prints what a native build prints.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#define FRAME __attribute__((noinline))

struct Left { virtual ~Left() {} const char *side = "left"; };
struct Right { virtual ~Right() {} const char *side = "right"; };
struct Both : Left, Right { ~Both() { puts("destroyed"); } };
struct Guard { ~Guard() { puts(std::uncaught_exceptions() == 1 ? "unwinding" : "not unwinding"); } };

void *volatile kept;

FRAME void thrower() {
  Guard guard;
  kept = malloc(5000);
  throw Both();
}

FRAME void rethrower() {
  try { thrower(); } catch (int) { puts("wrong"); } catch (Left &l) { puts(l.side); throw; }
}

FRAME void pointers() {
  static Both *both = new Both;
  try { throw both; } catch (Left *l) { puts(l->side); }
}

FRAME void saved() {
  std::exception_ptr later;
  try { throw Both(); } catch (...) { later = std::current_exception(); }
  puts("saved");
  try { std::rethrow_exception(later); } catch (Right r) { puts(r.side); }
  puts("caught again");
}

FRAME void nested() {
  try {
    try { throw 1; } catch (int) {
      try { throw Both(); } catch (Left &) { puts("inner"); }
      throw;
    }
  } catch (int one) { puts(one == 1 ? "outer" : "wrong"); }
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "uncaught")) throw 2;
  try { rethrower(); } catch (Right &r) { puts(r.side); }
  pointers();
  saved();
  nested();
  puts(std::uncaught_exceptions() == 0 ? "done" : "wrong");
}
