// Loads known.py and its extension into Pyodide. read returns the bytes of a file in this folder.
export async function start(python, read) {
  globalThis.callBack = function betweenPythons(callback) {
    callback();
  };
  python.FS.writeFile('/extension.so', await read('extension.wasm'));
  python.FS.writeFile('known.py', await read('known.py'));
  return python.pyimport('known');
}
