// node node.mjs WORKLOAD VARIANT wall|cpu
// Prints 0 once the workload is set up. Then it does a round for each line of its input, which says
// what part of the work to do, and prints the milliseconds that it took.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { workloads } from './workloads.mjs';

const [name, variant, clock] = process.argv.slice(2);
const url = (/** @type {string} */ file) => new URL(file, import.meta.url);
const require = createRequire(import.meta.url);

function now() {
  if (clock === 'wall') return performance.now();
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const round = await workloads[name]({ url, bytes: (file) => readFile(url(file)), script: async (file) => require(`./${file}`) }, variant);
console.log(0);
for await (const part of createInterface({ input: process.stdin })) {
  const start = now();
  await round(Number(part));
  console.log(now() - start);
}
process.exit();
