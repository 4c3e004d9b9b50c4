'use strict';
// Has modules rewritten, and reads what Go has noted in them.

const { customSections } = WebAssembly.Module;
const { validate } = WebAssembly;
const { parse } = JSON;

/** @typedef {import('./types.js').Note} Note */
/** @typedef {import('./types.js').Request} Request */

/** The name of the custom section that holds a Note, and of the import module of the filter. */
const NOTE_SECTION = 'heapsample';
/** A smaller module is a feature test, or a wrapper for one function. */
const SMALLEST_MODULE = 100;

/** Returns the bytes of what may be compiled, from any realm, unless they are too few to matter. @param {any} source */
function bytesOf(source) {
  try {
    const isView = ArrayBuffer.isView(source);
    if (!isView && source?.[Symbol.toStringTag] !== 'ArrayBuffer') return undefined;
    const bytes = isView ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength) : new Uint8Array(source);
    return bytes.length >= SMALLEST_MODULE ? bytes : undefined;
  } catch {
    return undefined; // it is detached, which the engine will say
  }
}

class Modules {
  #agent;
  /** @type {WeakMap<object, Note | undefined>} */
  #notes = new WeakMap();
  /** @type {boolean | undefined} */
  #multiMemory;

  /** @param {import('./agent.js').Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** Copies bytes that are compiled later, since the app may change its own meanwhile. @param {unknown} source */
  copyOf(source) {
    return this.#agent.stopped ? undefined : bytesOf(source)?.slice();
  }

  /** Describes the module that the app is asking for at this moment. @returns {Request} */
  request() {
    this.#multiMemory ??= validate(new Uint8Array(this.#agent.config.twoMemories));
    return { url: '', scripts: this.#agent.stacks.scripts(), multiMemory: this.#multiMemory };
  }

  /** Returns the rewritten module, or nothing if it is to run as it is. @param {unknown} source @param {Request} [request] */
  rewrite(source, request) {
    const bytes = bytesOf(source);
    try {
      return bytes && !this.#agent.stopped ? this.#agent.platform.rewrite(bytes, request ?? this.request()) : undefined;
    } catch (error) {
      return this.#unreachable(error);
    }
  }

  /** @param {Uint8Array} bytes @param {Request} request */
  async rewriteAsync(bytes, request) {
    const { platform, stopped } = this.#agent;
    if (!platform.rewriteAsync || stopped || !bytesOf(bytes)) return this.rewrite(bytes, request);
    try {
      return await platform.rewriteAsync(bytes, request);
    } catch (error) {
      return this.#unreachable(error);
    }
  }

  /** @param {unknown} error */
  #unreachable(error) {
    this.#agent.events.warn(`a module ran unprofiled, because it could not be sent to be rewritten (${error})`);
    return undefined;
  }

  /** Reports that the engine took the original of a module, but not the rewritten one. @param {unknown} error */
  rejected(error) {
    this.#agent.events.warn(`a module ran unprofiled, because the engine refused it with its probes (${error})`);
  }

  /** Returns nothing for anything but a rewritten module. @param {any} module @returns {Note | undefined} */
  noteOf(module) {
    if (module?.[Symbol.toStringTag] !== 'WebAssembly.Module') return undefined;
    if (!this.#notes.has(module)) {
      try {
        // Go writes it in ASCII, for want of a TextDecoder.
        const [section] = customSections(module, NOTE_SECTION);
        this.#notes.set(module, section && parse(new Uint8Array(section).reduce((text, code) => text + String.fromCharCode(code), '')));
      } catch {
        return undefined; // it only looks like a module
      }
    }
    return this.#notes.get(module);
  }

  /** Adds the free filter to the imports of a module that needs it. @param {WebAssembly.Module} module @param {any} imports */
  importsFor(module, imports) {
    const note = this.noteOf(module);
    if (!note?.importsFilter || !note.memoryImport || Object(imports) !== imports) return imports;
    const { heaps } = this.#agent, [from, name] = note.memoryImport;
    // The engine asks for this import last, so the app's own are read first, and their faults are its to report.
    const ours = {
      get filter() {
        const memory = imports[from][name];
        return memory?.[Symbol.toStringTag] === 'WebAssembly.Memory' ? heaps.open(memory, memory.buffer[Symbol.toStringTag] !== 'ArrayBuffer').sharedState : undefined;
      },
    };
    return new Proxy({}, { get: (_, key) => (key === NOTE_SECTION ? ours : imports[key]) });
  }
}

exports.Modules = Modules;
exports.NOTE_SECTION = NOTE_SECTION;
