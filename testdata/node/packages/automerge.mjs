import { change, from } from '@automerge/automerge';

globalThis.doc = from({ items: [] });
for (let i = 0; i < 100; i++) globalThis.doc = change(globalThis.doc, (doc) => doc.items.push(i * i));
console.log(globalThis.doc.items.join());
