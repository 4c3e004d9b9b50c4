'use strict';
// Calls the exports of a module, whose imports do nothing.
// Usage: calls.cjs MODULE CALL...
// A call is NAME:NUMBER, or NAME to pass the last result, or snapshot:NAME.

const { readFileSync } = require('node:fs');

const [file, ...calls] = process.argv.slice(2);
const compiled = new WebAssembly.Module(readFileSync(file));
const imports = {};
// Unlike 0, false also passes for an i64.
for (const { module: from, name } of WebAssembly.Module.imports(compiled)) (imports[from] ??= {})[name] = () => false;
const guest = new WebAssembly.Instance(compiled, imports).exports;

try {
  guest._start?.();
} catch {
  // TinyGo has set up its heap by the time that main misses its glue.
}

let result = 0;
for (const call of calls) {
  const [name, argument] = call.split(':');
  if (name === 'snapshot') globalThis.heapsample?.snapshot(argument);
  else result = guest[name](Number(argument ?? result));
}
