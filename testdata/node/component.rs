//! A component whose heap is known. It follows the canonical ABI by hand, so it needs no crate.

use std::alloc::{alloc, realloc, Layout};
use std::hint::black_box;

/// The host takes room for a string argument here.
#[no_mangle]
pub unsafe extern "C" fn cabi_realloc(old: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    match (old_size, size) {
        (0, 0) => align as *mut u8,
        (0, _) => alloc(Layout::from_size_align_unchecked(size, align)),
        _ => realloc(old, Layout::from_size_align_unchecked(old_size, align), size),
    }
}

#[inline(never)]
fn leak(size: usize) {
    black_box(Vec::<u8>::with_capacity(size).leak());
}

/// Keeps count blocks, each 1000 times as long as the text, and frees all else.
#[no_mangle]
pub unsafe extern "C" fn keep(count: u32, text: *mut u8, length: usize) -> u32 {
    let text = String::from_raw_parts(text, length, length);
    for _ in 0..count {
        black_box(text.repeat(10));
        leak(1000 * text.len());
    }
    count
}
