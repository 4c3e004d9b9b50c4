'use strict';
// The agent comes in through NODE_OPTIONS. It takes itself out of that variable, so that the app
// sees its own value, and puts itself back for each process and worker that the app starts,
// whatever environment the app gives them.

const childProcess = require('node:child_process');
const { existsSync } = require('node:fs');
const { replaceFunction } = require('../replace.js');
const { withRealFiles } = require('./files.js');

const { env } = process;
const UNDER_PERMISSIONS = process.permission !== undefined;

class Inheritance {
  #settings;

  /** @param {import('./index.js').Settings} settings */
  constructor(settings) {
    this.#settings = settings;
  }

  hide() {
    const { shims } = this.#settings;
    for (const option of [this.#settings.option, this.#settings.restricted]) {
      if (env.NODE_OPTIONS === option) delete env.NODE_OPTIONS;
      else if (env.NODE_OPTIONS?.includes(option)) env.NODE_OPTIONS = env.NODE_OPTIONS.replaceAll(`${option} `, '').replaceAll(option, '');
    }
    if (env.PATH?.includes(`${shims}:`)) env.PATH = env.PATH.replaceAll(`${shims}:`, '');
  }

  /**
   * Returns the variables to change in an environment.
   * @param {NodeJS.ProcessEnv} given @param {unknown[]} command
   * @returns {Record<string, string>}
   */
  #changes(given, command) {
    const { preload, shims, permissionFlag } = this.#settings;
    if (!UNDER_PERMISSIONS && !withRealFiles(() => existsSync(preload))) return {}; // the temporary folder has been cleared
    const words = command.flat().filter((word) => typeof word === 'string').join(' ');
    const restricted = UNDER_PERMISSIONS || new RegExp(permissionFlag).test(`${given.NODE_OPTIONS} ${words}`);
    const option = restricted ? this.#settings.restricted : this.#settings.option;
    const NODE_OPTIONS = given.NODE_OPTIONS === undefined ? option : `${option} ${given.NODE_OPTIONS}`;
    // A shell command such as "NODE_OPTIONS=--experimental-vm-modules jest" would drop the agent.
    return words.includes('NODE_OPTIONS=') && given.PATH ? { NODE_OPTIONS, PATH: `${shims}:${given.PATH}` } : { NODE_OPTIONS };
  }

  /**
   * Starts a process or a worker in such a way that it has the agent.
   * @template T
   * @param {any} options The app's, in which env may be missing or a symbol.
   * @param {unknown[]} command
   * @param {(options: any) => T} start
   */
  passOn(options, command, start) {
    if (typeof options?.env === 'object' && options.env !== null) {
      /** @type {NodeJS.ProcessEnv} */
      const given = {};
      for (const name in options.env) given[name] = options.env[name];
      return start({ ...options, env: { ...given, ...this.#changes(given, command) } });
    }
    const current = process.env, changes = this.#changes(current, command);
    const before = Object.keys(changes).map((name) => /** @type {const} */ ([name, current[name]]));
    Object.assign(current, changes);
    try {
      return start(options);
    } finally {
      for (const [name, value] of before) {
        if (value === undefined) delete current[name];
        else current[name] = value;
      }
    }
  }

  followChildren() {
    // Every asynchronous way to start a process comes here, with its environment made up.
    replaceFunction(childProcess.ChildProcess.prototype, 'spawn', (original, self, [options, ...rest]) => {
      if (!Array.isArray(options?.envPairs)) return Reflect.apply(original, self, [options, ...rest]);
      const given = Object.fromEntries(options.envPairs.map((/** @type {string} */ pair) => pair.split(/=(.*)/s, 2)));
      const envPairs = Object.entries({ ...given, ...this.#changes(given, options.args ?? []) }).map(([name, value]) => `${name}=${value}`);
      return Reflect.apply(original, self, [{ ...options, envPairs }, ...rest]);
    });
    replaceFunction(process, 'execve', (original, self, [file, args = [], given = process.env]) =>
      this.passOn({ env: given }, [args], (options) => Reflect.apply(original, self, [file, args, options.env])));
    for (const name of ['spawnSync', 'execSync', 'execFileSync']) {
      replaceFunction(childProcess, name, (original, self, args) => {
        const at = args.findIndex((arg, i) => i > 0 && typeof arg === 'object' && arg !== null && !Array.isArray(arg));
        return this.passOn(args[at], args, (options) => Reflect.apply(original, self, at < 0 ? args : args.with(at, options)));
      });
    }
  }
}

exports.Inheritance = Inheritance;
