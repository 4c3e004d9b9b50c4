import { readFileSync } from 'node:fs';

const { exports } = (await WebAssembly.instantiate(readFileSync('node_modules/@dprint/toml/plugin.wasm'))).instance;
function send(text) {
  const address = exports.clear_shared_bytes(text.length);
  Buffer.from(exports.memory.buffer).write(text, address);
}

send('{"plugin":{},"global":{}}');
exports.register_config(1);
send('a.toml');
exports.set_file_path();
send('[table]\nkey   =  1\n');
exports.format(1);
const length = exports.get_formatted_text();
console.log(Buffer.from(exports.memory.buffer, exports.get_shared_bytes_ptr(), length).toString());
