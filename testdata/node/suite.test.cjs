// A test for node --test, Jest or Vitest, which keeps 100 blocks of 5000 bytes.
const fs = require('node:fs');

const keepBlocks = (plugin) => plugin.exports.keep(100, 5000);

(globalThis.test ?? require('node:test'))('the plugin keeps its blocks', async () => {
  const { instance } = await WebAssembly.instantiate(fs.readFileSync('reactor.wasm'));
  globalThis.plugin = instance;
  keepBlocks(instance);
  globalThis.heapsample?.snapshot('test');
});
