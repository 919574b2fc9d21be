/** The methods that the tests of the passes compile. */
class Samples {
    int x, y;
    volatile int ready;

    static class Nothing { void construct() {} }

    Samples(int x, int y) { this.x = x; this.y = y; }

    static native void unknown(Samples escaping);

    static int square(int a) { return a * a; }
    static int folds() { return square(6) + 6; }
    static int repeats(int a, int b) { return (a + b) * (b + a); }
    static int dividesByConstant(int a) { return a / 7; }
    static int divides(int a, int b) { return a / b; }
    static int readsTwice(Samples s) { return s.x + s.y + s.x; }
    static int readsAroundCall(Samples s) { int before = s.x; unknown(s); return before + s.x; }
    static int readsAroundVolatile(Samples s) { return s.x + s.ready + s.x; }
    static int unusedProduct(int a, int b) { int unused = a * b; return a; }

    static int local(int a, int b) { Samples s = new Samples(a, b); synchronized (s) { s.x += 2; } return s.x / s.y; }
    static int escapes(int a) { Samples s = new Samples(a, a); unknown(s); return s.x; }
    static int localArray(int a) { int[] pair = {a, 2}; return pair[0] + pair[1]; }
    static int escapesSometimes(int a) { Samples s = new Samples(a, 2); if (a > 9) { unknown(s); return 0; } return s.y; }
    static int isUsedAfterEscaping(int a) { Samples s = new Samples(a, 2); if (a > 9) unknown(s); return s.y; }
    static int either(int a) { Samples s = a > 9 ? new Samples(a, 1) : new Samples(2, a); return s.x * s.y; }
    static int accumulates(int n) { Samples s = new Samples(0, 1); while (s.x < n) s = new Samples(s.y, s.x + s.y); return s.y; }
    static int aliases(int a) { Samples s = new Samples(a, 1), t = a > 9 ? s : new Samples(2, a); t.x++; return s.x; }
    static void locksTwice(Samples s, Samples t) { synchronized (s) { s.x++; } synchronized (s) { s.y++; } synchronized (t) { t.x++; } }

    static int fewTrips(int a) { int[] t = new int[3]; for (int i = 0; i < 3; i++) t[i] = a + i; return t[0] * t[2]; }
    static int manyTrips(int a) { for (int i = 0; i < 300; i++) a = a * 31 + i; return a; }
    static int switches(int a, int n, int d) { for (int i = 0; i < n; i++) a = d > 0 ? a / d : a * i; return a; }
    static int invariant(Samples s, int n) { int sum = 1; for (int i = 0; i < n; i++) sum = sum * 31 + s.x * s.y; return sum; }
    static void changing(Samples s, Samples t, int n) { for (int i = 0; i < n; i++) t.x = s.x + i; }
    static int wholeArray(int[] a) { int hash = 1; for (int i = 0; i < a.length; i++) hash = hash * 31 + a[i]; return hash; }
    static int everyIndex(int[] a, int[] at) { int sum = 0; for (int i = 0; i < at.length; i++) sum += a[at[i]]; return sum; }
    static int sum(int[] a) { int sum = 0; for (int value : a) sum += value; return sum; }

    static int chooses(int a, int b) { int result = b; if (a < 0) result = b + 1; return result; }
    static int choosesOrDivides(int a, int b) { int result = b; if (a < 0) result = b / a; return result; }
}
