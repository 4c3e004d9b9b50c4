// Leaves blocks of a size of its own in each place that can run wasm. The query is the other origin.
import { fetchBytes, holdTwice, takeOver } from './heap.js';

const answer = (port) => new Promise((resolve) => (port.onmessage = (event) => resolve(event.data)));

function inWorker(url, message) {
  const worker = new Worker(url, { type: 'module' });
  worker.postMessage(message);
  return answer(worker);
}

function inFrame(url, sandbox) {
  const frame = Object.assign(document.createElement('iframe'), { src: url });
  if (sandbox) frame.sandbox = sandbox;
  document.body.append(frame);
  return new Promise((resolve) => addEventListener('message', (event) => event.source === frame.contentWindow && resolve()));
}

function inSharedWorker(size) {
  const { port } = (globalThis.shared = new SharedWorker('worker.js', { type: 'module' }));
  port.postMessage({ size });
  return answer(port);
}

async function inServiceWorker(size) {
  const controlled = new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = resolve));
  await navigator.serviceWorker.register('service.js', { type: 'module' });
  await controlled;
  navigator.serviceWorker.controller.postMessage({ size });
  return answer(navigator.serviceWorker);
}

async function inWorklet(size, shared) {
  const context = (globalThis.audio = new AudioContext());
  await context.audioWorklet.addModule('worklet.js');
  globalThis.node = new AudioWorkletNode(context, 'holder', { processorOptions: { size, shared, bytes: await fetchBytes() } });
  return answer(globalThis.node.port);
}

// A shared memory goes from thread to thread, each time in another way.
async function handOver() {
  let shared = await inWorker('worker.js', { shared: { module: await WebAssembly.compileStreaming(fetch('shared.wasm')) } });
  const { port1, port2 } = new MessageChannel();
  new Worker('worker.js', { type: 'module' }).postMessage({ channel: port2 }, [port2]);
  port1.postMessage({ shared });
  shared = await inWorklet(10000, await answer(port1));
  if (Object.keys(shared).length !== 3) throw new Error(`the message has ${Object.keys(shared)}`);
  takeOver(shared);
}

const blob = new Blob([`import "${new URL('worker.js', location)}";`], { type: 'text/javascript' });
await inServiceWorker(1000); // from here on, it answers every request of the page's
await Promise.all([
  holdTwice(2000),
  inFrame('frame.html?3000'),
  inFrame(`${location.search.slice(1)}/frame.html?4000`),
  inFrame('frame.html?5000', 'allow-scripts'),
  inWorker('worker.js', { size: 6000, nested: { size: 7000 } }),
  inWorker(URL.createObjectURL(blob), { size: 8000 }),
  inSharedWorker(9000),
  handOver(),
  inWorker('worker.js', { size: 11000, module: await WebAssembly.compile(await fetchBytes()) }),
]);
console.log(`done, isolated: ${crossOriginIsolated}`);
