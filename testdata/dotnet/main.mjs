// Runs Known.dll, in Node or in a page. The arguments go to its Main. With "quit", it ends by process.exit.
import { dotnet } from './dotnet.js';

const args = globalThis.process?.argv.slice(2) ?? ['known'];
const runtime = await dotnet.create();
const status = await runtime.runMain('Known.dll', args);
console.log(`finished with ${status}`);
if (args[0] === 'quit') process.exit(5);
