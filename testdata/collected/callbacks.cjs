'use strict';
// Drives goheap, built for GOOS=js, as a page would. Usage: callbacks.cjs GLUE-FOLDER MODULE

const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { setImmediate: nextTurn } = require('node:timers/promises');

async function main(glue, file) {
  require(join(glue, 'wasm_exec.js'));
  const go = new globalThis.Go();
  go.argv = ['goheap', 'callbacks'];
  const { instance } = await WebAssembly.instantiate(readFileSync(file), go.importObject);
  go.run(instance);

  globalThis.leak(100);
  globalThis.churn(1000);
  globalThis.heapsample?.snapshot('idle');

  await nextTurn();
  globalThis.leak(50);
  globalThis.churn(20000);
  globalThis.calledByGo = () => globalThis.heapsample?.snapshot('called');
  globalThis.callBack(0);

  globalThis.forget(0);
  globalThis.leak(7);
  globalThis.churn(10);
  console.log('done');
}

main(...process.argv.slice(2));
