import java.io.IOException;
import java.nio.channels.*;
import java.util.*;

/**
 * Sends seeded, malformed requests to the attach socket of a process, and requires a status in answer to each whole one.
 * No word has a slash, so files stay in the target's directory; and no command that would open a port is named.
 */
public class Mangler {
    static final String[] OPERATIONS = {
        "threaddump", "properties", "agentProperties", "inspectheap", "dumpheap", "printflag", "setflag", "load", "", "JCMD",
    };
    static final String[] COMMANDS = {
        "help", "Cache.explain", "Compiler.codecache", "Compiler.codelist", "Compiler.queue", "GC.class_histogram",
        "GC.finalizer_info", "GC.heap_dump", "GC.heap_info", "GC.run", "GC.run_finalization", "JVMTI.agent_load",
        "Profiler.start", "Profiler.stop", "Thread.dump_to_file", "Thread.print", "VM.classloader_stats", "VM.flags",
        "VM.set_flag", "VM.uptime", "VM.version", "JFR.start", "",
    };
    static final String[] NAMES = {"-all", "-l", "-gz", "-parallel", "-overwrite", "-format", "-date", "event", "seconds"};
    static final String[] VALUES = {
        "", "true", "false", "0", "-1", "18446744073709551615", "18446744073709551616", "json", "cpu", "alloc", "tiers", "%p%s%n",
        "'", "\"\"", "'a b'", "=", ".", "\u00ff\u00fe", "\u00f0\u009f\u0098\u0080", "\n", "x".repeat(70_000), "absent.jar",
        "HeapDumpPath", "HeapDumpOnOutOfMemoryError", "MaxHeapSize", "help",
    };
    static final Random RANDOM = new Random(1);

    static String any(String[] choices) {
        return choices[RANDOM.nextInt(choices.length)];
    }

    static String word() {
        return switch (RANDOM.nextInt(4)) {
            case 0 -> any(NAMES);
            case 1 -> any(NAMES) + "=" + any(VALUES);
            default -> any(VALUES);
        };
    }

    static String request() {
        if (RANDOM.nextInt(4) == 0) return String.join("|", "1", any(OPERATIONS), word(), word(), word(), "");
        StringBuilder line = new StringBuilder(any(COMMANDS));
        for (int words = RANDOM.nextInt(4); words > 0; words--) line.append(' ').append(word());
        return "1|jcmd|" + line + "|||";
    }

    /** The first line of the answer. */
    static String ask(String pid, String request) throws Exception {
        try (SocketChannel channel = Client.send(pid, request)) {
            channel.shutdownOutput();
            return new String(Channels.newInputStream(channel).readAllBytes()).lines().findFirst().orElse("none");
        }
    }

    public static void main(String[] args) throws Exception {
        List<String> requests = new ArrayList<>();
        for (String value : VALUES) {
            requests.addAll(List.of("1|jcmd|Profiler.start seconds=" + value + "|||", "1|jcmd|Profiler.start event=" + value + "|||"));
        }
        while (requests.size() < 600) requests.add(request());
        Set<String> whole = new TreeSet<>(), cut = new TreeSet<>();
        for (String request : requests) {
            whole.add(ask(args[0], request));
            cut.add(ask(args[0], request.substring(0, RANDOM.nextInt(request.length()))));
        }
        System.out.println("whole requests: " + whole + "; cut ones: " + cut);
        try {
            System.out.println("an endless one: " + ask(args[0], "1|" + "x".repeat(1 << 20)));
        } catch (IOException closed) {
            System.out.println("an endless one: none");
        }
    }
}
