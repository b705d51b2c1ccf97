import java.util.concurrent.locks.LockSupport;

/** Virtual threads that compute after they have parked, each under callers that it knows: `Parked MILLISECONDS`. */
public class Parked {
    static volatile long sink;
    static volatile Object garbage;
    static volatile boolean isOver;
    static final Object monitor = new Object();

    static void burn(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++) { value = value * 31 + (value >>> 7); }
        sink = value;
    }

    static void pause() {
        garbage = new byte[20000];
        if (sink % 16 == 0) { LockSupport.parkNanos(1000); } else { Thread.yield(); }
    }

    static void serveOrder() {
        pause();
        burn(30000);
    }

    static void serveSearch() {
        pause();
        burn(30000);
    }

    static void serveWait() {
        synchronized (monitor) {
            try { monitor.wait(1); } catch (InterruptedException unused) { }
            pause();
        }
        burn(100000);
    }

    /** It has more arguments than there are registers, and works between returns. */
    static long descend(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        if (depth == 0) { serveSearch(); return a + b + c + d + e + f + g + h; }
        long sum = descend(depth - 1, b, c, d, e, f, g, h, a);
        burn(2000);
        return sum;
    }

    static void orders() {
        while (!isOver) { serveOrder(); } // orders
    }

    static void searches() {
        while (!isOver) { descend(12, 1, 2, 3, 4, 5, 6, 7, 8); }
    }

    static void waits() {
        while (!isOver) { serveWait(); }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable[] jobs = {Parked::orders, Parked::searches, Parked::waits};
        Thread[] threads = new Thread[2 * jobs.length];
        Thread.sleep(500);
        for (int i = 0; i < threads.length; i++) { threads[i] = Thread.ofVirtual().start(jobs[i / 2]); }
        for (int round = 0; round < 4; round++) {
            Thread.sleep(Integer.parseInt(arguments[0]) / 4);
            System.gc();
        }
        isOver = true;
        for (Thread thread : threads) { thread.join(); }
    }
}
