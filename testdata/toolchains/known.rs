// Leaves the same blocks as known.c. It takes these values of --cfg:
//
//   bump, classes, counting  a global allocator of its own, as described at each
//   apart                    the methods of "classes" are never inlined
//   boxes                    it also frees blocks whose size the compiler knows
//   bindgen                  it has the exports that wasm-bindgen adds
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
    #[cfg(boxes)]
    boxes();
}

#[cfg(boxes)]
#[inline(never)]
fn boxes() {
    let garbage = [(); 500].map(|_| Box::new([1u8; 200]));
    for block in garbage {
        hold(block.as_ptr());
    }
}

#[cfg(bindgen)]
mod bindgen {
    use std::alloc::{alloc, dealloc, Layout};

    #[no_mangle]
    unsafe extern "C" fn __wbindgen_malloc(size: usize, align: usize) -> *mut u8 {
        let block = alloc(Layout::from_size_align_unchecked(size, align));
        if block.is_null() {
            std::process::abort();
        }
        block
    }

    #[no_mangle]
    unsafe extern "C" fn __wbindgen_free(block: *mut u8, size: usize, align: usize) {
        if size > 0 {
            dealloc(block, Layout::from_size_align_unchecked(size, align));
        }
    }
}

// The default allocator, behind a count of the bytes in use.
#[cfg(counting)]
mod counting {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    struct Counting;

    #[global_allocator]
    static COUNTING: Counting = Counting;
    #[no_mangle]
    static IN_USE: AtomicUsize = AtomicUsize::new(0);

    unsafe impl GlobalAlloc for Counting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            IN_USE.fetch_add(layout.size(), Relaxed);
            System.alloc(layout)
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            IN_USE.fetch_sub(layout.size(), Relaxed);
            System.dealloc(block, layout)
        }
    }
}

// A list of free blocks for each power of two. Its dealloc is small enough to inline.
#[cfg(classes)]
mod classes {
    use std::alloc::{GlobalAlloc, Layout};
    use std::arch::wasm32::memory_grow;
    use std::cell::Cell;

    struct Classes {
        lists: [Cell<usize>; 32],
        next: Cell<usize>,
    }
    unsafe impl Sync for Classes {}

    #[global_allocator]
    static CLASSES: Classes = Classes { lists: [const { Cell::new(0) }; 32], next: Cell::new(0) };

    fn slot(layout: Layout) -> usize {
        layout.size().max(layout.align()).max(4).next_power_of_two()
    }

    unsafe impl GlobalAlloc for Classes {
        #[cfg_attr(apart, inline(never))]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let slot = slot(layout);
            let list = &self.lists[slot.trailing_zeros() as usize];
            let first = list.get();
            if first != 0 {
                list.set(*(first as *const usize));
                return first as *mut u8;
            }
            if self.next.get() == 0 {
                self.next.set(memory_grow(0, 256) << 16);
            }
            let start = self.next.get().next_multiple_of(slot);
            self.next.set(start + slot);
            start as *mut u8
        }

        #[cfg_attr(apart, inline(never))]
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            let list = &self.lists[slot(layout).trailing_zeros() as usize];
            *(block as *mut usize) = list.replace(block as usize);
        }
    }
}

// Hands out ever higher addresses, and reuses nothing.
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
