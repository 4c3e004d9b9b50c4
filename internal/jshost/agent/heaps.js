'use strict';
// Finds the heap of a Memory. A shared Memory has an object in each thread, and nothing says
// which objects are the same. So its heap goes along with each message that holds it.

const { quote } = require('./events.js');
const { Heap, newSharedState } = require('./heap.js');

const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;

/** The property that is added to a message. */
const PASSENGERS = '__heapsample';
/** How deep a message is searched, and how many of its values. */
const SEARCH_DEPTH = 4;
const SEARCH_VALUES = 500;

/** @typedef {[memory: WebAssembly.Memory, heap: string, state: WebAssembly.Memory]} Passenger */

/** Tells an object literal, from any realm. @param {unknown} value */
function isPlain(value) {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = getPrototypeOf(value);
  return prototype === null || getPrototypeOf(prototype) === null;
}

class Heaps {
  #platform;
  #events;
  #ever = 0;
  /** @type {WeakMap<object, Heap>} */
  #heaps = new WeakMap();
  /** @type {WeakSet<object>} The shared memories that were made here, or came with their heap. */
  #shared = new WeakSet();
  #anyShared = false;
  /** @type {FinalizationRegistry<string>} */
  #collected = new FinalizationRegistry((name) => this.#events.send('gone', quote(name)));

  /** @param {import('./types.js').Platform} platform @param {import('./events.js').Events} events */
  constructor(platform, events) {
    this.#platform = platform;
    this.#events = events;
  }

  /** Whether this thread has had a shared memory. */
  get anyShared() {
    return this.#anyShared;
  }

  /** Notes a shared memory that this thread has made. @param {WebAssembly.Memory} memory */
  made(memory) {
    this.#shared.add(memory);
    this.#anyShared = true;
  }

  /** @param {WebAssembly.Memory} memory */
  find(memory) {
    return this.#heaps.get(memory);
  }

  /** Returns a memory's heap, which is new if it had none. @param {WebAssembly.Memory} memory @param {boolean} shared */
  open(memory, shared) {
    const heap = this.#heaps.get(memory);
    if (heap) return heap;
    if (shared && !this.#shared.has(memory)) {
      this.#events.warn('a shared memory reached a thread in a way that heapsample cannot follow, so it counts as two, and a block ' +
        'that one thread allocates and the other frees stays live; send the memory as a property of the message itself');
    }
    return this.#keep(memory, new Heap(`${this.#platform.name()}/${++this.#ever}`, shared ? newSharedState() : undefined));
  }

  /** @param {WebAssembly.Memory} memory @param {Heap} heap */
  #keep(memory, heap) {
    this.#heaps.set(memory, heap);
    // A thread may have several objects for one memory. Go counts them.
    this.#collected.register(memory, heap.name);
    if (heap.sharedState) {
      this.made(memory);
      this.#events.send('hold', quote(heap.name));
    }
    return heap;
  }

  /** Lists the shared memories in a value. It runs none of the app's getters. @param {unknown} message */
  passengers(message) {
    /** @type {Passenger[]} */
    const found = [];
    /** @type {any[]} */
    let level = this.#anyShared ? [message] : [];
    for (let depth = 0, room = SEARCH_VALUES; depth <= SEARCH_DEPTH && level.length > 0; depth++) {
      const next = [];
      for (const value of level) {
        if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) continue;
        if (this.#shared.has(value)) {
          const heap = this.open(value, true);
          found.push([value, heap.name, /** @type {WebAssembly.Memory} */ (heap.sharedState)]);
        } else if (!Array.isArray(value) || value.length <= room) {
          const names = keys(value).slice(0, room);
          room -= names.length;
          next.push(...names.map((name) => getOwnPropertyDescriptor(value, name)?.value));
        }
      }
      level = next;
    }
    return found;
  }

  /** Takes in what passengers() listed in another thread, cloned together with the message. @param {Passenger[]} passengers */
  adopt(passengers) {
    for (const [memory, name, state] of passengers) {
      if (!this.#heaps.has(memory)) this.#keep(memory, new Heap(name, state));
    }
  }

  /**
   * Returns what to post in place of a message. An object or an array is copied with one more
   * property, which does no harm to a receiver that has no agent. Anything else is enclosed.
   * @param {any} message
   */
  wrap(message) {
    const passengers = this.passengers(message);
    if (passengers.length === 0) return message;
    if (Array.isArray(message)) return Object.assign(message.slice(), message, { [PASSENGERS]: { passengers } });
    return isPlain(message) ? { ...message, [PASSENGERS]: { passengers } } : { [PASSENGERS]: { passengers, message } };
  }

  /** Undoes wrap, and returns the message as the app sent it. @param {any} received */
  unwrap(received) {
    const extra = typeof received === 'object' && received !== null && getOwnPropertyDescriptor(received, PASSENGERS)?.value;
    if (!extra) return received;
    this.adopt(extra.passengers);
    if ('message' in extra) return extra.message;
    delete received[PASSENGERS];
    return received;
  }
}

exports.Heaps = Heaps;
