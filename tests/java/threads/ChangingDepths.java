// jdk: 21+
import java.util.*;

/** Virtual threads that yield at ever changing depths, while their older frames stay, change or move with a collection. */
public class ChangingDepths {
    final Random random;
    int steps = 3000;
    long sum;

    ChangingDepths(int seed) {
        random = new Random(seed);
    }

    /** Frames of several sizes take each other's places. */
    void descend(int depth, int[] parent) {
        int[] own = {depth};
        String text = depth % 3 == 0 ? null : "d" + depth;
        while (steps-- > 0 && (depth < 3 || random.nextInt(100) > 22 + depth / 4)) {
            switch (random.nextInt(8)) {
                case 0 -> descend(depth + 1, own);
                case 1 -> wide(depth + 1, own, text, new long[] {depth}, parent);
                case 2 -> locked(depth + 1, own);
                case 3 -> own = new int[] {own[0] + 1};
                case 4 -> text = text == null ? "again" : null;
                default -> Thread.yield();
            }
            if (steps % 500 == 0) System.gc();
            sum = 31 * sum + own[0] + parent[0] + (text == null ? 0 : text.hashCode());
        }
    }

    void wide(int depth, int[] own, String text, long[] more, int[] parent) {
        descend(depth, parent);
        Thread.yield();
        descend(depth, own);
        sum += more[0] + own[0] + Objects.hashCode(text);
    }

    void locked(int depth, int[] own) {
        synchronized (depth % 2 == 0 ? this : own) {
            descend(depth, own);
            sum += (Thread.holdsLock(this) ? 1 : 0) + (Thread.holdsLock(own) ? 2 : 0);
        }
    }

    public static void main(String[] args) throws Exception {
        var walks = new LinkedHashMap<ChangingDepths, Thread>();
        for (int seed = 0; seed < 12; seed++) {
            var walk = new ChangingDepths(seed);
            walks.put(walk, Thread.ofVirtual().start(() -> walk.descend(0, new int[1])));
        }
        for (var walk : walks.entrySet()) {
            walk.getValue().join();
            System.out.println(walk.getKey().sum);
        }
    }
}
