'use strict';
// A list that does not keep its members alive.

const later = globalThis.setTimeout;

/**
 * A new WeakRef does keep its target until the app next returns to the event loop. So that a loop
 * which makes and drops instances cannot run out of memory, only so many are listed in one turn.
 */
const MOST_IN_A_TURN = 16;

/** @template {object} T */
class Roster {
  /** @type {Set<WeakRef<T>>} */
  #references = new Set();
  /** @type {FinalizationRegistry<WeakRef<T>>} */
  #collected = new FinalizationRegistry((reference) => this.#references.delete(reference));
  #inThisTurn = 0;

  /** @param {T} member */
  add(member) {
    if (this.#inThisTurn === MOST_IN_A_TURN) return;
    if (this.#inThisTurn++ === 0) {
      /** @type {any} */
      const timer = later?.(() => (this.#inThisTurn = 0));
      timer?.unref?.();
    }
    const reference = new WeakRef(member);
    this.#references.add(reference);
    this.#collected.register(member, reference);
  }

  members() {
    return [...this.#references].flatMap((reference) => reference.deref() ?? []);
  }
}

exports.Roster = Roster;
