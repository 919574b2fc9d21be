import java.util.*;

/** String concatenation in each of its shapes, and the methods of records. */
public class Concatenation {
    static final List<String> CALLS = new ArrayList<>();

    /** Notes the calls that it gets. */
    static final class Spy {
        final String name;
        Spy(String name) { this.name = name; }
        public String toString() { CALLS.add("toString " + name); return name; }
        public int hashCode() { CALLS.add("hashCode " + name); return 7; }
        public boolean equals(Object other) { CALLS.add("equals " + name); return true; }
    }

    record Empty() { }
    record Every(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, int[] array) { }
    record Spies(Spy first, Spy second, Spy größe) { }

    static void show(String name, String text) {
        Check.value(name, () -> text.length() + " " + text.hashCode() + " " + text.replaceAll("[^ -~]", "?") + " "
            + text.equals(new String(text.toCharArray())));
    }

    static void all(boolean z, byte b, char c, short s, int i, long j, float f, double d, String t, Object o) {
        show("each alone", String.join("|", "" + z, "" + b, "" + c, "" + s, "" + i, "" + j, "" + f, "" + d, "" + t, "" + o));
        show("pairs", String.join("|", t + t, t + o, "<" + t, t + ">", "<" + i, j + ">", t + c, d + t));
        show("adjacent", "" + z + b + c + s + i + j + f + d + t + o);
        show("parted", "a" + z + "b" + b + "c" + c + "é" + s + "\0" + i + "f" + j + "g" + f + "h" + d + "i" + t + "j" + o + "k");
        show("wide prefix", "€" + i + t);
        show("wide suffix", t + i + "\uD83D\uDE00");
        show("tags", "\1" + i + "\2" + t + "\1\2");
        Check.value("a new string", () -> t + "" == t);
    }

    public static void main(String[] args) {
        all(true, Byte.MIN_VALUE, 'x', Short.MIN_VALUE, Integer.MIN_VALUE, Long.MIN_VALUE, Float.NaN, -0.0, "text", 5);
        all(false, (byte) 0, '\u0100', (short) 9, 10, 1L << 40, 1e10f, 1e-5, null, null);
        all(false, (byte) 1, '\u00ff', (short) 1, 1, 1, 1, 1, "", new Spy(null));
        all(false, (byte) 1, 'a', (short) 1, 1, 1, 1, 1, "\u20ac", new Spy("\u20ad"));

        Every one = new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, 0.0, null, null);
        Check.value("record", () -> List.of(one, one.hashCode(), one.equals(one), one.equals(null), one.equals("")));
        for (Every other : List.of(new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, 0.0, null, null),
                new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, -0.0, null, null),
                new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 41, Float.NaN, 0.0, null, null),
                new Every(false, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, 0.0, null, null),
                new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, 0.0, "", null))) {
            Check.value("compared", () -> List.of(one.equals(other), other.hashCode()));
        }
        Check.value("empty record", () -> List.of(new Empty(), new Empty().hashCode(), new Empty().equals(new Empty())));
        CALLS.clear();
        Spies spies = new Spies(new Spy("a"), new Spy("b"), new Spy(null));
        show("components", spies.toString() + spies.hashCode() + spies.equals(new Spies(new Spy("x"), new Spy("y"), new Spy("z"))));
        Check.value("in this order", () -> CALLS);
    }
}
