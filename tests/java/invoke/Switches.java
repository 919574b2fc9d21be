// jdk: 21+

import java.util.*;

/** Pattern switches over each kind of label, with guards that restart the search. */
public class Switches {
    sealed interface Shape { }
    enum Colour implements Shape { RED, GREEN { }, BLUE }
    record Square(int side) implements Shape { }

    static String byType(Object value) {
        return switch (value) {
            case null -> "null";
            case String text when text.isEmpty() -> "empty";
            case String text when text.length() == 1 -> "short";
            case CharSequence text -> "text";
            case int[] array -> "ints";
            case Square(int side) when side > 1 -> "large";
            case Shape shape -> "shape";
            default -> "other";
        };
    }

    static String byText(String value) { return switch (value) { case "a", "b" -> "early"; case String s when s.length() > 1 -> "long"; case "c" -> "c"; default -> "other"; }; }
    static String byNumber(Integer value) { return switch (value) { case -100000 -> "low"; case Integer i when i > 5 -> "high"; case 1 -> "one"; case Integer i -> "other"; }; }
    static String byCharacter(Character value) { return switch (value) { case 'a' -> "a"; case Character c -> "other"; }; }
    static String byConstant(Colour value) { return switch (value) { case null -> "null"; case RED -> "red"; case Colour c when c.ordinal() == 2 -> "last"; case GREEN -> "green"; case Colour c -> "other"; }; }
    static String byQualifiedConstant(Shape value) { return switch (value) { case Colour.RED -> "red"; case Colour c -> "colour"; case Square s -> "square"; }; }

    public static void main(String[] args) {
        Check.value("types", () -> Arrays.asList(null, "", "a", "ab", new StringBuilder(), new int[0], new Square(2), new Square(1), Colour.RED, 1)
            .stream().map(Switches::byType).toList());
        Check.value("texts", () -> List.of("a", "b", "c", "d", "ab").stream().map(Switches::byText).toList());
        Check.value("numbers", () -> List.of(-100000, 6, 1, 2).stream().map(Switches::byNumber).toList());
        Check.value("characters", () -> List.of('a', 'b').stream().map(Switches::byCharacter).toList());
        Check.value("constants", () -> Arrays.asList(null, Colour.RED, Colour.GREEN, Colour.BLUE).stream().map(Switches::byConstant).toList());
        Check.value("qualified", () -> List.<Shape>of(Colour.RED, Colour.GREEN, new Square(1)).stream().map(Switches::byQualifiedConstant).toList());
    }
}
