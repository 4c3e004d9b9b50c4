// A program whose heap is known. Sizes are Mono's on wasm32: an object has a header of 8 bytes,
// an array one of 16 and a string one of 12, and each is rounded up to a multiple of 8.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Depot
{
    class Crate { public Crate Next; public long A, B, C, D; } // 48 bytes
    class Scrap { public long A, B; }                          // 24
    class Größe { public long A; }                             // 16
    struct Spot { public int X, Y; }                           // 16 in a box
    class Shelf { public class Slot<K, V> { public K Key; public V Value; } }
    class Mortal { public byte[] Load = new byte[240]; ~Mortal() { } }
    class Reflected { public Reflected() { Program.Keep(new int[500]); } }
    static class Lazy { public static readonly float[] Table; static Lazy() { Table = new float[3000]; } }

    static class Program
    {
        static readonly List<object> kept = new List<object>(20000);
        static Crate crates;
        static object sink;

        // netstandard lacks this method.
        static readonly Func<long> counted = (Func<long>)Delegate.CreateDelegate(
            typeof(Func<long>), typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread"));

        [MethodImpl(NoInlining)] public static void Keep(object o) => kept.Add(o);

        [MethodImpl(NoInlining)]
        static void KeepCrates() { for (int i = 0; i < 30000; i++) crates = new Crate { Next = crates }; }

        [MethodImpl(NoInlining)]
        static void KeepLargeArrays() { for (int i = 0; i < 40; i++) Keep(new byte[100000 - 16]); Keep(new byte[3000000 - 16]); }

        [MethodImpl(NoInlining)]
        static void KeepStrings() { for (int i = 0; i < 2000; i++) Keep(new string('x', 121)); } // 256

        [MethodImpl(NoInlining)]
        static void KeepBoxes() { for (int i = 0; i < 5000; i++) Keep(new Spot { X = i }); }

        [MethodImpl(NoInlining)]
        static void KeepGenerics()
        {
            for (int i = 0; i < 300; i++)
            {
                Keep(new Shelf.Slot<string, List<Spot[]>>()); // 16
                Keep(new Größe());
                Keep(new double[5, 5]); // 16, 200, and 16 for the bounds
            }
        }

        [MethodImpl(NoInlining)]
        static void KeepByReflection()
        {
            for (int i = 0; i < 100; i++) typeof(Reflected).GetConstructor(Type.EmptyTypes).Invoke(null);
        }

        [MethodImpl(NoInlining)] static void KeepInStaticConstructor() => sink = Lazy.Table;

        [MethodImpl(NoInlining)]
        static void Throw(int depth) { if (depth == 0) throw new InvalidOperationException(); Throw(depth - 1); }

        [MethodImpl(NoInlining)]
        static void KeepAfterCatch()
        {
            var method = typeof(Program).GetMethod(nameof(Throw), BindingFlags.Static | BindingFlags.NonPublic);
            for (int i = 0; i < 50; i++)
            {
                try { if (i % 2 == 0) Throw(4); else method.Invoke(null, new object[] { 2 }); }
                catch (Exception) { Keep(new short[492]); } // 1000
            }
        }

        [MethodImpl(NoInlining)]
        static void KeepInFinally() { try { Throw(3); } finally { Keep(new uint[246]); } } // 1000

        [MethodImpl(NoInlining)] static bool KeepInFilter() { Keep(new ushort[492]); return true; } // 1000

        [MethodImpl(NoInlining)]
        static void Unwind() { for (int i = 0; i < 10; i++) try { KeepInFinally(); } catch (Exception) when (KeepInFilter()) { } }

        [MethodImpl(NoInlining)] static void KeepNative() => Marshal.AllocHGlobal(2000000);

        [MethodImpl(NoInlining)]
        static void DropScrap(int count) { for (int i = 0; i < count; i++) sink = new Scrap(); sink = null; }

        [MethodImpl(NoInlining)]
        static void DropFinalizable() { for (int i = 0; i < 1000; i++) sink = new Mortal(); sink = null; }

        // These outlive a collection of the whole heap, and then one of the nursery.
        [MethodImpl(NoInlining)]
        static void DropWhenOld()
        {
            var old = new long[1000][];
            for (int i = 0; i < old.Length; i++) old[i] = new long[126]; // 1024
            sink = old;
            GC.Collect();
            sink = null;
        }

        [MethodImpl(NoInlining)]
        static void Work()
        {
            KeepCrates(); KeepLargeArrays(); KeepStrings(); KeepBoxes(); KeepGenerics(); KeepByReflection();
            KeepInStaticConstructor(); KeepAfterCatch(); Unwind(); KeepNative();
            DropWhenOld(); DropFinalizable(); DropScrap(60000);
            GC.Collect(0);
        }

        // Ordinary work, for measuring the cost: text, collections and calls.
        [MethodImpl(NoInlining)]
        static int Ordinary(int rounds)
        {
            var counts = new Dictionary<string, List<int>>();
            for (int i = 0; i < rounds; i++)
            {
                string key = "item " + (i * 7919 % 5003);
                if (!counts.TryGetValue(key, out var list)) counts[key] = list = new List<int>();
                list.Add(key.ToUpperInvariant().Split(' ').Length + Fibonacci(6));
            }
            return counts.Count;
        }

        // Fills the memory, and then lets it all go.
        [MethodImpl(NoInlining)]
        static int Exhaust()
        {
            try { for (;;) Keep(new byte[200 << 20]); }
            catch (OutOfMemoryException) { Console.WriteLine("kept " + kept.Count); kept.Clear(); }
            return 0;
        }

        static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

        static int Main(string[] args)
        {
            int count = args.Length > 1 ? int.Parse(args[1]) : 0;
            switch (args[0])
            {
                case "new": DropScrap(count); return 0;
                case "exhaust": return Exhaust();
                case "ordinary": return Ordinary(count) == 5003 ? 0 : 1;
            }
            // The first calls make what later ones need, so that between the two counts only Work allocates.
            counted();
            long before = counted();
            Work();
            long after = counted();
            Console.WriteLine("counted " + (after - before));
            if (args[0] == "exit") Environment.Exit(7);
            return 0;
        }
    }
}
