// Loads reactor.wasm in each way that its arguments name. Way number N, counted from 1 in the
// list below, keeps 100 blocks of 1000*N bytes, after making and freeing others.
const { execFileSync, execSync, fork, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');
const { isMainThread, parentPort, SHARE_ENV, Worker } = require('node:worker_threads');

const file = path.join(__dirname, '..', 'reactor.wasm');
const bytes = fs.readFileSync(file);
const response = () => new Response(bytes, { headers: { 'content-type': 'application/wasm' } });
const alive = (globalThis.alive = []);

function fill(exports, size) {
  alive.push(exports);
  exports.keep(50, 777);
  exports.drop();
  exports.keep(100, size);
}

// The worker is still running when the process ends.
async function inWorker(size, options, module = new WebAssembly.Module(bytes)) {
  const worker = new Worker(__filename, options);
  worker.postMessage({ module, size });
  await once(worker, 'message');
  worker.unref();
}

const child = (size) => [__filename, '--child', String(size)];
const inContext = 'new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports';

const ways = {
  sync: (size) => fill(new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports, size),
  instantiate: async (size) => fill((await WebAssembly.instantiate(bytes)).instance.exports, size),
  compile: async (size) => fill((await WebAssembly.instantiate(await WebAssembly.compile(new Uint8Array(bytes).buffer))).exports, size),
  instantiateStreaming: async (size) => fill((await WebAssembly.instantiateStreaming(Promise.resolve(response()))).instance.exports, size),
  compileStreaming: async (size) => fill(new WebAssembly.Instance(await WebAssembly.compileStreaming(response())).exports, size),
  import: async (size) => fill(await import(file), size),
  base64: async (size) => fill((await WebAssembly.instantiate(Buffer.from(bytes.toString('base64'), 'base64'))).instance.exports, size),
  context: (size) => fill(vm.runInContext(inContext, vm.createContext({ bytes })), size),
  newContext: (size) => fill(vm.runInNewContext(inContext, { bytes }), size),
  worker: (size) => inWorker(size),
  workerWithNoEnv: (size) => inWorker(size, { env: {} }),
  workerWithExecArgv: (size) => inWorker(size, { execArgv: [], env: SHARE_ENV }),
  fork: (size) => once(fork(__filename, child(size).slice(1)), 'exit'),
  spawnWithNoEnv: (size) => once(spawn(process.execPath, child(size), { env: {}, stdio: 'inherit' }), 'exit'),
  spawnSync: (size) => spawnSync(process.execPath, child(size), { stdio: 'inherit' }),
  execFileSyncWithNoEnv: (size) => execFileSync(process.execPath, child(size), { env: {} }),
  shellThatSetsOptions: (size) => execSync(`NODE_OPTIONS=--no-warnings node ${child(size).map((word) => `'${word}'`).join(' ')}`),
};

async function main(names) {
  for (const name of names.length > 0 ? names : Object.keys(ways)) await ways[name](1000 * (1 + Object.keys(ways).indexOf(name)));
}

if (!isMainThread) {
  parentPort.on('message', ({ module, size }) => {
    fill(new WebAssembly.Instance(module).exports, size);
    parentPort.postMessage('filled');
  });
} else if (process.argv[2] === '--child') {
  ways.sync(Number(process.argv[3]));
} else {
  main(process.argv.slice(2));
}
