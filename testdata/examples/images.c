// A small image library, for the examples in the README.
#include <stdlib.h>

#define EXPORT(name) __attribute__((export_name(#name), noinline, disable_tail_calls)) name

typedef struct {
  int width, height;
  unsigned char *pixels;
} Image;

Image *EXPORT(image_new)(int width, int height) {
  Image *image = malloc(sizeof *image);
  *image = (Image){width, height, calloc(width * height, 4)};
  return image;
}

Image *EXPORT(image_shrink)(const Image *image, int factor) {
  return image_new(image->width / factor, image->height / factor);
}

void EXPORT(image_free)(Image *image) {
  free(image->pixels);
  free(image);
}
