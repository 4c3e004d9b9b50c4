// An extension, as a side module. known.py calls it through ctypes.
#include <stdlib.h>

void *PyBytes_FromStringAndSize(const char *, long);
void *PyObject_CallNoArgs(void *);

#define EXPORT __attribute__((used, visibility("default")))

static void *volatile sink;

EXPORT void extension_malloc(int size) { sink = malloc(size); }

EXPORT void extension_bytes(int size) { sink = PyBytes_FromStringAndSize(0, size); }

EXPORT void extension_calls(void *callback) { sink = PyObject_CallNoArgs(callback); }
