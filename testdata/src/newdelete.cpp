// Each form of new and delete. What is kept is known from the source.
#include <new>

namespace shop {
struct Item { char bytes[100]; };
struct alignas(256) Page { char bytes[512]; };
void *volatile sink;

template <class T>
[[gnu::noinline]] void stock(int count) {
  for (int i = 0; i < count; i++) sink = new T;
  sink = new T[3];
  sink = new (std::nothrow) T;
}

template <class T>
[[gnu::noinline]] void sell(int count) {
  for (int i = 0; i < count; i++) {
    sink = new T;
    delete static_cast<T *>(sink);
    sink = new T[5];
    delete[] static_cast<T *>(sink);
  }
}
}  // namespace shop

int main() {
  shop::stock<shop::Item>(10);
  shop::stock<shop::Page>(20);
  shop::sell<shop::Item>(100);
  shop::sell<shop::Page>(100);
}
