/** Which names `Class.forName` refuses by itself, and which reach the loader. */
public class ForName extends Cases {
    public static void main(String[] args) {
        ClassLoader loader = new ClassLoader(null) {
            @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
                throw new ClassNotFoundException("asked for " + name);
            }
        };
        String[] names = {
            "java.util.Map$Entry", "[[Ljava.lang.String;", "[I", "java/lang/String", "[Ljava/lang/String;", "", ".", "a.B", ".a", "a.", "a..b",
            "a;b", "a[", "La;", "int", "[", "[V", "[II", "[La.B", "[La.B;", "[L;", "[L[I;", "a b-\0\u00e9", "[".repeat(256) + "I", null,
            "a\0", "\0", "\0a", "a\0.b", "a\0.", "[La\0;", "[La.;", "[L.;", "[I.", "[La;.", "a.;",
        };
        for (String name : names) {
            message(name + " in the boot loader", () -> Class.forName(name, false, null));
            message(name + " in another", () -> Class.forName(name, false, loader));
        }
    }
}
