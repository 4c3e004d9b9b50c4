// Leaves 1 MiB live in a Vec, from a trait method that is inlined.
#![no_std]
extern crate alloc;
use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};

struct Pages;

unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        (core::arch::wasm32::memory_grow(0, layout.size() / 65536 + 1) * 65536) as *mut u8
    }
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static PAGES: Pages = Pages;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

struct Crate(Vec<u8>);

impl From<usize> for Crate {
    #[inline(always)]
    fn from(size: usize) -> Crate { // decl:from
        Crate(Vec::with_capacity(size)) // call:from
    }
}

#[inline(never)]
fn receive(size: usize) -> *const u8 { // decl:receive
    Crate::from(size).0.leak().as_ptr() // call:receive
}

#[no_mangle]
pub extern "C" fn run(size: usize) -> *const u8 {
    receive(size)
}
