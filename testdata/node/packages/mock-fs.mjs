// Keeps 321,000 bytes, most of them while the file system is a mock.
import { readFileSync } from 'node:fs';
import mock from 'mock-fs';

const bytes = readFileSync('reactor.wasm');
const load = () => new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
globalThis.early = load();
globalThis.early.keep(1, 1000);
mock({ note: 'mocked' });
globalThis.early.keep(1, 20000);
globalThis.late = load();
globalThis.late.keep(1, 300000);
if (readFileSync('note', 'utf8') !== 'mocked') process.exitCode = 1;
