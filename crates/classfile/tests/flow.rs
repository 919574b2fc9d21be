//! The analyses of bytecode.

use dewar_assembler::Class;
use dewar_classfile::flow::{FrameMaps, FrameState, Graph, SlotKind, null_message};
use dewar_classfile::{ClassFile, Method, ParseOptions, op, parse};

fn with_method<T>(flags: u16, signature: &str, code: &str, body: impl FnOnce(Method) -> T) -> T {
    let bytes = Class::new("T").method(flags, signature, code).bytes();
    let index = parse(&bytes, &ParseOptions { max_major: 61, preview: false, trusted: false }).unwrap();
    body(ClassFile::new(&bytes, &index).method(0))
}

fn show(state: FrameState) -> String {
    let letters = |kinds: &[SlotKind]| String::from_iter(kinds.iter().map(|&it| char::from(b"-IFJDLR"[it as usize])));
    format!("{}|{}", letters(&state.locals).trim_end_matches('-'), letters(&state.stack))
}

/// The live and the held state at the `nop` of a static method, whose frame holds these return addresses.
fn at_nop(signature: &str, code: &str, slots: &[u32]) -> [String; 2] {
    with_method(8, signature, code, |method| {
        let nop = method.code().unwrap().instructions().find(|it| it.opcode == op::NOP).unwrap().bci;
        let maps = FrameMaps::new(method.class(), method);
        [maps.at(nop, &|slot| slots[slot]), maps.held_at(nop, &|slot| slots[slot])].map(show)
    })
}

#[test]
fn blocks_end_at_branches_and_at_the_bounds_of_handlers() {
    let code = "iconst_0, a: lookupswitch c 1 b 2 b, b: nop, c: return, h: athrow, .catch a c h, .catch a c c";
    let graph = with_method(8, "m()V", code, |method| Graph::new(method.code().unwrap()));
    let edges = |id| (graph.successors(id).to_vec(), Vec::from_iter(graph.catches(id).iter().map(|it| it.handler)));
    let expected = [(vec![1], vec![]), (vec![3, 2], vec![4]), (vec![3], vec![4]), (vec![], vec![]), (vec![], vec![])];
    assert_eq!(Vec::from_iter((0..graph.blocks().len()).map(edges)), expected);
}

#[test]
fn wide_values_have_their_kind_in_the_second_slot() {
    let code = "aload_0, dconst_0, dup2_x1, nop, lload_1, lreturn";
    assert_eq!(at_nop("m(LT;JF)J", code, &[]), ["--J|-DL-D", "L-JF|-DL-D"]);
}

#[test]
fn a_store_into_half_of_a_long_ends_it() {
    assert_eq!(at_nop("m(J)V", "aconst_null, astore_0, nop, return", &[]), ["|", "L|"]);
}

#[test]
fn a_local_that_differs_between_paths_is_dead() {
    let code = "iload_0, ifeq e, aconst_null, astore_0, e: nop, return";
    assert_eq!(at_nop("m(I)V", code, &[]), ["|", "|"]);
}

#[test]
fn loops_and_handlers_keep_locals_alive() {
    assert_eq!(at_nop("m(LT;I)V", "top: aload_0, pop, nop, goto top", &[]), ["L|", "LI|"]);
    let code = "a: nop, aconst_null, astore_0, b: return, h: aload_0, athrow, .catch a b h";
    assert_eq!(at_nop("m(LT;)V", code, &[]), ["L|", "L|"]);
}

#[test]
fn the_caller_of_a_subroutine_decides_what_its_locals_hold() {
    let code = "aconst_null, astore_0, jsr s, aload_0, pop
                iconst_0, istore_0, jsr s, iload_0, ireturn
                s: astore_1, nop, ret 1";
    assert_eq!(at_nop("m()I", code, &[0, 5])[0], "LR|");
    assert_eq!(at_nop("m()I", code, &[0, 12])[0], "IR|");
}

#[test]
fn nested_subroutines_are_told_apart_by_the_outer_caller() {
    let code = "aconst_null, astore_0, jsr s, aload_0, pop
                fconst_0, fstore_0, jsr s, fload_0, freturn
                s: astore_1, jsr t, ret 1
                t: astore_2, nop, ret 2";
    assert_eq!(at_nop("m()F", code, &[0, 5, 18])[0], "LRR|");
    assert_eq!(at_nop("m()F", code, &[0, 12, 18])[0], "FRR|");
}

/// The message of an instance method's last instruction.
fn message(signature: &str, code: &str) -> Option<String> {
    with_method(0, signature, code, |method| {
        let last = method.code().unwrap().instructions().last().unwrap().bci;
        null_message(method.class(), method, last).map(|text| String::from_utf8(text).unwrap())
    })
}

#[test]
fn null_messages() {
    let cause = |code: &str| {
        let text = message("m(JLT;)V", &format!("{code}, athrow")).unwrap();
        text.strip_prefix("Cannot throw exception").unwrap().replace(" because ", "").replace(" is null", "")
    };
    assert_eq!(cause("aload_3, checkcast T"), r#""<parameter2>""#);
    assert_eq!(cause("aconst_null, astore_3, aload_3"), r#""<local3>""#);
    assert_eq!(cause("aload_0, getfield T.a:[LT;, bipush 7, aaload"), r#""this.a[7]""#);
    assert_eq!(cause("iconst_1, anewarray T, iconst_0, ineg, aaload"), r#""<array>[...]""#);
    assert_eq!(cause(&format!("aload_0{}", ", getfield T.n:LT;".repeat(6))), r#""n.n.n.n.n""#);
    assert_eq!(cause("aload_0, dup, ifnull e, pop, aload_3, e: nop"), "");
    assert_eq!(
        cause("aconst_null, invokestatic java/lang/StringBuilder.f([Ljava/lang/StringBuilder;)LT;"),
        r#"the return value of "java.lang.StringBuilder.f(StringBuilder[])""#
    );
    assert_eq!(
        message("m()V", "getstatic p/C.s:[B, iconst_0, iconst_0, bastore").unwrap(),
        r#"Cannot store to byte/boolean array because "p.C.s" is null"#
    );
    assert_eq!(message("m()V", "new T, invokespecial T.<init>()V"), None);
}

#[test]
fn a_block_keeps_the_first_height_of_its_stack() {
    assert_eq!(at_nop("m()V", "jsr s, s: nop, jsr s", &[]), ["|R", "|R"]);
}
