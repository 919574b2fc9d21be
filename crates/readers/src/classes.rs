//! No class file makes the parser, the verifier or the analyses panic, and they agree on the code that verifies.

#[path = "../../verifier/tests/support/mod.rs"]
mod world;

use std::cell::RefCell;
use std::sync::LazyLock;

use dewar_assembler::{Class, words};
use dewar_classfile::flow::{FrameMaps, SlotKind, null_message, stack_effect};
use dewar_classfile::{BasicType, ClassFile, ParseOptions, op, parse};
use dewar_fuzz::bytecode::{self, Shape};
use world::{OPTIONS, World};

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

pub fn samples() -> Vec<Vec<u8>> {
    vec![sample(49), sample(61), bytecode::class(0, Shape::Tangled)]
}

/// A sample, for which transcripts are made and replayed.
static CHECKED: LazyLock<Vec<u8>> = LazyLock::new(|| sample(61));

thread_local!(static WORLD: RefCell<World> = RefCell::new(World::new()));

fn with_checked<T>(work: impl FnOnce(ClassFile, &mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| world.with(&CHECKED, work)).expect("the sample is sound")
}

pub fn transcript() -> Vec<u8> {
    with_checked(dewar_verifier::verify_with_transcript).ok().flatten().expect("it verifies")
}

pub fn replays(transcript: &[u8]) -> bool {
    with_checked(|class, world| dewar_verifier::replay(class, world, transcript)) == Ok(true)
}

fn analyse(class: ClassFile, is_verified: bool) {
    for (method, code) in class.methods().filter_map(|method| Some((method, method.code()?))) {
        let maps = FrameMaps::new(class, method);
        let has_subroutines = code.instructions().any(|it| matches!(it.opcode, op::JSR | op::JSR_W));
        for instruction in code.instructions() {
            null_message(class, method, instruction.bci);
            let state = maps.at(instruction.bci, &|_| 0);
            // Old classes may have unreachable code, which has no state.
            if is_verified && !has_subroutines && !state.stack.is_empty() {
                assert!(state.stack.len() >= stack_effect(class, &instruction).pops());
                if let Some(local) = instruction.local().filter(|it| it.reads && it.kind == BasicType::Reference) {
                    assert_eq!(state.locals[usize::from(local.slot)], SlotKind::Ref);
                }
            }
        }
    }
}

/// What reflection, stack traces and agents read of a class whose format has been checked.
fn describe(class: ClassFile) {
    let enclosing = class.inner_classes().flat_map(|row| [row.inner, row.outer]).filter(|&index| index != 0);
    let related =
        class.nest_members().chain(class.nest_host()).chain(class.permitted_subclasses().into_iter().flatten());
    enclosing.chain(related).for_each(|index| _ = class.class_name(index));
    std::hint::black_box((class.source_file(), class.attributes().signature(), class.interfaces().last()));
    std::hint::black_box(class.record_components().map(Iterator::last));
    class.fields().filter_map(|field| field.constant_value()).for_each(|index| _ = class.constant(index));
    for method in class.methods() {
        assert!(method.runs_like(method) && method.looks_like(method));
        method
            .code()
            .inspect(|code| _ = std::hint::black_box((code.line_numbers().last(), code.local_variables().last())));
    }
}

pub fn read(bytes: &[u8]) -> bool {
    let verdict = WORLD.with_borrow_mut(|world| world.verify(bytes));
    let is_verified = verdict == Ok(Ok(()));
    if let Ok(index) = parse(bytes, &ParseOptions { trusted: true, ..OPTIONS }) {
        let class = ClassFile::new(bytes, &index);
        analyse(class, is_verified);
        verdict.iter().for_each(|_| describe(class));
    }
    is_verified
}
