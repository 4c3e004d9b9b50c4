// node assemble.mjs FRAMEWORK FOLDER
// Makes an app in FOLDER, of Known.dll and the runtime in the _framework folder of some other app.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const [framework, folder] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });
for (const own of ['Known.dll', 'main.mjs', 'cost.mjs', 'index.html']) copyFileSync(new URL(own, import.meta.url), join(folder, own));

const files = readdirSync(framework);
const assemblies = ['Known.dll'];
for (const file of files) {
  const [, runtime, extension] = /^(dotnet(?:\.native|\.runtime)?)\b.*\.(js|wasm)$/.exec(file) ?? [];
  const [, assembly] = /^((?:System|netstandard).*?)(?:\.[a-z0-9]{10})?\.wasm$/.exec(file) ?? [];
  if (assembly) assemblies.push(`${assembly}.wasm`);
  if (runtime || assembly) copyFileSync(join(framework, file), join(folder, runtime ? `${runtime}.${extension}` : `${assembly}.wasm`));
}

// .NET 10 has its configuration inside dotnet.js, and lists resources where earlier versions map them to hashes.
const listed = !files.includes('blazor.boot.json');
const resources = (names) => (listed ? names.map((name) => ({ name, virtualPath: name })) : Object.fromEntries(names.map((name) => [name, ''])));
// From .NET 9, whose files have fingerprints, the runtime starts as soon as it has its core.
const isCore = (name) => !files.includes('dotnet.native.wasm') && /CoreLib|InteropServices\.JavaScript/.test(name);
const config = {
  mainAssemblyName: 'Known.dll',
  globalizationMode: 'invariant',
  debugLevel: 0,
  resources: {
    jsModuleNative: resources(['dotnet.native.js']),
    jsModuleRuntime: resources(['dotnet.runtime.js']),
    wasmNative: resources(['dotnet.native.wasm']),
    coreAssembly: resources(assemblies.filter(isCore)),
    assembly: resources(assemblies.filter((name) => !isCore(name))),
  },
};
writeFileSync(join(folder, 'blazor.boot.json'), JSON.stringify(config));
const loader = join(folder, 'dotnet.js');
writeFileSync(loader, readFileSync(loader, 'utf8').replace(/(?<=\/\*json-start\*\/).*(?=\/\*json-end)/s, JSON.stringify(config)));
writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
