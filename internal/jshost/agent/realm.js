'use strict';
// Wraps one realm's WebAssembly, so that each module is rewritten as it is compiled and each
// instance is bound before it runs. Whatever goes wrong is left to the engine to report, with
// the app's own arguments, so that the app sees the errors that it would have seen.

const { REFUSED } = require('./guest.js');
const { NOTE_SECTION } = require('./modules.js');
const { replaceClass, replaceFunction } = require('./replace.js');

const { apply, construct } = Reflect;

/** @typedef {import('./agent.js').Agent} Agent */

/** Tells a response that the engine would compile. @param {any} response */
function isWasmResponse(response) {
  return typeof response?.clone === 'function' && response.ok && !response.bodyUsed && !response.body?.locked &&
    response.headers.get('content-type')?.trim().toLowerCase() === 'application/wasm';
}

/** @param {Agent} agent @param {any} wasm The realm's WebAssembly. @param {PromiseConstructor} RealmPromise */
function wrapCompilers(agent, wasm, RealmPromise) {
  const { modules } = agent;
  const { compile, instantiate } = wasm;

  /** @param {WebAssembly.Module} module @param {unknown} imports */
  const instantiateModule = (module, imports) =>
    instantiate(module, modules.importsFor(module, imports)).then((/** @type {any} */ instance) => agent.bind(instance, module));
  /** @param {unknown} imports */
  const withInstance = (imports) => (/** @type {WebAssembly.Module} */ module) =>
    instantiateModule(module, imports).then((/** @type {any} */ instance) => ({ module, instance }));

  /**
   * Compiles the rewritten module and goes on with it, or else does what the app asked for.
   * @param {Promise<Uint8Array | undefined>} rewriting @param {unknown[]} options
   * @param {(module: WebAssembly.Module) => any} proceed @param {() => any} asAsked
   */
  const compileOr = (rewriting, options, proceed, asAsked) => RealmPromise.resolve(rewriting).then((rewritten) => {
    if (!rewritten) return asAsked();
    return compile(rewritten, ...options).then(proceed, (/** @type {unknown} */ error) => asAsked().then((/** @type {unknown} */ result) => {
      modules.rejected(error);
      return result;
    }));
  });

  replaceClass(wasm, 'Module', (Module, args, newTarget) => {
    const rewritten = modules.rewrite(args[0]);
    if (!rewritten) return construct(Module, args, newTarget);
    try {
      return construct(Module, [rewritten, ...args.slice(1)], newTarget);
    } catch (error) {
      const module = construct(Module, args, newTarget);
      modules.rejected(error);
      return module;
    }
  });
  replaceClass(wasm, 'Instance', (Instance, args, newTarget) => {
    if (!modules.noteOf(args[0])) return construct(Instance, args, newTarget);
    return agent.bind(construct(Instance, [args[0], modules.importsFor(args[0], args[1])], newTarget), args[0]);
  });
  replaceFunction(wasm, 'compile', (original, self, args) => {
    const bytes = modules.copyOf(args[0]), options = args.slice(1);
    if (!bytes) return apply(original, self, args);
    return compileOr(modules.rewriteAsync(bytes, modules.request()), options, (module) => module, () => original(bytes, ...options));
  });
  replaceFunction(wasm, 'instantiate', (original, self, args) => {
    const [source, imports, ...options] = args;
    if (modules.noteOf(source)) return instantiateModule(source, imports);
    const bytes = modules.copyOf(source);
    if (!bytes) return apply(original, self, args);
    return compileOr(modules.rewriteAsync(bytes, modules.request()), options, withInstance(imports), () => original(bytes, imports, ...options));
  });

  for (const name of ['compileStreaming', 'instantiateStreaming']) {
    replaceFunction(wasm, name, (original, self, [source, ...rest]) => {
      const request = modules.request(), instantiates = name === 'instantiateStreaming';
      return RealmPromise.resolve(source).then((response) => {
        const asAsked = () => apply(original, self, [response, ...rest]);
        if (!isWasmResponse(response)) return asAsked();
        const rewriting = response.clone().arrayBuffer().then(
          (/** @type {ArrayBuffer} */ buffer) => modules.rewriteAsync(new Uint8Array(buffer), { ...request, url: response.url }),
          () => undefined);
        return compileOr(rewriting, rest.slice(+instantiates), (module) => {
          response.body?.cancel().catch(() => {}); // it is used up, as the engine would have left it
          return instantiates ? withInstance(rest[0])(module) : module;
        }, asAsked);
      });
    });
  }
}

/** Hides what the rewrite has added. @param {Agent} agent @param {any} wasm */
function wrapReflection(agent, wasm) {
  const { modules } = agent;
  replaceFunction(wasm.Module, 'exports', (original, self, args) => {
    const all = apply(original, self, args), note = modules.noteOf(args[0]);
    return note ? all.filter((/** @type {{name: string}} */ entry) => !entry.name.startsWith(note.prefix)) : all;
  });
  replaceFunction(wasm.Module, 'imports', (original, self, args) => {
    const all = apply(original, self, args);
    return modules.noteOf(args[0])?.importsFilter ? all.slice(0, -1) : all;
  });
  replaceFunction(wasm.Module, 'customSections', (original, self, args) => {
    const all = apply(original, self, args);
    return args[1] === NOTE_SECTION ? all.slice(0, -1) : all;
  });
  // An own property would do, but some loaders copy an instance's prototype to read it.
  const { get } = /** @type {{get: Function}} */ (Object.getOwnPropertyDescriptor(wasm.Instance.prototype, 'exports'));
  Object.defineProperty(wasm.Instance.prototype, 'exports', {
    get: /** @type {any} */ (new Proxy(get, { apply: (original, instance) => agent.ownExports.get(instance) ?? apply(original, instance, []) })),
  });
}

/** Follows what scripts do to memories: Emscripten grows its memory from JavaScript. @param {Agent} agent @param {any} wasm */
function wrapMemory(agent, wasm) {
  replaceClass(wasm, 'Memory', (Memory, args, newTarget) => {
    const memory = /** @type {WebAssembly.Memory} */ (construct(Memory, args, newTarget));
    if (memory.buffer[Symbol.toStringTag] !== 'ArrayBuffer') agent.heaps.made(memory);
    return memory;
  });
  replaceFunction(wasm.Memory.prototype, 'grow', (original, memory, args) => {
    const guest = agent.heaps.find(memory)?.first;
    const pages = typeof args[0] === 'number' && args[0] < 2 ** 32 ? Math.trunc(args[0]) : 0;
    if (!guest || !(pages > 0)) return apply(original, memory, args);
    let before = REFUSED;
    try {
      before = apply(original, memory, args);
      return before;
    } finally {
      agent.guarded(() => guest.grew(pages, before, true));
    }
  });
}

/** @param {Agent} agent @param {{WebAssembly: any, Promise: PromiseConstructor}} realm */
function wrapRealm(agent, realm) {
  wrapCompilers(agent, realm.WebAssembly, realm.Promise);
  wrapReflection(agent, realm.WebAssembly);
  wrapMemory(agent, realm.WebAssembly);
}

exports.wrapRealm = wrapRealm;
