// Leaves 1 MiB live in a vector, from a method that is inlined in one place and
// called in another.
#include <vector>

namespace core {
struct Store {
  std::vector<char> bytes;
  void grow(int size);
};

__attribute__((always_inline)) void Store::grow(int size) { // decl:grow
  bytes.reserve(size); // call:grow
}
} // namespace core

void (core::Store::*volatile by_pointer)(int) = &core::Store::grow;
core::Store *volatile kept;

int main(int argc, char **) { // decl:main
  kept = new core::Store;
  kept->grow(argc << 19); // call:main
  kept = new core::Store;
  (kept->*by_pointer)(argc << 19);
}
