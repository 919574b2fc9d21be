//! No class file makes the parser, the verifier or the analyses panic, and they agree on the code that verifies.

mod support;

use dewar_assembler::{Class, Mutator, words};
use dewar_classfile::flow::{FrameMaps, SlotKind, null_message, stack_effect};
use dewar_classfile::{BasicType, ClassFile, ParseOptions, op, parse};
use support::{OPTIONS, World};

fn sample(version: u16) -> Vec<u8> {
    let busy = "
        a: new T, dup, lload_1, invokespecial T.<init>(J)V, astore_3
        loop: .frame [LLeft; J T, aload_0, iconst_0, aaload, dup, astore 4, ifnull out
        aload_3, dup, getfield T.f:J, ldc2_w 5L, ladd, dup2_x1, putfield T.f:J, l2i
        lookupswitch loop 1 out 7 loop
        out: .frame [LLeft;, iconst_1, dup, multianewarray [[I 2, checkcast Face
        invokeinterface Face.run()V, ldc 'x, b: areturn
        h: .frame | java/lang/Throwable, athrow, .catch a b h";
    let old = "aconst_null, astore_0, jsr s, aload_0, pop, iconst_0, istore_0, jsr s, return, s: astore_1, ret 1";
    let class = Class::new("T").extends("p/Base").implements("Face").version(version).field(0, "f", "J");
    class
        .method(0, "<init>(J)V", "aload_0, invokespecial p/Base.<init>()V, aload_0, lload_1, putfield T.f:J, return")
        .method(8, "m([LLeft;J)Ljava/lang/Object;", busy)
        .method(8, "n()V", if version < 50 { old } else { "return" })
        .attribute("InnerClasses", &|class| words(&[1, class.class("T$A"), class.class("T"), class.utf8("A"), 8]))
        .attribute("Record", &|class| words(&[1, class.utf8("f"), class.utf8("J"), 0]))
        .bytes()
}

fn analyse(class: ClassFile, is_verified: bool, seed: u64) {
    for (method, code) in class.methods().filter_map(|method| Some((method, method.code()?))) {
        let maps = FrameMaps::new(class, method);
        let has_subroutines = code.instructions().any(|it| matches!(it.opcode, op::JSR | op::JSR_W));
        for instruction in code.instructions() {
            null_message(class, method, instruction.bci);
            let state = maps.at(instruction.bci, &|_| 0);
            // Old classes may have unreachable code, which has no state.
            if is_verified && !has_subroutines && !state.stack.is_empty() {
                assert!(state.stack.len() >= stack_effect(class, &instruction).pops(), "seed {seed}");
                if let Some(local) = instruction.local().filter(|it| it.reads && it.kind == BasicType::Reference) {
                    assert_eq!(state.locals[usize::from(local.slot)], SlotKind::Ref, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn damaged_classes_are_refused_or_handled() {
    let mut world = World::new();
    for original in [sample(49), sample(61)] {
        assert_eq!(world.verify(&original), Ok(Ok(())));
        // How many were malformed, ill-typed and valid.
        let mut outcomes = [0; 3];
        for seed in 0..20_000 {
            let bytes = Mutator::new(seed).mutate(&original);
            let outcome = world.verify(&bytes).map_or(0, |verdict| 1 + usize::from(verdict.is_ok()));
            outcomes[outcome] += 1;
            if let Ok(index) = parse(&bytes, &ParseOptions { trusted: true, ..OPTIONS }) {
                analyse(ClassFile::new(&bytes, &index), outcome == 2, seed);
            }
        }
        assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
    }
}
