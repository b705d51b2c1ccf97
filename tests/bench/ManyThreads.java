import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;

/** A service of 500 threads, each of which waits for a request and then works on it under a shared lock. */
public class ManyThreads {
    static final TreeMap<String, Integer> sessions = new TreeMap<>();

    static void handle(int depth) {
        if (depth > 0) {
            handle(depth - 1);
            return;
        }
        for (int i = 0; i < 300; i++) {
            String key = Integer.toHexString(ThreadLocalRandom.current().nextInt(50_000));
            synchronized (sessions) {
                sessions.merge(key, 1, Integer::sum);
            }
        }
    }

    static void serve() {
        try {
            for (;;) {
                Thread.sleep(ThreadLocalRandom.current().nextInt(50, 250));
                handle(40);
            }
        } catch (InterruptedException end) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 500; i++) {
            new Thread(ManyThreads::serve).start();
        }
    }
}
