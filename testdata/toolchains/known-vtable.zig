// known.zig with an allocator that is chosen at run time, as in a library that takes
// one. Every request then goes through the allocator's table of methods.
const std = @import("std");

pub var chosen: std.mem.Allocator = undefined;

pub fn main() void {
    @as(*volatile std.mem.Allocator, &chosen).* = std.heap.wasm_allocator;
    @import("known.zig").main();
}
