//! The verifier's rules. Most cases run under both verifiers: the older one ignores the frames.

mod support;

use dewar_assembler::Class;
use dewar_verifier::Error;
use support::World;

const CHECKED: u16 = 61;
const INFERRED: u16 = 49;
const OK: &str = "verified";

/// Verifies one method of a subclass of `p/Base`. Returns the outcome, and the classes that were loaded.
fn run(version: u16, signature: &str, code: &str) -> (String, String) {
    let flags = if signature.starts_with('<') { 0 } else { 8 };
    let class = Class::new("T").extends("p/Base").version(version).field(0, "f", "I").method(flags, signature, code);
    let mut world = World::new();
    let outcome = match world.verify(&class.bytes()).unwrap() {
        Ok(()) => OK.into(),
        Err(Error::Verify(message)) => message,
        Err(Error::ClassFormat(message)) => format!("malformed: {message}"),
        Err(Error::Load(name)) => format!("missing {name}"),
    };
    (outcome, world.loaded.join(" "))
}

#[track_caller]
fn check(version: u16, signature: &str, code: &str, expected: &str) {
    let (outcome, _) = run(version, signature, code);
    assert!(outcome.contains(expected), "version {version}, {code}: {outcome}");
}

#[track_caller]
fn both(signature: &str, code: &str, expected: &str) {
    check(CHECKED, signature, code, expected);
    check(INFERRED, signature, code, expected);
}

#[test]
fn static_constraints() {
    both("m()V", ".bytes 203", "Bad instruction");
    both("m()V", "return, .bytes 17 0", "Bad instruction");
    both("m()V", ".bytes 167 0 4, sipush 0, return", "Illegal target");
    both("m()V", ".limits 2 1, lconst_0, lstore_0, return", "Illegal local variable number");
    both("m()V", "ldc_w 1L, return", "Illegal type at constant pool entry");
    both("m()V", "new [I, return", "Illegal use of new");
    both("m()V", "iconst_0, newarray 3, return", "Illegal primitive array type");
    both("m()V", "iconst_0, dup, multianewarray [I 2, return", "Illegal dimension");
    both("m()V", &format!("iconst_0, anewarray {}I, return", "[".repeat(255)), "too many dimensions");
    both("m()V", "iconst_0, lookupswitch e 2 e 1 e, e: .frame, return", "Bad lookupswitch");
    both("m()V", "invokestatic T.<init>()V, return", "Illegal call to internal method");
    both("m()V", "a: .bytes 17, b: .bytes 0 0, return, .catch a b a", "malformed: Illegal exception table range");
    check(48, "m()V", "ldc T, return", "Illegal type at constant pool entry");
}

#[test]
fn operand_stack() {
    both("m()V", "pop, return", "underflow");
    both("m()V", ".limits 1 0, lconst_0, return", "overflow");
    both("m()V", "iconst_0, fneg, return", "Type integer is not assignable to float");
    both("m()V", "iconst_0, iconst_0, lneg, return", "Bad type on operand stack");
    for split in ["lconst_0, pop", "lconst_0, iconst_0, swap", "iconst_0, lconst_0, dup_x2", "lconst_0, iconst_0, dup2"]
    {
        both("m()V", &format!("{split}, return"), "sizes of the values");
    }
    both("m()J", "iconst_0, lconst_0, dup2_x1, pop2, pop, lreturn", OK);
}

#[test]
fn locals() {
    both("m()V", "iload_0, return", "Bad local variable type");
    both("m(F)V", "iinc 0 1, return", "Bad local variable type");
    both("m(J)V", "iconst_0, istore_1, lload_0, return", "Bad local variable type");
    both("m(J)V", "lconst_0, lstore_1, lload_1, return", OK);
}

#[test]
fn returns() {
    both("m()V", "iconst_0, ireturn", "does not expect a return value");
    both("m()I", "return", "expects a return value");
    both("m()I", "aconst_null, areturn", "Bad return type");
    both("m()Z", "lconst_0, iconst_2, ireturn", OK);
}

#[test]
fn assignability_loads_as_little_as_it_can() {
    let cases = [
        ("LAbsent;", "LAbsent;", OK, ""),
        ("LAbsent;", "Ljava/lang/Object;", OK, ""),
        ("LAbsent;", "LFace;", OK, "Face"),
        ("LAbsent;", "Lp/Base;", "missing Absent", "p/Base Absent"),
        ("LT;", "Lp/Base;", OK, "p/Base"),
        ("[[LLeft;", "[[Lp/Base;", OK, "p/Base Left"),
        ("LLeft;", "LRight;", "Bad return type", "Right Left"),
        ("[[I", "[Ljava/lang/Object;", OK, ""),
        ("[I", "[Ljava/lang/Object;", "Bad return type", ""),
        ("[Z", "[B", "Bad return type", ""),
        ("[I", "Ljava/lang/Cloneable;", OK, "java/lang/Cloneable"),
        ("[LLeft;", "LFace;", "Bad return type", "Face"),
    ];
    for (from, to, expected, expected_loads) in cases {
        for version in [CHECKED, INFERRED] {
            let (outcome, loads) = run(version, &format!("m({from}){to}"), "aload_0, areturn");
            assert!(outcome.contains(expected) && loads == expected_loads, "{from} to {to}: {outcome} after {loads}");
        }
    }
}

#[test]
fn arrays() {
    both("m([Z)I", "aload_0, iconst_0, baload, ireturn", OK);
    both("m([I)I", "aload_0, iconst_0, baload, ireturn", "Bad type on operand stack");
    both("m([[J)J", "aload_0, iconst_0, aaload, iconst_0, laload, lreturn", OK);
    both("m([I)V", "aload_0, iconst_0, aaload, return", "Bad type on operand stack");
    both("m()LT;", "aconst_null, iconst_0, aaload, areturn", OK);
    both("m(LT;)V", "aload_0, arraylength, return", "Bad type on operand stack");
}

#[test]
fn construction() {
    let call_super = "aload_0, invokespecial p/Base.<init>()V";
    both("<init>()V", &format!("aload_0, iconst_0, putfield T.f:I, {call_super}, return"), OK);
    both("<init>()V", &format!("aload_0, iconst_0, putfield T.guarded:I, {call_super}, return"), "uninitializedThis");
    both("<init>()V", "return", "must call super()");
    both("<init>()V", "aload_0, invokespecial Left.<init>()V, return", "Bad <init> method call");
    both("m()V", "new T, invokespecial Left.<init>()V, return", "wrong <init>");
    both("m()LT;", "new T, areturn", "uninitialized 0");
    both("m()V", "new T, dup, invokespecial T.<init>()V, invokespecial T.<init>()V, return", "invoking <init>");
    both(
        "m()LT;",
        "n: new T, astore_0, goto e, e: .frame @n, aload_0, invokespecial T.<init>()V, aload_0, areturn",
        OK,
    );
}

#[test]
fn a_handler_cannot_retry_or_outlive_a_failed_super_call() {
    let guarded = "a: aload_0, invokespecial p/Base.<init>()V, b: return, .catch a b h";
    for (locals, handler) in [("-", "return"), ("this", "aload_0, invokespecial p/Base.<init>()V, return")] {
        let code = format!("{guarded}, h: .frame {locals} | java/lang/Throwable, {handler}");
        check(CHECKED, "<init>()V", &code, "does not match the one at exception handler");
        assert_ne!(run(INFERRED, "<init>()V", &code).0, OK);
    }
}

#[test]
fn protected_members() {
    both("m(LT;)I", "aload_0, getfield p/Base.guarded:I, ireturn", OK);
    both("m(LLeft;)I", "aload_0, getfield p/Base.guarded:I, ireturn", "Bad access to protected data");
    both("m()V", "new p/Base, invokespecial p/Base.<init>()V, return", "Bad access to protected data");
    let clone = "aload_0, invokevirtual java/lang/Object.clone()Ljava/lang/Object;, return";
    both("m([I)V", clone, OK);
    both("m(LLeft;)V", clone, "Bad access to protected data");
    both("m(LT;)V", "aload_0, invokespecial Left.f()V, return", "Bad invokespecial");
}

#[test]
fn handlers_see_every_state_of_the_locals() {
    let code = "a: nop, fconst_0, fstore_0, nop, b: return, h: .frame I | java/lang/Throwable, iload_0, return";
    check(CHECKED, "m(I)V", &format!("{code}, .catch a b h"), "does not match the one at exception handler");
    check(INFERRED, "m(I)V", &format!("{code}, .catch a b h"), "Bad local variable type");
    both("m(I)V", &format!("{}, .catch a b h", code.replace("nop, b:", "b:")), OK);
    both("m()V", "a: return, h: .frame | Left, return, .catch a h h Left", "Catch type is not a subclass");
}

#[test]
fn stack_maps() {
    check(CHECKED, "m()V", "nop", "falls through code end");
    check(CHECKED, "m()V", "return, return", "Expecting a stack map frame");
    check(CHECKED, "m()V", "goto e, e: return", "Expecting a stackmap frame at branch target 3");
    check(CHECKED, "m(Lp/Base;)V", "goto e, e: .frame Left, return", "'Left' (locals[0])");
    check(CHECKED, "m()V", "iconst_0, .frame, return", "stack size");
    check(CHECKED, "m()V", "e: nop, .frame @e, return", "malformed: StackMapTable format error");
    check(CHECKED, "m()V", "jsr s, s: .frame, return", "Bad instruction");
    check(50, "m()V", "goto e, e: return", OK);
}

#[test]
fn inference() {
    let either = |left: &str, right: &str, result: &str, expected| {
        let code = "iload_2, ifeq r, aload_0, goto e, r: aload_1, e: areturn";
        check(INFERRED, &format!("m({left}{right}I){result}"), code, expected);
    };
    either("LLeft;", "LRight;", "Lp/Base;", OK);
    either("LLeft;", "LRight;", "LLeft;", "Type 'p/Base' is not assignable");
    either("[LLeft;", "[LT;", "[Lp/Base;", OK);
    either("[[I", "[LT;", "[Ljava/lang/Object;", OK);
    either("[I", "[J", "[Ljava/lang/Object;", "Bad return type");
    check(INFERRED, "m()V", "nop", "Falling off the end");
    check(INFERRED, "m()V", "return, pop, fadd", OK);
    check(INFERRED, "m(I)V", "iload_0, ifeq e, iconst_0, e: return", "Inconsistent stack height");
    check(INFERRED, "m(I)V", "fconst_0, iload_0, ifeq e, f2i, e: return", "Mismatched stack types");
}

#[test]
fn subroutines() {
    let twice = "aconst_null, astore_0, jsr s, aload_0, pop, iconst_0, istore_0, jsr s, iload_0, ireturn, s: astore_1";
    check(INFERRED, "m()I", &format!("{twice}, ret 1"), OK);
    check(INFERRED, "m()I", &format!("{twice}, fconst_0, fstore_0, ret 1"), "Bad local variable type");
    check(INFERRED, "m()V", "jsr s, return, s: astore_0, aload_0, return", "Type returnAddress");
    check(INFERRED, "m()V", "jsr s, ret 0, s: astore_0, ret 0", "to returnAddress");
    check(INFERRED, "m(I)V", "jsr s, return, s: astore_1, iload_0, ifeq e, jsr s, e: ret 1", "to returnAddress");
    check(INFERRED, "m()V", "jsr s, return, s: astore_0, jsr s, return", "Recursive call");
    check(INFERRED, "m()V", "jsr s, ret 1, s: astore_0, jsr t, return, t: astore_1, ret 0", "Illegal return");
    check(INFERRED, "m(I)V", "jsr s, return, s: astore_1, iload_0, ifeq e, ret 1, e: ret 1", "Multiple returns");
    // A subroutine may be left by a branch, or by a return from its caller.
    check(INFERRED, "m(I)V", "l: jsr s, return, s: astore_1, iload_0, ifeq l, ret 1", OK);
    check(INFERRED, "m()V", "jsr s, jsr t, return, s: astore_0, jsr t, ret 0, t: astore_1, ret 1", OK);
    check(INFERRED, "m()V", "jsr s, return, s: astore_0, jsr t, return, t: astore_1, ret 0", OK);
    check(INFERRED, "m()V", "jsr s, iconst_0, jsr s, return, s: astore_0, ret 0", "Inconsistent stack height");
    let nested = (0..20).map(|i| format!("s{i}: astore {i}, jsr s{0}, jsr s{0}, ret {i},", i + 1));
    let nested = format!(".limits 1 21, jsr s0, return, {} s20: astore 20, ret 20", String::from_iter(nested));
    check(INFERRED, "m()V", &nested, "nested too deeply");
}
