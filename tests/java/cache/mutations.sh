# modes: mixed
# A program's classes change at random between runs on one cache. Each run must print what HotSpot does for those classes.
cat > Mutate.java <<'END'
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;

public class Mutate {
    /** Each class's source. One of the texts between brackets is chosen for each version. */
    static final Map<String, String> CLASSES = new TreeMap<>(Map.of(
        "Base", "class Base { [[|int pad = 4;|long pad = 5; Object more;]] int size = [[1|2]]; static int calls;"
            + " int area() { return size * [[3|5]]; } [[|int extra() { return 9; }]] int total() { calls++; return area() + 1; } }",
        "Left", "class Left extends Base implements Sized { [[|int area() { return 11; }|int size = 8;]] }",
        "Right", "class Right extends [[Base|Left]] implements Sized { [[|public int weight() { return 2; }|int total() { return 0; }]] }",
        "Sized", "interface Sized { default int weight() { return [[7|13]]; } }",
        "Limits", "class Limits { static final int STEP = Integer.parseInt(\"[[2|3|100000]]\"); [[static|static volatile|static final]] Base"
            + " FIRST = new [[Left|Right]](); static { [[|Base.calls += 50;]] } static int mix(int a) { return a [[+|^|*]] STEP; } }",
        "Ops", "class Ops { static java.util.function.IntUnaryOperator of(int k) { return [[x -> x + k|Limits::mix|x -> -x]]; } }",
        "Main", "public class Main { static int step(Base b, int i) { return b.total() + b.size + (b instanceof Sized s ? s.weight() : 0)"
            + " + (b instanceof Left ? 1 : 0) + Ops.of(i).applyAsInt(Limits.mix(i)) + Limits.FIRST.area(); }"
            + " public static void main(String[] args) { Base[] all = {new Base(), new Left(), new Right()}; int sum = 0;"
            + " for (int i = 0; i < 30_000; i++) sum = sum * 31 + step(all[i % 3 [[|& 1]] ], i); System.out.println(sum + \" \" + Base.calls); } }"));

    public static void main(String[] args) throws Exception {
        Random random = new Random(7);
        List<String> names = new ArrayList<>(CLASSES.keySet());
        for (int round = 0; round < Integer.parseInt(args[0]); round++) {
            for (String name : round == 0 ? names : List.of(names.get(random.nextInt(names.size())))) {
                Files.writeString(Path.of(name + ".java"), Pattern.compile("\\[\\[(.*?)]]").matcher(CLASSES.get(name)).replaceAll(choice -> {
                    String[] texts = choice.group(1).split("\\|", -1);
                    return texts[random.nextInt(texts.length)];
                }));
            }
            List<String> arguments = new ArrayList<>(List.of("-d", "round" + round));
            names.forEach(name -> arguments.add(name + ".java"));
            if (javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)) != 0) System.exit(1);
        }
    }
}
END
"$JAVA_HOME/bin/java" Mutate.java 40 || exit
for round in $(seq 0 39); do "$JAVA" -Xbatch -cp "round$round" Main; done
