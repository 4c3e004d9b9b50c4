// Loads heap.wasm in each way that a place may, and leaves blocks of known sizes.
const address = import.meta.url.replace(/js$/, 'wasm'); // a worklet has no URL class

export const fetchBytes = async () => (await fetch(address)).arrayBuffer();

export const load = async () => (await WebAssembly.instantiateStreaming(fetch(address))).instance.exports;

export const loadAtOnce = (bytes) => new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;

// An instance that is collected takes its heap along.
const kept = [];

export function hold(heap, size) {
  kept.push(heap);
  const spare = heap.keep_block(77);
  heap.churn(20);
  heap.keep_block(size);
  heap.drop_block(spare);
}

// holdTwice leaves size bytes in one instance, and size + 1 in another that it compiles without waiting.
export async function holdTwice(size, bytes) {
  hold(bytes ? (await WebAssembly.instantiate(bytes)).instance.exports : await load(), size);
  hold(loadAtOnce(bytes ?? await fetchBytes()), size + 1);
}

// takeOver frees the block that another thread has left in a shared memory, and leaves one for the next.
export function takeOver({ module, memory, block }) {
  const heap = new WebAssembly.Instance(module, { env: { memory } }).exports;
  kept.push(heap);
  heap.drop_block(block);
  return { module, memory, block: heap.keep_block(12000) };
}
