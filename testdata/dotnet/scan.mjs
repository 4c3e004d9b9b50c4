// Has a trimmed and relinked .NET library scan one of its own kind: Known.dll.
import { readFileSync } from 'node:fs';
import { initScanner, scanAssembly } from '@mlvscan/wasm-core';

await initScanner({ baseUrl: new URL('node_modules/@mlvscan/wasm-core/dist/', import.meta.url).href, throwOnInitFailure: true });
const { input, summary } = await scanAssembly(new Uint8Array(readFileSync('Known.dll')), 'Known.dll');
console.log(JSON.stringify({ input, summary }));
