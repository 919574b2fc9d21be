// modes: int mixed
/** A store that races with System.arraycopy cannot put an object of the wrong class in the target. */
public class RacingCopy {
    static volatile boolean done;

    public static void main(String[] args) throws Exception {
        Object[] source = new Object[500];
        Thread writer = new Thread(() -> {
            Object[] values = {"text", 1};
            for (int i = 0; !done; i++) source[0] = values[i & 1];
        });
        writer.start();
        Object[] target = new String[source.length];
        boolean polluted = false;
        for (int i = 0; i < 20_000; i++) {
            try {
                System.arraycopy(source, 0, target, 0, source.length);
            } catch (ArrayStoreException expected) {
                continue;
            }
            polluted |= target[0] instanceof Integer;
        }
        done = true;
        System.out.println("polluted: " + polluted);
    }
}
