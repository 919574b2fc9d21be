package wide;

import java.io.IOException;
import java.lang.instrument.*;
import java.security.ProtectionDomain;
import java.util.*;

/** What the whole commands run: it counts so many words, and with a second argument then waits for its input to end. */
public class Program {
    /** An agent that is shown every class, and hands back a copy of the program's. */
    public static void premain(String options, Instrumentation instrumentation) {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return loader == null ? null : bytes.clone();
            }
        });
    }

    public static void main(String[] args) throws IOException {
        Map<String, Integer> counts = new TreeMap<>();
        new Random(1).ints(Integer.parseInt(args[0]), 0, 5000).mapToObj(i -> "word" + i).forEach(word -> counts.merge(word, 1, Integer::sum));
        System.out.println(counts.size());
        if (args.length > 1) System.in.readAllBytes();
    }
}
