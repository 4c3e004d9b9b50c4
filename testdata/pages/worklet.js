import { holdTwice } from './heap.js';

globalThis.registerProcessor('holder', class extends globalThis.AudioWorkletProcessor {
  constructor({ processorOptions: { size, bytes } }) {
    super();
    holdTwice(size, bytes).then(() => this.port.postMessage('held'));
  }

  process() {
    return true;
  }
});
