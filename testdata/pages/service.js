// A service worker that answers every request itself, and refuses those that it does not know.
import { holdTwice } from './heap.js';

addEventListener('activate', (event) => event.waitUntil(self.clients.claim()));
addEventListener('fetch', (event) => {
  const known = /\.(html|js|wasm)$/.test(new URL(event.request.url).pathname);
  event.respondWith(known ? fetch(event.request) : new Response('offline'));
});
addEventListener('message', (event) => event.waitUntil(holdTwice(event.data.size).then(() => event.source.postMessage('held'))));
