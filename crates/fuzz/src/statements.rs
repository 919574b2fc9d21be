//! Templates of statements. `generate` explains their notation.

use crate::generate::Choice;

pub(crate) const ALL: &[Choice] = &[
    // Assignments
    (16, "«i0¦i1¦i2¦i3» «=¦=¦+=¦^=¦-=¦*=» <i>;"),
    (6, "«l0¦l1» «=¦+=¦^=» <l>;"),
    (4, "«f0 = <f>¦f0 += <f>¦d0 = <d>¦d0 += <d>¦z0 = <z>»;"),
    (6, "«b0¦b1¦b1» = <b>;"),
    (4, "«s0 = <s>¦o0 = <o>¦t0 = <t>¦a1 = <a>»;"),
    (6, "<b>.«i = <i>¦i += <i>¦l = <l>¦d = <d>¦b += <i>¦c = (char) <i>¦s -= <i>¦z = <z>¦next = <b>»;"),
    (3, "«si = <i>¦si += <i>¦sl ^= <l>¦vi = <i>»;"),
    (6, "<a>[<x>] «=¦=¦+=» <i>;"),
    (4, "in.«bytes¦shorts¦chars¦longs»[<x>] «+=¦^=» <i>;"),
    (
        2,
        "in.«floats[<x>] = <f>¦doubles[<x>] += <d>¦longs[<x>] = <l>¦buffer.putInt(<x>, <i>)¦buffer.putLong(<x>, <l>)»;",
    ),
    (1, "{ int t = i1; i1 = i2; i2 = i3; i3 = t; Box u = b0; b0 = b1; b1 = u; }"),
    // Objects that escape, perhaps rarely, and classes that come late
    (4, "if («<z>¦in.rare») «escaped = <b>¦in.boxes[<i> & 3] = <b>¦in.objects[<i> & 3] = <o>»;"),
    (1, "«in.objects[0] = <s>¦escaped = <b>¦i1 += In.hash(in.objects[<i> & 3])»;"),
    (1, "if (in.rare) early = Late.make(); i2 += early.get(<i>);"),
    (
        2,
        "{ int c = <i>; Box u = <b>; op = «v -> v * c¦v -> u.i += v ^ c¦u::add¦Math::abs»; } i1 += op.applyAsInt(<i>);",
    ),
    (1, "{ Object[] cell = {<o>, <b>}; if (<z>) cell[0] = <s>; o0 = cell[«0¦1¦<i> & 1»]; }"),
    (1, "{ Integer boxed = <i>; for (int v = 0; v < 3; v++) boxed += v; i3 = boxed; }"),
    (
        2,
        "{ Integer n<e> = <i> «% 200¦»; <B> if (in.rare) i2 += n<e> == Integer.valueOf(n<e> & 127) ? 1 : 2; i3 += n<e>; }",
    ),
    (
        4,
        "{ Box u<e> = new Box(<i>, <l>); <B> u<e>.«i += <i>¦next = new Box(i1, l1)¦l ^= <l>»; if (<z>) { <B> «escaped¦b0¦b1» = u<e>; u<e>.i++; <B> } else i1 += u<e>.i; }",
    ),
    (
        3,
        "{ Box u<e> = <z> ? new Box(<i>, l0) : new Box(i2, <l>); <B> «l1 += u<e>.l¦u<e>.i++¦if (in.rare) escaped = u<e>»; i1 += u<e>.i; }",
    ),
    (
        3,
        "{ Box u<e> = new Box(i1, l1), w<e> = «u<e>¦new Box(i2, l0)»; for (<k> = 0; <k> < <n>; <k>++) \
         { «¦if (<z>)» u<e> = new Box(u<e>.i + <i>, w<e>.l ^ <l>); «¦w<e>.i++;¦Box t<e>x = u<e>; u<e> = w<e>; w<e> = t<e>x;» <L> } \
         i1 += u<e>.i + 3 * w<e>.i; }",
    ),
    (
        1,
        "{ int[] t = new int[4]; for (int v = 0; v < 4; v++) t[v] = <i> + v; for (int v = 3; v >= 0; v--) i1 = i1 * 5 + t[v]; }",
    ),
    (1, "synchronized (b1) { i1 += b1.i; } synchronized (b1) <B>"),
    // What the modes with threads and with an agent give more meaning
    (2, "if («in.rare¦in.k == 0») In.pause();"),
    (2, "if (in.rare) in.patch(); «i1¦i2» += Patched.scale(in, <i>);"),
    // Branches
    (10, "if (<z>) <B>"),
    (6, "if (<z>) <B> else <B>"),
    (2, "switch (<i> «& 7¦% 5¦>> 29») { case 0: <B> case 1: <B> break; case 2: case 4: <B> break; default: <B> }"),
    (1, "switch (<i>) { case -1: <B> break; case 1000: case 7: <B> case Integer.MIN_VALUE: <B> }"),
    (1, "if (<o> instanceof «Square¦Cube» && o0 instanceof Shape) i1 += ((Shape) o0).size(<i>);"),
    (3, "if (<z>) «break¦continue»;"),
    (2, "if («in.rare¦in.rare¦<z> && <z>») return <l>;"),
    // Loops
    (10, "for (<k> = «0¦0¦0¦1¦in.k»; <k> «<¦<¦<=» <n>; <k>«++¦++¦++¦ += 2¦ += 3») <L>"),
    (3, "for (<k> = <n>; <k> «>¦>=» 0; <k>«--¦--¦ -= 2») <L>"),
    (1, "<k> = 0; do <L> while (++<k> < <n> && <z>);"),
    (1, "for (<k> = 0; <k> != (in.n & 7); <k>++) <L>"),
    (1, "for (long w<k> = 0; w<k> < <n>; w<k>++) { <k> = (int) w<k>; <L> }"),
    (1, "for (int w<k> = Integer.MAX_VALUE - (in.n & 7); w<k> > 0; w<k> += «1¦2») { <k> = w<k> & 7; i3 += w<k>; <L> }"),
    (1, "for (int w<k> : new int[] {<i>, <i>}) { i3 += w<k>; <L> }"),
    (2, "for (<k> = «0¦2¦-1»; <k> «<¦<=» «0¦3¦5»; <k>«++¦ += 2») <L>"),
    (2, "for (int v = 0; v < in.m; v++) { if («z0¦in.z¦i0 < 3¦b0 == null») a0[v] += <i>; else i1 += a1[v]; }"),
    (
        2,
        "for (int v = «Integer.MAX_VALUE - 129¦Integer.MIN_VALUE¦0», end = v + «(in.m & 63)¦(in.m & 63) * 2¦(in.n & 1)»; v «<¦<=» end; v«++¦ += 3») \
         i1 = i1 * 3 + v;",
    ),
    (
        1,
        "for (int v = «Integer.MAX_VALUE¦Integer.MIN_VALUE + 127¦70», end = v - (in.m & 63) * 2; v «>¦>=» end; v--) i2 = i2 * 3 ^ v;",
    ),
    // Loops over whole arrays, of the kinds that are unrolled and vectorised
    (
        3,
        "for (int v = «0¦1¦in.k»; v < «a0.length - 4¦in.m¦in.m¦29»; v++) \
         «a0¦a1»[v «¦¦+ 1¦+ 4»] «=¦+=» «a0¦a1»[v «¦¦+ 1¦+ 2»] «+¦-¦*¦&¦^¦<<¦>>¦>>>» «i1¦3¦a1[v]¦v¦in.bytes[v]»;",
    ),
    (
        2,
        "for (int v = 0; v < «in.m¦a0.length»; v++) \
         «i1 +=¦i2 ^=¦l1 +=¦i3 |=¦i2 *=¦i1 = 31 * i1 +» «a0[v]¦a0[v] * a1[v]¦in.bytes[v] & 255¦in.chars[v]¦in.shorts[v] >> 3»;",
    ),
    (
        1,
        "for (int v = 0; v < in.m; v++) «i1 = Math.max(i1, a0[v])¦i2 = Math.min(i2, a1[v])¦d0 += in.doubles[v]¦l0 ^= in.longs[v]»;",
    ),
    (
        2,
        "for (int v = 0; v < in.m; v++) in.«bytes¦shorts¦chars¦longs»[v] «+=¦-=¦^=¦*=¦>>=¦>>>=» «i1¦3¦in.bytes[v]¦in.chars[v + 1]¦a0[v]»;",
    ),
    (
        1,
        "for (int v = 0; v < in.m; v++) in.«floats¦doubles»[v] «+=¦*=¦-=¦/=» «f0¦in.floats[v + 1] * f0¦d0¦in.doubles[v] + 1¦a0[v]»;",
    ),
    (1, "for (int v = in.m; v > 0; v--) «a0[v] = a1[v - 1]¦if (a0[v] > i1) a1[v] = i2¦a1[v] = a0[v] < 0 ? i1 : v»;"),
    (
        2,
        "for (int v = «0¦in.k»; v < in.m «/ 4¦/ 4¦/ 2»; v++) \
         in.buffer.putInt(4 * v «¦+ 1¦+ 4¦+ in.k», «in.buffer.getInt(4 * v) + i1¦in.buffer.getInt(4 * v + 2)¦a0[v]¦in.bytes[v]»);",
    ),
    (1, "for (int v = «0¦in.k»; v «<¦<=» in.m; v += «4¦4¦8») «i1 += in.buffer.getInt(v)¦l0 ^= in.buffer.getLong(v)»;"),
    (
        2,
        "for (long v = «0¦in.k¦in.rare ? l0 >> 8 : 0¦Integer.MAX_VALUE - 70000», end = v + (in.m & 63); v «<¦<=» end; v«++¦ += 2») \
         «l1 = l1 * 3 + v¦i1 += a0[(int) v]¦l1 += java.util.Objects.checkIndex(2 * v + in.k, 150L)¦if ((l1 += v) % 61 == 0) break»;",
    ),
    (1, "System.arraycopy(«<a>, <x>, <a>¦in.bytes, <x>, in.bytes¦in.longs, <x>, in.longs», <x>, «0¦1¦4¦in.k¦in.n»);"),
    (
        1,
        "«Arrays.fill(<a>, in.k, in.m, <i>)¦Arrays.fill(in.bytes, (byte) <i>)¦System.arraycopy(in.boxes, 0, in.objects, 1, 2)»;",
    ),
    // Exceptions and locks
    (
        4,
        "try <B> catch («RuntimeException¦ArithmeticException¦IndexOutOfBoundsException¦NullPointerException¦Problem» e<e>) <B>",
    ),
    (2, "try { <B> i1 += <i> / (<i> & 3); <B> } catch (ArithmeticException | ClassCastException e<e>) <B>"),
    (1, "try { <B> i2 += <a>[<i> & 63]; <B> } catch (IndexOutOfBoundsException e<e>) <B>"),
    (2, "try { <B> if (<z>) throw new Problem(<b>); <B> } catch (Problem e<e>) { b1 = e<e>.box; <B> }"),
    (2, "try <B> finally <B>"),
    (1, "if (in.rare) throw new «Problem(<b>)¦IllegalStateException()»;"),
    (4, "synchronized («<b>¦b1¦in») <B>"),
];
