// A guest with a known leak and known garbage. Each function that allocates also
// calls itself, which keeps the optimiser from inlining it.

class Link {
  next: Link | null = null;
  payload: StaticArray<u8> | null = null;
}

let kept: Link | null = null;
let sink: StaticArray<u8> | null = null;

// Keeps links of 8 bytes, each with 1000 bytes.
export function leak(count: i32): void {
  if (count > 1) {
    for (let i = 0; i < count; i++) leak(1);
    return;
  }
  const link = new Link();
  link.payload = new StaticArray<u8>(1000);
  link.next = kept;
  kept = link;
}

// Drops blocks of 500 bytes.
export function churn(count: i32): void {
  if (count > 1) {
    for (let i = 0; i < count; i++) churn(1);
    sink = null;
    return;
  }
  sink = new StaticArray<u8>(500);
}

export function forget(): void {
  kept = null;
}

export function main(): i32 {
  for (let round = 0; round < 10; round++) {
    leak(100);
    churn(2000);
  }
  return 42;
}
