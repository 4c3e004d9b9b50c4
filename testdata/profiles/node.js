// Keeps records at the bottom of a recursion, and an array at each level of it.
const kept = [];

function makeRecord(i) {
  return { id: i, name: 'record ' + i, tags: new Array(20).fill(i) };
}

function descend(levels) {
  if (levels > 0) descend(levels - 1);
  else for (let i = 0; i < 4000; i++) kept.push(makeRecord(i));
  kept.push(new Array(20000).fill(levels));
}

descend(5);
globalThis.kept = kept;
