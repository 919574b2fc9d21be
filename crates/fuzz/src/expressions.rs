//! Templates of expressions. `generate` explains their notation, and `Fuzz.java` has the classes that they use.
//!
//! None has a result that the specification leaves open, such as the sign of a NaN. Most cannot throw while the inputs are
//! tame, so that the code after them gets hot.

use crate::generate::Choice;

/// The simplest expression of a kind, those without operands, and the others.
pub(crate) fn of_kind(kind: u8) -> (&'static str, &'static [Choice], &'static [Choice]) {
    match kind {
        b'c' => ("1", INT_CONSTANTS, &[]),
        b'i' => ("1", INT_LEAVES, INTS),
        b'x' => ("0", INDEX_LEAVES, INDICES),
        b'n' => ("2", BOUNDS, &[]),
        b'l' => ("1L", LONG_LEAVES, LONGS),
        b'f' => ("1f", FLOAT_LEAVES, FLOATS),
        b'd' => ("1d", DOUBLE_LEAVES, DOUBLES),
        b'z' => ("in.z", CONDITION_LEAVES, CONDITIONS),
        b'b' => ("b0", &[(4, "«b0¦b1¦b1¦in.box»"), (1, "new Box(i1, l1)")], BOXES),
        b's' => ("s0", &[(3, "«s0¦in.shape¦in.shapes[<k> & 3]»")], SHAPES),
        b'o' => ("o0", &[(3, "«o0¦in.object¦((Object) b1)¦((Object) s0)»")], OBJECTS),
        b't' => ("t0", &[(3, "«t0¦in.text¦\"abc\"¦\"\\u20acuro\"»")], TEXTS),
        b'a' => ("a0", &[(3, "«a0¦a0¦a1¦in.ints¦in.grid[<k> & 3]»")], ARRAYS),
        _ => panic!("no expression is written <{}>", char::from(kind)),
    }
}

const INT_CONSTANTS: &[Choice] = &[
    (4, "«0¦1¦2¦3¦4¦5¦7¦8¦10¦16¦(-1)¦(-2)¦(-7)»"),
    (2, "«31¦32¦33¦63¦64¦127¦128¦255¦256¦1000¦32767¦65535¦65536¦(-128)¦(-32768)¦0x55555555¦(1 << 30)»"),
    (1, "«Integer.MIN_VALUE¦Integer.MAX_VALUE¦(Integer.MIN_VALUE + 1)¦(Integer.MAX_VALUE - 1)»"),
];

const INT_LEAVES: &[Choice] = &[
    (10, "«i0¦i1¦i2¦i3»"),
    (4, "<k>"),
    (5, "<c>"),
    (2, "«si¦in.i¦in.j¦b1.i¦b0.i¦((int) b1.b)¦((int) b1.c)¦a0.length¦a0[<k>]»"),
];

const INTS: &[Choice] = &[
    (16, "(<i> «+¦+¦-¦-¦*¦&¦|¦^¦<<¦>>¦>>>» <i>)"),
    (6, "(<i> «+¦-¦*¦&¦|¦^¦<<¦>>¦>>>» <c>)"),
    (3, "(<i> «/¦%» «(<i> | 1)¦3¦7¦8¦10¦(-1)¦(-4)¦(-5)¦641¦65536¦Integer.MIN_VALUE¦in.j»)"),
    (3, "(«-¦~¦(int) (byte) ¦(int) (short) ¦(int) (char) »<i>)"),
    (3, "((int) «<l>¦(<l> >>> 32)¦<f>¦<d>»)"),
    (3, "(<z> ? <i> : <i>)"),
    (1, "(«i0¦i1¦i2¦b1.i¦si»«++¦--»)"),
    (1, "(«i1¦i2¦i3» «=¦+=¦^=» <i>)"),
    (5, "<a>[<x>]"),
    (3, "((int) in.«bytes¦shorts¦chars»[<x>])"),
    (4, "((int) <b>.«i¦i¦b¦c¦s¦get()»)"),
    (4, "<s>.«size¦size¦weigh¦scale»(<i>)"),
    (
        1,
        "«early.get(<i>)¦op.applyAsInt(<i>)¦(in.wild ? Lazy.value : 2)¦vi¦In.sum(<i>, <i>)¦In.depth(<i> & 7)¦In.checked(<i>)»",
    ),
    (2, "Math.«min¦max»(<i>, <i>)"),
    (1, "«Math.abs¦Integer.signum¦Integer.bitCount¦Integer.reverse¦Integer.reverseBytes¦Integer.highestOneBit»(<i>)"),
    (1, "Integer.numberOf«Leading¦Trailing»Zeros(<i>)"),
    (1, "Long.«numberOfLeadingZeros¦numberOfTrailingZeros¦bitCount¦signum¦hashCode»(<l>)"),
    (1, "Integer.«rotateLeft¦rotateRight¦compare¦compareUnsigned»(<i>, <i>)"),
    (1, "«Math.floorDiv¦Math.floorMod¦Integer.divideUnsigned¦Integer.remainderUnsigned»(<i>, <i> | 1)"),
    (1, "Math.«add¦subtract¦multiply»Exact(in.i, «in.j¦<k>¦3»)"),
    (
        1,
        "«Long.compare(<l>, <l>)¦Long.compareUnsigned(<l>, <l>)¦Double.compare(<d>, <d>)¦Float.floatToIntBits(<f>)¦Math.round(<f>)»",
    ),
    (
        1,
        "«Integer.valueOf(<i>).intValue()¦((Integer) (Object) (<i>)).hashCode()¦new Pair(<i>, <l>).first()¦new Pair(<i>, <l>).hashCode()»",
    ),
    (1, "(new int[] {<i>, <i>, <i>})[«0¦2¦<i> & 1»]"),
    (2, "((int) <t>.«length()¦hashCode()¦charAt(<i> & 1)¦indexOf(<i> & 127)¦indexOf(<t>)¦compareTo(<t>)»)"),
    (1, "«Arrays.hashCode(<a>)¦Arrays.mismatch(<a>, <a>)¦In.hash(<o>)¦((Box) in.object).i¦in.counter.getAndAdd(<i>)»"),
    (1, "(switch (<i> & 7) { case 0, 1 -> <i>; case 5 -> <i>; default -> <i>; })"),
];

/// A counter is below 12 while the inputs are tame.
const INDEX_LEAVES: &[Choice] =
    &[(6, "«<k>¦<k>¦<k> + 1¦<k> + 3¦2 * <k>¦15 - <k>¦<k> + in.k¦in.k¦k0 + k1»"), (2, "«0¦1¦7¦31»")];

const INDICES: &[Choice] = &[(3, "<x>"), (2, "<i> & «7¦15¦31»"), (1, "(<i> >>> 1) % «5¦32¦a0.length»")];

const BOUNDS: &[Choice] = &[(3, "«1¦2¦3¦4¦8¦11»"), (4, "«in.k¦in.n¦in.n¦(in.n >> 1)¦(i1 & 7)¦(a0.length >> 2)»")];

const LONG_LEAVES: &[Choice] = &[
    (8, "«l0¦l1¦l0¦l1¦sl¦in.l¦b1.l¦((long) <k>)»"),
    (3, "«0L¦1L¦(-1L)¦3L¦64L¦0xFFFFFFFFL¦0x80000000L¦(1L << 32)¦0x123456789ABCDEFL¦Long.MIN_VALUE¦Long.MAX_VALUE»"),
];

const LONGS: &[Choice] = &[
    (12, "(<l> «+¦+¦-¦*¦&¦|¦^» <l>)"),
    (4, "(<l> «<<¦>>¦>>>» «<i>¦<c>»)"),
    (2, "(<l> «/¦%» «(<l> | 1)¦3¦10¦16¦(-1)¦(-9)¦1000000007¦(1L << 40)¦Long.MIN_VALUE¦in.j»)"),
    (5, "((long) «<i>¦<i>¦<i>¦<f>¦<d>»)"),
    (2, "«(-<l>)¦(~<l>)¦(<i> & 0xFFFFFFFFL)¦(<z> ? <l> : <l>)¦(l1 += <l>)¦(l0++)»"),
    (3, "«in.longs[<x>]¦<b>.l¦new Pair(<i>, <l>).second()¦Long.valueOf(<l>).longValue()»"),
    (2, "«Math.min¦Math.max¦Math.multiplyHigh»(<l>, <l>)"),
    (
        1,
        "«Math.abs(<l>)¦Long.reverseBytes(<l>)¦Long.rotateLeft(<l>, <i>)¦Long.lowestOneBit(<l>)¦Math.addExact(in.l, in.i)»",
    ),
    (1, "«Long.divideUnsigned¦Long.remainderUnsigned¦Math.floorMod»(<l>, <l> | 1)"),
    (1, "«Double.doubleToLongBits(<d>)¦Math.round(<d>)¦in.buffer.getLong(<x>)»"),
    (5, "<h>(in, <i>, <l>, <b>)"),
];

const FLOAT_LEAVES: &[Choice] = &[(3, "«f0¦f0¦in.f»"), (1, "«0f¦(-0f)¦1f¦0.1f¦3e9f¦(-2f)¦Float.NaN¦Float.MIN_VALUE»")];

const FLOATS: &[Choice] = &[
    (6, "(<f> «+¦-¦*¦/¦+¦*¦%» <f>)"),
    (3, "((float) «<i>¦<l>¦<d>»)"),
    (
        3,
        "«(-<f>)¦in.floats[<x>]¦(<z> ? <f> : <f>)¦Math.abs(<f>)¦Math.min(<f>, <f>)¦Math.max(<f>, <f>)¦Math.signum(<f>)»",
    ),
];

const DOUBLE_LEAVES: &[Choice] =
    &[(3, "«d0¦d0¦in.d¦b1.d»"), (1, "«0d¦(-0d)¦1d¦0.5¦2d¦(-3.5)¦1e19¦Double.NaN¦Double.POSITIVE_INFINITY»")];

const DOUBLES: &[Choice] = &[
    (8, "(<d> «+¦-¦*¦/¦+¦*¦-» <d>)"),
    (4, "((double) «<i>¦<l>¦<f>»)"),
    (3, "«(-<d>)¦in.doubles[<x>]¦<b>.d¦(<z> ? <d> : <d>)¦Math.min(<d>, <d>)¦Math.max(<d>, <d>)¦(in.d % 7)»"),
    (2, "Math.«abs¦sqrt¦floor¦ceil¦rint¦signum»(<d>)"),
];

/// `in.rare` and `in.wild` are false until the code is hot.
const CONDITION_LEAVES: &[Choice] =
    &[(3, "«z0¦in.z¦b1.z»"), (3, "«in.rare¦in.rare¦in.wild¦(!in.rare)»"), (3, "(<i> «<¦==¦>=» <i>)")];

const CONDITIONS: &[Choice] = &[
    (10, "(<i> «<¦<=¦==¦!=¦>¦>=» «<i>¦<c>»)"),
    (3, "(<l> «<¦<=¦==¦!=¦>¦>=» <l>)"),
    (2, "(«<d>¦<f>» «<¦<=¦==¦!=¦>¦>=» «<d>¦<f>»)"),
    (4, "(<z> «&&¦||¦&¦|¦^¦==» <z>)"),
    (2, "«(!<z>)¦((<i> & <c>) == 0)¦(i1 >= 0 && i1 < a0.length)¦Double.isNaN(<d>)»"),
    (3, "(<o> instanceof «Box¦Shape¦Square¦Weighed¦Cube¦int[]¦Object[]¦Comparable¦String»)"),
    (2, "«(<b> == <b>)¦(<o> != <o>)¦(<b>.next == null)¦(escaped == b1)¦(<s>.getClass() == Square.class)»"),
    (
        1,
        "«<t>.equals(<o>)¦<t>.startsWith(<t>)¦Arrays.equals(<a>, <a>)¦new Pair(<i>, <l>).equals(<o>)¦Thread.holdsLock(b1)»",
    ),
];

const BOXES: &[Choice] = &[
    (5, "new Box(<i>, <l>)"),
    (3, "(<z> ? <b> : <b>)"),
    (3, "<b>.«with(<i>)¦link(<b>)¦link(<b>).next¦last()¦copy()»"),
    (1, "in.boxes[<i> & 3]"),
];

const SHAPES: &[Choice] =
    &[(3, "((Shape) new «Square¦Cube¦Line¦Dot»(<i>))"), (2, "(<z> ? <s> : <s>)"), (2, "in.shapes[<i> & «1¦3»]")];

const OBJECTS: &[Choice] = &[
    (5, "((Object) «<b>¦<s>¦<t>¦<a>¦Integer.valueOf(<i> & 63)¦null¦in.shapes¦new Pair(<i>, <l>)»)"),
    (2, "(<z> ? <o> : <o>)"),
];

/// Each has at least two characters, and at most a few dozen.
const TEXTS: &[Choice] = &[
    (3, "(\"n=\" + «<i>¦<l>¦<z>¦(char) <i>¦in.text»)"),
    (1, "new StringBuilder().append(<i>).append('c').append(«<l>¦in.text»).toString()"),
    (1, "«<t>.substring(0, 2)¦(<z> ? <t> : <t>)¦new String(in.chars, <x>, 2)¦<t>.replace('a', (char) <i>)»"),
];

const ARRAYS: &[Choice] = &[(8, "<a>"), (1, "«<a>.clone()¦Arrays.copyOf(<a>, In.LENGTH)¦(<z> ? <a> : <a>)»")];
