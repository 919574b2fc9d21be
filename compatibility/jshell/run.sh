# jshell runs snippets in a second JVM, which it controls through JDWP, and redefines a method there.
jshell -s -J-Djava.util.prefs.userRoot=. - <<'END'
int twice(int n) { return 2 * n; }
record Pair(int left, int right) {}
System.out.println(IntStream.range(0, 100_000).map(n -> twice(n)).max() + " " + new Pair(1, 2))
int twice(int n) { return n + n + 1; }
System.out.println(twice(4))
try { Objects.requireNonNull(null, "nothing"); } catch (Exception e) { System.out.println(e); }
/exit
END
