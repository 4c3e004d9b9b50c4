// known.zig with its allocator chosen at run time, and then objects of one size that go
// straight to std.heap.wasm_allocator. The compiler works out their size class.
const std = @import("std");

pub var chosen: std.mem.Allocator = undefined;
var objects: [500]*[200]u8 = undefined;

noinline fn destroyAll() void {
    for (&objects) |*object| std.heap.wasm_allocator.destroy(@as(*volatile *[200]u8, object).*);
}

pub fn main() void {
    @as(*volatile std.mem.Allocator, &chosen).* = std.heap.wasm_allocator;
    @import("known.zig").main();
    for (&objects) |*object| object.* = chosen.create([200]u8) catch @trap();
    destroyAll();
}
