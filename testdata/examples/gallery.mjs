// Makes thumbnails with images.wasm, and forgets to free what they were made from.

function makeThumbnail(images) {
  const photo = images.image_new(640, 480);
  return images.image_shrink(photo, 4); // photo is never freed
}

export function showGallery(images) {
  return Array.from({ length: 30 }, () => makeThumbnail(images));
}
