import { loadPyodide } from 'pyodide';

const python = (globalThis.python = await loadPyodide());
console.log(python.runPython('kept = [bytes(100000) for _ in range(500)]; sum(map(len, kept))'));
