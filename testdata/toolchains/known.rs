// Leaves the same blocks as known.c. With --cfg bump it has a global allocator
// of its own.
#![cfg_attr(target_os = "unknown", no_main)]
use std::alloc::{alloc, dealloc, Layout};
use std::mem::forget;
use std::ptr::{addr_of_mut, read_volatile, write_volatile};

// Volatile, so that no allocation is removed and no size is folded.
static mut SINK: *const u8 = std::ptr::null();
fn hold(p: *const u8) {
    unsafe { write_volatile(addr_of_mut!(SINK), p) }
}
fn opaque(n: usize) -> usize {
    unsafe { read_volatile(&n) }
}
fn keep(v: Vec<u8>) {
    hold(v.as_ptr());
    forget(v);
}

#[inline(never)]
fn plain() {
    let garbage: [Vec<u8>; 1000] = [(); 1000].map(|_| Vec::with_capacity(opaque(3000)));
    garbage.iter().for_each(|v| hold(v.as_ptr()));
    drop(garbage);
    for _ in 0..100 {
        keep(Vec::with_capacity(opaque(1001)));
    }
}

#[inline(never)]
fn zeroed() {
    for _ in 0..10 {
        hold(vec![0u8; opaque(1500)].as_ptr());
        keep(vec![0u8; opaque(7028)]);
    }
}

#[inline(never)]
fn resized() {
    let mut vectors = [Vec::new(), Vec::new(), Vec::new()];
    for n in (2000..=20000).step_by(2000) {
        for v in &mut vectors {
            v.reserve_exact(opaque(n));
            hold(v.as_ptr());
        }
    }
    for v in vectors {
        keep(v);
        let mut shrunk = Vec::with_capacity(opaque(9000));
        hold(shrunk.as_ptr());
        shrunk.shrink_to(opaque(5000));
        keep(shrunk);
    }
}

#[inline(never)]
fn aligned() {
    let layout = |size, align| Layout::from_size_align(opaque(size), opaque(align)).unwrap();
    unsafe {
        (0..20).for_each(|_| hold(alloc(layout(2560, 256))));
        (0..10).for_each(|_| hold(alloc(layout(4020, 4096))));
        let garbage = [(); 1000].map(|_| alloc(layout(4096, 4096)));
        for p in garbage {
            hold(p);
            dealloc(p, layout(4096, 4096));
        }
    }
}

#[cfg_attr(target_os = "unknown", export_name = "_start")]
pub fn main() {
    plain();
    zeroed();
    resized();
    aligned();
}

#[cfg(bump)]
mod bump {
    use std::alloc::{GlobalAlloc, Layout};
    use std::arch::wasm32::memory_grow;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    struct Bump {
        next: AtomicUsize,
    }

    #[global_allocator]
    static BUMP: Bump = Bump { next: AtomicUsize::new(0) };

    unsafe impl GlobalAlloc for Bump {
        #[inline(never)]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if self.next.load(Relaxed) == 0 {
                self.next.store(memory_grow(0, 256) << 16, Relaxed);
            }
            let start = (self.next.load(Relaxed) + layout.align() - 1) & !(layout.align() - 1);
            self.next.store(start + layout.size(), Relaxed);
            start as *mut u8
        }

        #[inline(never)]
        unsafe fn dealloc(&self, p: *mut u8, _: Layout) {
            unsafe { std::ptr::write_volatile(p, 0) }
        }
    }
}
