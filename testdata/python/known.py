"""A program whose heap is known. It prints Python's own account of it, as one line of JSON."""
import asyncio
import ctypes
import gc
import itertools
import json
import sys
import weakref

import _tracemalloc as tracemalloc  # which is quicker to load
import js
from pyodide.ffi import can_run_sync, run_sync

kept = []
stacks = {}
sizes = itertools.count(4_200_000)
EMPTY = sys.getsizeof(b"")


def stack_of(frame):
    while frame:
        yield f"{frame.f_code.co_qualname} {frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back


def expect(overhead=EMPTY, inner=()):
    """Returns a new size, and notes that the caller's line makes one block of it."""
    size = next(sizes) + EMPTY
    stacks[size] = [*inner, *stack_of(sys._getframe(1))][::-1]
    return size - overhead


class Caché:
    def __init__(self, last):
        if last:
            kept.append(bytes(expect()))

    @property
    def 日本(self):
        return bytes(expect())


class Text(str):
    pass


def generator():
    yield bytes(expect())
    try:
        yield None
    except KeyError:
        yield bytes(expect())


def delegate():
    yield from generator()


def recurse(depth):
    return recurse(depth - 1) if depth else bytes(expect())


def recurse_through_c(depth):
    return max(map(recurse_through_c, [depth - 1])) if depth else bytes(expect())


def calls():
    for i in range(200):  # enough for the interpreter to specialise the call
        Caché(i == 199)
    kept.append(Caché(False).日本)
    kept.append(next(steps := delegate()))
    next(steps)
    kept.append(steps.throw(KeyError()))
    sorted([1], key=lambda _: kept.append(bytes(expect())))
    kept.extend(bytes(expect()) for _ in range(2))
    kept.append(recurse(60))
    kept.append(recurse_through_c(60))
    js.callBack(lambda: kept.append(bytes(expect())))
    renamed = recurse.__code__.replace(co_qualname=Text("renamed 🐍"), co_firstlineno=70_000)
    kept.append(type(recurse)(renamed, globals())(0))


def short_lived_code():
    """Each code object is freed at once, so the next one is likely to have its address."""
    for i in range(10, 30):
        scope = dict(globals())
        exec(compile("\n" * (i % 3) + f"def f{i}(): kept.append(bytes(expect()))\nf{i}()", f"<made {i}>", "exec"), scope)
        scope.clear()


def extension():
    holding, releasing = ctypes.PyDLL("/extension.so"), ctypes.CDLL("/extension.so")  # the global lock
    releasing.extension_malloc(expect(0, ["extension_malloc"]))
    holding.extension_bytes(expect(EMPTY, ["extension_bytes"]))
    holding.extension_calls(ctypes.py_object(lambda: kept.append(bytes(expect()))))


async def coroutine():
    await asyncio.sleep(0)
    kept.append(bytes(expect()))
    if can_run_sync():  # the engine can switch stacks
        run_sync(asyncio.sleep(0.001))
        kept.append(bytes(expect()))


async def awaiting():
    await coroutine()


def leak():
    """Most of its bytes are in large blocks, so that the error of sampling is about 1%."""
    return [{"id": str(i) * 50, "row": [i + 0.5] * (40 if i % 300 else 500_000)} for i in range(30_000)]


def traced_leak():
    gc.collect()
    tracemalloc.start()
    rows = leak()
    traced = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return traced if rows else 0


class Noisy:
    def __del__(self):
        print("finalized")


def cleans_up(cycle):
    try:
        yield
    finally:
        print("closed")


def garbage():
    """Leaves a cycle that prints three lines if Python collects it."""
    cycle = Noisy()
    cycle.me, cycle.ballast, cycle.steps = cycle, bytes(5_000_000), cleans_up(cycle)
    next(cycle.steps)
    kept.append(weakref.ref(cycle, lambda _: print("called back")))


def snapshot(name):
    if hasattr(js, "heapsample"):
        js.heapsample.snapshot(name)
    else:
        gc.collect()


async def main():
    calls()
    short_lived_code()
    extension()
    await asyncio.gather(awaiting(), awaiting())
    traced = traced_leak()
    kept.append(leak())
    print(json.dumps({"version": sys.version.split()[0], "stacks": stacks, "traced": traced}))
    gc.set_threshold(0)  # no collection but those that are asked for
    garbage()
    snapshot("named")
    garbage()
    kept.append(Noisy())
    gc.disable()


def after_the_end():
    """What survives the last collection still has its finalizer, and the collector is as it was."""
    kept.pop()
    print("enabled:", gc.isenabled())


def damaged():
    """For a moment, the running code object claims to be of another type."""
    its_type = ctypes.c_uint32.from_address(id(damaged.__code__) + 4)
    right, its_type.value = its_type.value, id(int)
    kept.append(bytes(6_000_000))
    its_type.value = right
    kept.append(bytes(7_000_000))


def knots():
    """Leaves garbage that only a generator's finalizer can free."""
    def steps(ballast):
        _itself = yield
        yield

    gc.set_threshold(0)
    knot = steps(bytes(5_000_000))
    next(knot)
    knot.send(knot)


def troubles():
    gc.disable()
    garbage()
    snapshot("disabled")
    damaged()
    print("unharmed", flush=True)
    ctypes.PyDLL(None).abort()
