'use strict';
// A thread's connection to heapsample: a Unix socket that is read and written without the event
// loop, so that nothing is lost if the thread spins, blocks or is killed.
//
// It carries the event stream, and requests. A request is a line with a JSON object, and then as
// many bytes as its "length" says. The answer is a 32-bit little-endian length, and that many bytes.

const { openSync, readSync, writeSync } = require('node:fs');
const { Socket } = require('node:net');
const { withRealFiles } = require('./files.js');

const { connect } = Socket.prototype;
const { stringify } = JSON;
const { permission, pid } = process;

/** The errors which say that the run has ended. */
const RUN_ENDED = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'ENOTCONN', 'EPIPE'];

/** Tells the user in the only way that is left. @param {string} cause */
function warn(cause) {
  try {
    writeSync(2, `heapsample: warning: a thread of process ${pid} runs unprofiled: ${cause}\n`);
  } catch {
    // There is no stderr.
  }
}

/** @param {NodeJS.ErrnoException} error */
function warnOfFailure(error) {
  if (error.code !== 'ERR_ACCESS_DENIED' && !RUN_ENDED.includes(error.code ?? '')) warn(error.message);
}

class Connection {
  #settings;
  #identity;
  #on;
  /** @type {Socket | undefined} Kept so that the descriptor stays open. */
  #socket;
  #descriptor = -1;
  #name = '';
  /** @type {number | undefined} */
  #intervalFile;
  #wanted = new DataView(new ArrayBuffer(16));
  /** @type {number | undefined} The count of requests for a collection, when it was last read. */
  #requests;

  /**
   * It connects when it is first used: most processes never run wasm.
   * @param {import('./index.js').Settings} settings
   * @param {import('./workers.js').Identity} identity
   * @param {{opened(): void, lost(): void, requested(): void}} on
   */
  constructor(settings, identity, on) {
    this.#settings = settings;
    this.#identity = identity;
    this.#on = on;
  }

  #open() {
    if (this.#socket) return;
    const socket = new Socket().on('error', warnOfFailure).pause();
    // A Unix socket is connected, or has failed, by the time that this returns.
    Reflect.apply(connect, socket, [this.#settings.socket]);
    this.#socket = socket.unref();
    const handle = /** @type {any} */ (socket)._handle;
    if (!handle && permission) warn('give Node --allow-net'); // the error comes later, when the app may have exited
    if (!(handle?.fd >= 0) || handle.setBlocking(true) !== 0) return this.#on.lost();
    this.#descriptor = handle.fd;
    const { connected, ...identity } = this.#identity;
    connected[0] = 1;
    this.#name = Buffer.from(this.#ask({ request: 'join', pid, ...identity }) ?? []).toString();
    this.#on.opened();
  }

  /**
   * Runs some reads and writes. If heapsample has gone, the app goes on without it.
   * @template T @param {() => T} transfer
   */
  #use(transfer) {
    this.#open();
    try {
      return this.#descriptor >= 0 ? withRealFiles(transfer) : undefined;
    } catch (error) {
      if (error instanceof RangeError) throw error; // the stack is full
      this.#descriptor = -1;
      if (/** @type {NodeJS.ErrnoException} */ (error).code) warnOfFailure(/** @type {NodeJS.ErrnoException} */ (error));
      this.#on.lost();
      return undefined;
    }
  }

  /** @param {number} length */
  #read(length) {
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length;) {
      try {
        const count = readSync(this.#descriptor, bytes, done, length - done, null);
        if (count === 0) throw new Error('heapsample has gone');
        done += count;
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EINTR') throw error;
      }
    }
    return bytes;
  }

  /** Returns the answer to a request, or nothing if that is empty. @param {object} request @param {Uint8Array} [body] */
  #ask(request, body) {
    return this.#use(() => {
      writeSync(this.#descriptor, `${stringify({ ...request, length: body?.length ?? 0 })}\n`);
      for (let done = 0; body && done < body.length;) done += writeSync(this.#descriptor, body, done);
      const length = new DataView(this.#read(4).buffer).getUint32(0, true);
      return length > 0 ? this.#read(length) : undefined;
    });
  }

  name() {
    this.#open();
    return this.#name;
  }

  /** @param {string} lines */
  send(lines) {
    this.#use(() => writeSync(this.#descriptor, lines));
  }

  /** @param {Uint8Array} wasm @param {import('../types.js').Request} module */
  rewrite(wasm, module) {
    return this.#ask({ request: 'rewrite', module }, wasm);
  }

  settle() {
    this.#ask({ request: 'settle' });
  }

  /** Says that a worker has ended while its process runs on. @param {number} thread */
  workerEnded(thread) {
    if (this.#identity.connected[0]) this.#ask({ request: 'worker ended', threads: [thread] });
  }

  /** Returns nothing if the file cannot be read. It also notices a request for a collection. */
  wantedInterval() {
    try {
      const length = withRealFiles(() => readSync(this.#intervalFile ??= openSync(this.#settings.intervalFile, 'r'), this.#wanted, 0, 16, 0));
      if (length < 16) return undefined;
    } catch {
      return undefined;
    }
    const before = this.#requests;
    this.#requests = this.#wanted.getFloat64(8, true);
    if (before !== undefined && before !== this.#requests) this.#on.requested();
    return this.#wanted.getFloat64(0, true);
  }
}

exports.Connection = Connection;
