import { readFile } from 'node:fs/promises';
import { showGallery } from './gallery.mjs';

const { instance } = await WebAssembly.instantiate(await readFile(new URL('images.wasm', import.meta.url)));
globalThis.images = instance.exports;
console.log(`made ${showGallery(instance.exports).length} thumbnails`);
