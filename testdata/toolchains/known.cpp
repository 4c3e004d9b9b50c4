// Leaves the same blocks as known.c, through new, delete and containers.
#include <cstdlib>
#include <new>
#include <vector>

static void *volatile held[1000];
static volatile std::size_t zero;

template <std::size_t size> struct Block { char bytes[size]; };
template <std::size_t size> struct alignas(256) Aligned { char bytes[size]; };

template <class T> __attribute__((noinline)) void keep(int n) {
  for (int i = 0; i < n; i++) held[i] = new T;
}

template <class T> __attribute__((noinline)) void churn(int n) {
  keep<T>(n);
  for (int i = 0; i < n; i++) delete static_cast<T *>(held[i]);
}

__attribute__((noinline)) static void resized() {
  static std::vector<char> *volatile vectors;
  alignas(std::vector<char>) static char room[6 * sizeof(std::vector<char>)];
  vectors = reinterpret_cast<std::vector<char> *>(room);
  for (int i = 0; i < 6; i++) new (vectors + i) std::vector<char>;
  for (std::size_t n = 2000; n <= 20000; n += 2000)
    for (int i = 0; i < 3; i++) vectors[i].reserve(zero + n);
  for (int i = 3; i < 6; i++) {
    vectors[i].reserve(zero + 9000);
    vectors[i].resize(zero + 5000);
    vectors[i].shrink_to_fit();
  }
}

int main() {
  churn<Block<3000>>(1000);
  keep<Block<1001>>(100);
  for (int i = 0; i < 10; i++) held[i] = new (std::nothrow) char[zero + 1500];
  for (int i = 0; i < 10; i++) delete[] static_cast<char *>(held[i]);
  for (int i = 0; i < 10; i++) held[i] = new char[zero + 7028]();
  resized();
  keep<Aligned<2560>>(20);
  keep<Block<4020>>(10);
  churn<Aligned<4096>>(1000);
}
