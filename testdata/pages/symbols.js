// Runs mapped.wasm through the scripts that the query names, and compiles its other modules.
const query = new URLSearchParams(location.search);
const imports = { wasi_snapshot_preview1: { args_sizes_get: () => 0, args_get: () => 0, proc_exit() { throw 'exit'; } } };
const bytes = await (await fetch('mapped.wasm')).arrayBuffer();
const { instance } = await WebAssembly.instantiate(bytes, imports);
globalThis.kept = instance;

let call = instance.exports._start;
for (const script of query.getAll('script')) call = (await import(script)).default.bind(null, call);
try {
  call();
} catch (thrown) {
  if (thrown !== 'exit') throw thrown;
}
for (const module of query.getAll('module')) await WebAssembly.compileStreaming(fetch(module));
console.log('done');
