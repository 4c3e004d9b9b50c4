// node cost.mjs new|ordinary COUNT
// Prints the least CPU time, in milliseconds, that this thread takes for a workload of Known.dll once it is warm. For Linux.
import { readFileSync } from 'node:fs';
import { dotnet } from './dotnet.js';

const cpuTime = () => readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0] / 1e6;
const runtime = await dotnet.create();
let least = Infinity;
for (let i = 0; i < 8; i++) {
  const start = cpuTime();
  await runtime.runMain('Known.dll', process.argv.slice(2));
  least = Math.min(least, cpuTime() - start);
}
console.log(least.toFixed(1));
