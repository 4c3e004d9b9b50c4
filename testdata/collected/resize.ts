// A WASI command that resizes blocks, managed and not.

const numbers = new Array<i32>();

export function push(count: i32): void {
  for (let i = 0; i < count; i++) numbers.push(i);
}

export function unmanaged(rounds: i32): void {
  for (let i = 0; i < rounds; i++) {
    heap.free(heap.realloc(heap.alloc(100), 5000));
    heap.realloc(heap.alloc(10), 300);
  }
}

push(100000);
unmanaged(50);
console.log("pushed " + numbers.length.toString());
