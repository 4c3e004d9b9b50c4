// resvg. Without the argument "mended", it keeps ten images of 4 MiB.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { initWasm, Resvg } from '@resvg/resvg-wasm';

const mended = process.argv[2] === 'mended';
await initWasm(readFileSync('node_modules/@resvg/resvg-wasm/index_bg.wasm'));
const kept = (globalThis.kept = []);

function drawCircle(radius) {
  const svg = new Resvg(`<svg xmlns="http://www.w3.org/2000/svg" width="1024" height="1024"><circle r="${radius}"/></svg>`);
  const image = svg.render();
  const digest = createHash('sha256').update(image.pixels).digest('hex');
  svg.free();
  if (mended) image.free();
  else kept.push(image);
  return digest;
}

for (let radius = 10; radius <= 100; radius += 10) console.log(drawCircle(radius));
