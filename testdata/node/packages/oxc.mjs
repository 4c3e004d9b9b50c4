import oxc from '@oxc-parser/binding-wasm32-wasi';

const sources = [1, 2, 3, 4].map((n) => 'let a = [1, 2, 3];'.repeat(500 * n));
for (const result of await Promise.all(sources.map((source) => oxc.parse('a.js', source)))) console.log(result.program.length);
