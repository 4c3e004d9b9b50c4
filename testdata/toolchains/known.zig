// Leaves the same blocks as known.c, in std.heap.wasm_allocator.
const std = @import("std");
const root = @import("root");
const heap = if (@hasDecl(root, "chosen")) &root.chosen else std.heap.wasm_allocator;

// Volatile, so that no allocation is removed and no size is folded.
var sink: usize = 0;
var held: [1000][]u8 = undefined;

fn hold(block: []u8) []u8 {
    @as(*volatile usize, &sink).* = @intFromPtr(block.ptr);
    return block;
}

fn unknown(n: usize) usize {
    @as(*volatile usize, &sink).* = n;
    return @as(*volatile usize, &sink).*;
}

noinline fn plain() !void {
    for (&held) |*block| block.* = hold(try heap.alloc(u8, unknown(3000)));
    for (held) |block| heap.free(block);
    for (0..100) |_| _ = hold(try heap.alloc(u8, unknown(1001)));
    for (0..10) |_| {
        heap.free(hold(try heap.alloc(u8, unknown(1500))));
        _ = hold(try heap.alloc(u8, unknown(7028)));
    }
}

noinline fn resized() !void {
    for (held[0..3]) |*block| block.* = hold(try heap.alloc(u8, unknown(2000)));
    for (2..11) |step| {
        for (held[0..3]) |*block| block.* = hold(try heap.realloc(block.*, unknown(2000 * step)));
    }
    for (0..3) |_| _ = hold(try heap.realloc(hold(try heap.alloc(u8, unknown(9000))), unknown(5000)));
}

noinline fn aligned() !void {
    const page = comptime std.mem.Alignment.fromByteUnits(4096);
    for (0..20) |_| _ = hold(try heap.alignedAlloc(u8, .fromByteUnits(256), unknown(2560)));
    for (0..10) |_| _ = hold(try heap.alignedAlloc(u8, page, unknown(4020)));
    for (&held) |*block| block.* = hold(try heap.alignedAlloc(u8, page, unknown(4096)));
    for (held) |block| heap.free(@as([]align(4096) u8, @alignCast(block)));
}

pub fn main() void {
    plain() catch @trap();
    resized() catch @trap();
    aligned() catch @trap();
}
