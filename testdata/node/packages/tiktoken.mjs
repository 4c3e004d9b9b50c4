import { get_encoding } from 'tiktoken';

globalThis.encoding = get_encoding('gpt2');
console.log([...globalThis.encoding.encode('The quick brown fox jumps over the lazy dog.')]);
