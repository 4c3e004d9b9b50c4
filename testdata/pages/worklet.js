import { holdTwice, takeOver } from './heap.js';

globalThis.registerProcessor('holder', class extends globalThis.AudioWorkletProcessor {
  constructor({ processorOptions: { size, bytes, shared } }) {
    super();
    holdTwice(size, bytes).then(() => this.port.postMessage(takeOver(shared)));
  }

  process() {
    return true;
  }
});
