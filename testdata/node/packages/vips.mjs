import { createHash } from 'node:crypto';
import Vips from 'wasm-vips';

const vips = await Vips();
const image = vips.Image.gaussnoise(256, 256, { seed: 1 }).cast('uchar');
console.log(createHash('sha256').update(image.writeToBuffer('.jxl', { effort: 2 })).digest('hex'));
process.exit(0);
