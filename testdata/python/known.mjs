// node known.mjs PYODIDE-FOLDER main|late|knots|troubles
import { readFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { start } from './start.mjs';

const [folder, scene] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${folder}/pyodide.mjs`));
const python = await loadPyodide({ indexURL: folder });
const known = await start(python, (name) => readFile(new URL(name, import.meta.url)));
if (scene === 'late') {
  // The listener comes before the last collection, and what follows the event comes after it.
  process.on('exit', () => python.runPython('import gc; gc.collect()'));
  const { emit } = process;
  process.emit = function (name, ...args) {
    const heard = emit.call(this, name, ...args);
    if (name === 'exit') known.after_the_end();
    return heard;
  };
}
await known[scene === 'late' ? 'main' : scene]();
