// Prints all that an app might see of a profiler. It must print the same without one.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');
const { Worker } = require('node:worker_threads');

const read = (name) => fs.readFileSync(path.join(__dirname, `${name}.wasm`));
const [reactor, threads, start] = ['../reactor', '../threads', 'start'].map(read);
const response = (body, type = 'application/wasm', status = 200) => new Response(body, { status, headers: { 'content-type': type } });
const shape = (object) => Object.entries(Object.getOwnPropertyDescriptors(object))
  .map(([key, { value, get, ...flags }]) => [key, (value ?? get)?.name, (value ?? get)?.length, flags]);
const memory = (shared) => new WebAssembly.Memory({ initial: 2, maximum: 2048, shared });
const wasi = { 'thread-spawn': () => -1 };

// An i32.const becomes an i64.const, so the module is well formed but not valid.
const invalid = Buffer.from(start);
invalid[invalid.indexOf(Buffer.from([0x41, 0xe1, 0x21]))] = 0x42;

const looks = {
  environment: () => [process.env.NODE_OPTIONS, process.env.PATH, process.execArgv, process.argv.slice(1)],
  input: () => fs.readFileSync(0, 'utf8'),
  modules: () => Object.keys(require.cache),
  child: () => execFileSync(process.execPath, ['-p', 'JSON.stringify(process.env)'], { env: { NODE_OPTIONS: '' }, encoding: 'utf8' }),
  worker: () => new Promise((resolve) => {
    new Worker('require("worker_threads").parentPort.postMessage([{ ...process.env }, process.execArgv])', { eval: true, env: {} }).on('message', resolve);
  }),
  context: () => [Object.keys(vm.createContext({ a: 1 })), vm.runInNewContext('WebAssembly.compile(bytes) instanceof Promise', { bytes: reactor })],
  api: () => [WebAssembly, WebAssembly.Module, WebAssembly.Instance.prototype, WebAssembly.Memory.prototype].map(shape),
  error: () => [Error.stackTraceLimit, typeof Error.prepareStackTrace],
  reflection: () => [reactor, threads].map((bytes) => new WebAssembly.Module(bytes)).map((module) => [
    WebAssembly.Module.exports(module), WebAssembly.Module.imports(module), WebAssembly.Module.customSections(module, 'heapsample').length,
    module.constructor === WebAssembly.Module,
  ]),
  exports() {
    const instance = new WebAssembly.Instance(new WebAssembly.Module(reactor)), { exports } = instance;
    globalThis.kept = instance;
    exports.keep(100, 100000);
    return [shape(exports), Object.isFrozen(exports), exports === instance.exports, Object.keys(instance), exports.malloc(1), exports.memory.buffer.byteLength];
  },
  subclass: () => new (class Own extends WebAssembly.Module {})(reactor).constructor.name,
  start: async () => (await WebAssembly.instantiate(start)).instance.exports.kept.value,
  async changedBytes() {
    const bytes = Buffer.from(start), compiling = WebAssembly.compile(bytes);
    bytes.fill(0);
    return WebAssembly.Module.exports(await compiling);
  },
  async usedResponse() {
    const given = response(reactor);
    await WebAssembly.compileStreaming(given);
    return given.bodyUsed;
  },
  trap: () => new WebAssembly.Instance(new WebAssembly.Module(reactor)).exports.trap_in_realloc(),
  withoutNew: () => WebAssembly.Module(reactor),
  notBytes: () => WebAssembly.compile('text'),
  notAModule: () => new WebAssembly.Instance({}),
  truncated: () => new WebAssembly.Module(reactor.subarray(0, 500)),
  invalid: () => new WebAssembly.Module(invalid),
  invalidLater: () => WebAssembly.instantiate(invalid),
  invalidStreamed: () => WebAssembly.instantiateStreaming(response(invalid)),
  wrongType: () => WebAssembly.instantiateStreaming(response(reactor, 'text/plain')),
  notFound: () => WebAssembly.compileStreaming(response(reactor, 'application/wasm', 404)),
  noImports: () => WebAssembly.instantiate(threads),
  missingImport: () => WebAssembly.instantiate(threads, { env: { memory: memory(true) } }),
  unsharedMemory: () => WebAssembly.instantiate(threads, { env: { memory: memory(false) }, wasi }),
  tooMuch: () => new WebAssembly.Instance(new WebAssembly.Module(reactor)).exports.memory.grow(70000),
};

(async () => {
  for (const [name, look] of Object.entries(looks)) {
    try {
      console.log(name, JSON.stringify(await look()));
    } catch (error) {
      console.log(name, 'throws', error.constructor.name, error.message);
    }
  }
})();
