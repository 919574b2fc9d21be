import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Loads and links every class of some jars, and of the jars within them, without running any of their code. */
public class Jars {
    /** Where fat jars and wars keep their own classes. */
    private static final List<String> ROOTS = List.of("BOOT-INF/classes/", "WEB-INF/classes/");

    private static final List<URL> path = new ArrayList<>();
    private static final List<String> names = new ArrayList<>();
    /** Keeps the classes until they are compiled, at exit. */
    private static ClassLoader loader;

    private static void add(Path file, Path scratch) throws IOException {
        path.add(file.toUri().toURL());
        try (JarFile jar = new JarFile(file.toFile(), false)) {
            for (JarEntry entry : jar.stream().toList()) {
                String name = entry.getName();
                if (name.endsWith(".jar") && !file.startsWith(scratch)) {
                    Path inner = scratch.resolve(path.size() + ".jar");
                    Files.copy(jar.getInputStream(entry), inner);
                    add(inner, scratch);
                } else if (name.endsWith(".class") && !name.startsWith("META-INF/")) {
                    String root = ROOTS.stream().filter(name::startsWith).findFirst().orElse("");
                    names.add(name.substring(root.length(), name.lastIndexOf('.')).replace('/', '.'));
                }
            }
            for (String root : ROOTS) {
                if (jar.getEntry(root) != null) path.add(java.net.URI.create("jar:" + file.toUri() + "!/" + root).toURL());
            }
        }
    }

    /** The arguments are an empty directory and the jars. */
    public static void main(String[] args) {
        for (int i = 1; i < args.length; i++) {
            try {
                add(Path.of(args[i]).toAbsolutePath(), Path.of(args[0]));
            } catch (IOException e) {
                System.err.println("cannot read " + args[i] + ": " + e);
                Runtime.getRuntime().halt(1);
            }
        }
        loader = new URLClassLoader(path.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
        int linked = 0;
        for (String name : names) {
            try {
                // Reflection links the class.
                Class.forName(name, false, loader).getDeclaredConstructors();
                linked++;
            } catch (ClassNotFoundException | LinkageError | SecurityException e) {
                // It needs a library that is not here, and is left to the runs that have it.
            }
        }
        System.out.println("Linked " + linked + " of " + names.size() + " classes");
    }
}
