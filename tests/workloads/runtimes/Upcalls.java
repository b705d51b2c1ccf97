import java.lang.foreign.*;
import java.lang.invoke.*;

/** A kind of work for Stubs, from JDK 22 on: the C library's qsort calls back into Java. */
public class Upcalls implements Stubs.Work {
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle QSORT = LINKER.downcallHandle(LINKER.defaultLookup().find("qsort").get(),
        FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.ADDRESS));
    final MemorySegment numbers = Arena.global().allocate(ValueLayout.JAVA_INT, 256), comparison;

    Upcalls() throws Exception {
        FunctionDescriptor type = FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG);
        comparison = LINKER.upcallStub(MethodHandles.lookup().findStatic(Upcalls.class, "compare", type.toMethodType()), type, Arena.global());
    }

    static int compare(long a, long b) {
        return Long.compare(a, b);
    }

    public void run() {
        try {
            QSORT.invokeExact(numbers, 256L, 4L, comparison);
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
    }
}
