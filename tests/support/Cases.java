import java.util.Arrays;

/** A superclass for programs that print one line for each of their cases. */
abstract class Cases {
    interface Case { Object run() throws Throwable; }

    interface Action { void run() throws Throwable; }

    /** Prints the value, or the classes of what was thrown and of its causes. */
    static void show(String name, Case body) {
        String result;
        try {
            String text = Arrays.deepToString(new Object[] {body.run()});
            result = text.substring(1, text.length() - 1);
        } catch (Throwable thrown) {
            result = "throws " + thrown.getClass().getName();
            while ((thrown = thrown.getCause()) != null) result += " < " + thrown.getClass().getName();
        }
        System.out.println(name + ": " + result);
    }

    static void act(String name, Action body) { show(name, () -> { body.run(); return "ok"; }); }

    /** Prints what was thrown, with its message. */
    static void message(String name, Action body) {
        try {
            body.run();
            System.out.println(name + ": ok");
        } catch (Throwable thrown) {
            System.out.println(name + ": " + thrown);
        }
    }

    static Thread start(Action body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Throwable thrown) {
                System.out.println("thread failed: " + thrown.getClass().getName());
            }
        });
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }
}
