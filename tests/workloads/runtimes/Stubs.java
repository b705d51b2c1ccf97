import java.lang.management.*;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

/**
 * Usage: Stubs CPU_MILLISECONDS WORK...
 *
 * Keeps the JVM in its intrinsics, stubs and barriers. The kinds of work take turns, each at its own depth: the one at
 * place N among the arguments runs under N + 1 frames of `descend`. So the stack is full of stale return addresses, and
 * a wrong caller shows.
 */
public class Stubs {
    static volatile Object kept;
    static volatile long sum;
    static final byte[] DATA = new byte[4096], OTHER = new byte[4096], OUT = new byte[8192];

    interface Work {
        void run() throws Exception;
    }

    static class Strings implements Work {
        final String[] keys = new String[64];

        Strings() {
            for (int i = 0; i < keys.length; i++)
                keys[i] = "/api/v1/customers/" + String.join("", Collections.nCopies(i, "ab")) + (i % 4 == 0 ? "\u20ac" : "") + i;
        }

        public void run() {
            long total = 0;
            for (String a : keys)
                for (int i = 0; i < keys.length; i += 7)
                    total += a.compareTo(keys[i]) + a.indexOf(keys[i]) + a.indexOf("b7") + a.indexOf('7') + (a.equals(keys[i]) ? 1 : 0);
            for (String a : keys)
                total += new String(a.toCharArray()).hashCode() + new String(a.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).length();
            sum = total;
        }
    }

    static class Copies implements Work {
        final Object[] objects = new Object[512];
        final String[] strings = new String[512];
        final int[] numbers = new int[1024];

        public void run() {
            Arrays.fill(objects, "");
            for (int i = 1; i < 40; i++) {
                System.arraycopy(DATA, 0, OUT, i, 100 * i);
                System.arraycopy(objects, 0, strings, 0, 10 * i);
                System.arraycopy(strings, 0, strings, 1, 10 * i);
                Arrays.fill(numbers, i);
                sum = Arrays.hashCode(numbers) + (Arrays.equals(DATA, OTHER) ? 1 : 0);
            }
        }
    }

    static class Digests implements Work {
        final List<MessageDigest> digests = new ArrayList<>();

        Digests() throws Exception {
            for (String name : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512", "SHA3-256"})
                if (java.security.Security.getAlgorithms("MessageDigest").contains(name))
                    digests.add(MessageDigest.getInstance(name));
        }

        public void run() {
            for (MessageDigest digest : digests) {
                for (int i = 0; i < 8; i++)
                    digest.update(DATA, 0, 512);
                kept = digest.digest();
            }
        }
    }

    static class Checksums implements Work {
        public void run() {
            for (int i = 0; i < 20; i++) {
                for (Checksum checksum : new Checksum[] {new CRC32(), new Adler32()}) {
                    checksum.update(DATA, 0, DATA.length);
                    sum = checksum.getValue();
                }
                kept = Base64.getDecoder().decode(Base64.getEncoder().encode(DATA));
            }
        }
    }

    static class Ciphers implements Work {
        final SecretKeySpec key = new SecretKeySpec(new byte[16], "AES");
        final Cipher gcm = Cipher.getInstance("AES/GCM/NoPadding");
        final Cipher[] others = {Cipher.getInstance("AES/CBC/NoPadding"), Cipher.getInstance("AES/CTR/NoPadding")};
        final byte[] nonce = new byte[16];
        final Random random = new Random(1);

        Ciphers() throws Exception {
            for (Cipher cipher : others)
                cipher.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(nonce));
        }

        public void run() throws Exception {
            random.nextBytes(nonce);
            gcm.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, nonce));
            gcm.doFinal(DATA, 0, DATA.length, OUT);
            for (Cipher cipher : others)
                for (int i = 0; i < 8; i++)
                    cipher.update(DATA, 0, DATA.length, OUT);
        }
    }

    static class Numbers implements Work {
        final BigInteger big = BigInteger.ONE.shiftLeft(2047).subtract(BigInteger.valueOf(12345));

        public void run() {
            for (int i = 1; i < 200; i++)
                sum = (long)(Math.sin(i * 1e9) + Math.cos(i) + Math.tan(i) + Math.log(i) + Math.exp(i) + Math.pow(i, 1.5) + i % 1.7);
            for (int i = 0; i < 20; i++)
                kept = big.multiply(big.shiftRight(i)).pow(2);
            kept = big.shiftRight(3).modPow(BigInteger.valueOf(65537), big);
        }
    }

    static class Barriers implements Work {
        final Object[] slots = new Object[400_000];
        int next;

        public void run() {
            for (int i = 0; i < 3000; i++, next = (next + 1) % slots.length) {
                kept = slots[(int)(next * 7919L % slots.length)];
                slots[next] = new int[32];
            }
        }
    }

    static class Exceptions implements Work {
        final RuntimeException failure = new RuntimeException();

        void fail(int depth) {
            if (depth == 0)
                throw failure;
            fail(depth - 1);
        }

        public void run() {
            for (int i = 0; i < 100; i++) {
                try {
                    fail(4);
                } catch (RuntimeException caught) {
                    kept = caught;
                }
            }
        }
    }

    /** Calls through tables, checks of types, locks, and calls between compiled and interpreted code. */
    static class Calls implements Work {
        final Collection<?>[] collections = {new ArrayList<>(), new HashSet<>(), new TreeSet<>(), new Vector<>(), new ArrayDeque<>()};

        static long interpreted(long a, long b, long c, long d, long e, long f, long g, long h) {
            return compiled(a, b, c, d, e, f, g, h);
        }

        static long compiled(long a, long b, long c, long d, long e, long f, long g, long h) {
            return a + h;
        }

        public void run() {
            long total = 0;
            for (int i = 0; i < 400; i++)
                for (Collection<?> collection : collections)
                    total += collection.size() + (collection instanceof RandomAccess ? 1 : 0) + interpreted(i, 1, 2, 3, 4, 5, 6, 7);
            sum = total;
        }
    }

    /** A call through a table leads to an interpreted frame, under which many more such calls are made. */
    static class Tables implements Work {
        static class Step {
            void interpreted() {
                inner();
            }

            int size() {
                return 1;
            }
        }

        static final Step[] STEPS = new Step[3];

        static {
            STEPS[0] = new Step() { void interpreted() { inner(); } int size() { return 2; } };
            STEPS[1] = new Step() { void interpreted() { inner(); } int size() { return 3; } };
            STEPS[2] = new Step();
        }

        static void inner() {
            int total = 0;
            for (int i = 0; i < 999; i++)
                total += STEPS[i % 3].size();
            sum = total;
        }

        public void run() {
            for (Step step : STEPS)
                step.interpreted();
        }
    }

    static void descend(int depth, Work work) throws Exception {
        if (depth == 0)
            work.run();
        else
            descend(depth - 1, work);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.sleep(Long.getLong("pause", 0));
        Work[] works = new Work[arguments.length - 1];
        for (int i = 0; i < works.length; i++)
            works[i] = (Work)Class.forName(arguments[i + 1]).getDeclaredConstructor().newInstance();
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + 1_000_000 * Long.parseLong(arguments[0]);
        while (clock.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < works.length; i++)
                descend(i, works[i]);
    }
}
