import java.io.File;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;

/**
 * Loads, links and initialises many classes from jars. {@code benchmarks/class-loading} times it.
 *
 * <pre>
 * ClassLoading write COUNT       writes the jars into the current directory
 * ClassLoading app COUNT         loads them from the class path
 * ClassLoading url COUNT         loads them through a URLClassLoader
 * </pre>
 */
public class ClassLoading {
    static final int JARS = 10, PER_PACKAGE = 50;
    static final String TEMPLATE = "ClassLoading$Template";

    public static int initialised;

    public interface Service { String describe(); }

    /** Every class is a copy of this one under another name. */
    public static class Template implements Service, Comparable<Service> {
        static { initialised++; }

        private final java.util.List<String> names = new java.util.ArrayList<>();
        private long total;

        public void add(String name, int weight) {
            if (weight < 0) throw new IllegalArgumentException(name);
            names.add(name);
            total += weight;
        }

        public int longest() {
            int longest = 0;
            for (String name : names) longest = Math.max(longest, name.length());
            return longest;
        }

        public String describe() { return new StringBuilder().append(names).append(total).toString(); }

        public int compareTo(Service other) { return describe().compareTo(other.describe()); }
    }

    /** As long as the template's name, so that the one can overwrite the other. */
    static String name(int number, char separator) {
        String digits = Integer.toString(10_000_000 + number), group = Integer.toString(100_000 + number / PER_PACKAGE);
        return new StringBuilder("pkg").append(group).append(separator).append("Cls").append(digits).toString();
    }

    static File jar(int number) { return new File("classes".concat(Integer.toString(number)).concat(".jar")); }

    static void write(int count) throws Exception {
        String template;
        try (InputStream in = ClassLoading.class.getResourceAsStream(TEMPLATE + ".class")) {
            // The copies are no longer members of this class.
            template = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1).replace("NestHost", "NoneHost").replace("InnerClasses", "UnusedClasse");
        }
        for (int part = 0; part < JARS; part++) {
            try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(Path.of(jar(part).getPath())))) {
                for (int i = part * count / JARS; i < (part + 1) * count / JARS; i++) {
                    out.putNextEntry(new JarEntry(name(i, '/') + ".class"));
                    out.write(template.replace(TEMPLATE, name(i, '/')).getBytes(StandardCharsets.ISO_8859_1));
                }
            }
        }
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[1]);
        if (args[0].equals("write")) {
            write(count);
            return;
        }
        ClassLoader loader = ClassLoading.class.getClassLoader();
        if (args[0].equals("url")) {
            URL[] urls = new URL[JARS];
            for (int part = 0; part < JARS; part++) urls[part] = jar(part).toURI().toURL();
            loader = new URLClassLoader(urls, loader);
        }
        for (int i = 0; i < count; i++) Class.forName(name(i, '.'), true, loader);
        System.out.println(initialised);
    }
}
