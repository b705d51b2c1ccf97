package shop.mill;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Java work of known shapes: `Known MODE`. A comment that ends a line is how the tests find it. */
public class Known {
    static volatile long sink;

    /** Kept for `shares`, where looking it up would take a quarter of the time on a fast CPU. */
    static ThreadMXBean threads;

    static long now() {
        return (threads == null ? ManagementFactory.getThreadMXBean() : threads).getCurrentThreadCpuTime();
    }

    static long stir(long rounds) {
        long value = sink;
        for (long i = 0; i < rounds; i++) { value = value * 31 + (value >>> 7); } // stir
        return value;
    }

    public static void spin(int milliseconds) {
        for (long end = now() + milliseconds * 1000000L; now() < end;) {
            sink = stir(20000); // spin
        }
    }

    static void grind(String[] grain, int times) {
        spin(30); // grind-long
        spin(10); // grind-short
    }

    static void sift() {
        spin(20); // sift
    }

    static class Loader extends ClassLoader {
        Runnable load(byte[] bytes) throws Exception {
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void callEven(Runnable made) {
        for (int i = 0; i < 20; i++) { made.run(); }
    }

    static void callOdd(Runnable made) {
        for (int i = 0; i < 20; i++) { made.run(); }
    }

    /** Each class is unloaded before the next, of the same shape, takes its place. */
    static void churn(Path model) throws Exception {
        String bytes = new String(Files.readAllBytes(model), "ISO-8859-1");
        for (int number = 10; number < 40; number++) {
            Runnable made = new Loader().load(bytes.replace("Made00", "Made" + number).getBytes("ISO-8859-1"));
            if (number % 2 == 0) { callEven(made); } else { callOdd(made); }
            made = null;
            System.gc();
        }
    }

    public static class Made00 implements Runnable {
        public void run() {
            spin(1);
        }
    }

    static void nap(int milliseconds) throws Exception {
        System.out.println();
        Thread.sleep(milliseconds); // nap
    }

    /** Its method's name ends in U+20BB7. */
    static class Wide {
        static void work\ud842\udfb7(Wide unused) {
            Runnable lambda = () -> spin(200);
            lambda.run();
        }
    }

    static long heavy(long value) {
        value = value / (value | 3) + value * 31 + 7;
        value = value / (value >>> 40 | 3) + value * 33 + 5;
        return value / (value >>> 41 | 5) + value * 35 + 3;
    }

    static void repeatHeavy() {
        long value = sink;
        for (long i = 0; i < 500000; i++) { value = heavy(value) + 1; }
        sink = value;
    }

    /** It has no call, loop or check, so by default its compiled code has no record of lines. */
    static long straight(long value) {
        value += 1; // straight-first
        value = value * value + 3; value = value * value + 5; value = value * value + 7; value = value * value + 9;
        value = value * value + 3; value = value * value + 5; value = value * value + 7; value = value * value + 9;
        value = value * value + 3; value = value * value + 5; value = value * value + 7; value = value * value + 9;
        value = value * value + 3; value = value * value + 5; value = value * value + 7; value = value * value + 9;
        return value;
    }

    static void repeatStraight() {
        long value = sink;
        for (int i = 0; i < 500000; i++) { value = straight(value); }
        sink = value;
    }

    static void fillMap(int keys) {
        java.util.Map<Integer, Integer> map = new java.util.concurrent.ConcurrentHashMap<>();
        for (int key = 0; key < keys; key++) { map.put(key, key); }
    }

    public static void main(String[] arguments) throws Exception {
        threads = arguments[0].equals("shares") ? ManagementFactory.getThreadMXBean() : null;
        if (arguments[0].equals("churn")) {
            churn(Paths.get(arguments[1]));
            nap(Integer.parseInt(arguments[2]));
        } else if (arguments[0].equals("names")) {
            spin(200);
            Wide.work\ud842\udfb7(null);
        } else if (arguments[0].equals("heavy")) {
            for (long end = now() + 500000000L; now() < end;) { repeatHeavy(); }
        } else if (arguments[0].equals("straight")) {
            for (long end = now() + 500000000L; now() < end;) { repeatStraight(); }
        } else if (arguments[0].equals("fill")) {
            spin(300);
            fillMap(30);
            System.out.println();
            System.in.read();
            fillMap(100000);
            nap(60000);
        } else if (arguments[0].equals("nap")) {
            nap(Integer.parseInt(arguments[1]));
        } else {
            for (int round = 0; round < Integer.parseInt(arguments[1]); round++) {
                grind(arguments, round);
                sift();
            }
        }
    }
}
