// node workload.mjs PYODIDE-FOLDER
// Prints the CPU time of Pyodide's start, and the median of an ordinary task, in milliseconds.
import { pathToFileURL } from 'node:url';

const ROUNDS = 9;
const { loadPyodide } = await import(pathToFileURL(`${process.argv[2]}/pyodide.mjs`));
const python = await loadPyodide();
const task = python.runPython(`
import collections, json

def task():
    rows = [{"id": i, "name": f"user {i}", "tags": [f"a{i % 7}", "b"], "score": i / 2} for i in range(20_000)]
    text = json.dumps(rows)
    rows = sorted(json.loads(text), key=lambda row: (row["tags"][0], -row["score"]))
    return len(collections.Counter(text.split())) + sum(len(row["name"].upper().split()) for row in rows)

task`);

const milliseconds = ({ user, system }) => Math.round((user + system) / 1000);
const start = milliseconds(process.cpuUsage());
const rounds = Array.from({ length: ROUNDS }, () => {
  const before = process.cpuUsage();
  task();
  return milliseconds(process.cpuUsage(before));
});
console.log(`start ${start}, task ${rounds.sort((a, b) => a - b)[ROUNDS >> 1]}`);
