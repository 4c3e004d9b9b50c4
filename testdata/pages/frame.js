import { holdTwice } from './heap.js';

await holdTwice(Number(location.search.slice(1)));
(opener ?? parent).postMessage('held', '*');
