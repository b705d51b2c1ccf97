// Orders SECONDS: runs code that .NET compiles as it goes, and precompiled code of its libraries.
using System;
using System.Linq;
using System.Runtime.CompilerServices;

namespace Shop;

static class Orders
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Checksum(int rounds)
    {
        long sum = 1;
        for (int i = 0; i < rounds; i++)
            sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static string Report(int count) =>
        string.Join(",", Enumerable.Range(0, count).Select(id => $"item-{id * 7919 % 1000}").Order(StringComparer.Ordinal));

    static void Main(string[] arguments)
    {
        for (var end = DateTime.UtcNow.AddSeconds(double.Parse(arguments[0])); DateTime.UtcNow < end;)
        {
            Checksum(100000);
            Report(2000);
        }
    }
}
