import java.util.Arrays;

/** Prints one line for each case: its value, or what it threw. */
final class Check {
    interface Case { Object run() throws Throwable; }
    interface Action { void run() throws Throwable; }

    static void value(String name, Case body) {
        String text;
        try {
            text = Arrays.deepToString(new Object[] {body.run()});
        } catch (Throwable thrown) {
            text = "throws " + thrown + (thrown.getCause() == null ? "" : " from " + thrown.getCause().getClass());
        }
        System.out.println(name + ": " + text);
    }

    static void action(String name, Action body) {
        value(name, () -> { body.run(); return "done"; });
    }
}
