//! A VM that knows only `Samples.java`, `Object` and `int[]`, and has no profiles.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use dewar_classfile::{BasicType, ClassFile, Instruction, MemberRef, Method, ParseOptions, access};
use dewar_compiler::vm::*;
use dewar_layout::code_info::Reason;
use dewar_layout::method::NOT_VIRTUAL;

const SAMPLES: ClassId = ClassId(0);
const INTS: ClassId = ClassId(1);
const INT: ClassId = ClassId(2);
const OBJECT: ClassId = ClassId(3);

/// The class's bytes and index.
static CLASSES: LazyLock<[(Vec<u8>, Vec<u32>); 2]> = LazyLock::new(|| {
    let out = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("compiler-samples");
    let javac = std::env::var_os("JAVA_HOME").map_or("javac".into(), |home| PathBuf::from(home).join("bin/javac"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/Samples.java");
    assert!(Command::new(javac).arg("-d").arg(&out).arg(source).status().expect("javac runs").success());
    ["Samples.class", "Samples$Nothing.class"].map(|name| {
        let bytes = std::fs::read(out.join(name)).expect("javac wrote it");
        let index =
            dewar_classfile::parse(&bytes, &ParseOptions { max_major: u16::MAX, preview: false, trusted: true });
        (bytes, index.expect("a class"))
    })
});

fn class_file(index: usize) -> ClassFile<'static> {
    ClassFile::new(&CLASSES[index].0, &CLASSES[index].1)
}

pub struct FakeVm {
    methods: Vec<Method<'static>>,
    /// Every site has trapped for this reason.
    pub trapped: Option<Reason>,
    /// Where the fields start.
    pub first_field: u32,
}

impl FakeVm {
    pub fn new(root: &str) -> Self {
        let root = class_file(0).methods().find(|method| method.name() == root.as_bytes()).expect("a sample");
        Self { methods: vec![root], trapped: None, first_field: 8 }
    }

    fn member(&self, method: MethodId, bci: u16) -> Option<MemberRef<'static>> {
        let method = self.methods[usize::from(method.0)];
        Some(method.class().member_ref(Instruction::decode(method.code()?.bytes(), bci.into())?.index()))
    }
}

/// Questions that this VM has no answer to.
macro_rules! unanswered {
    ($($name:ident($($type:ty),*) -> $answer:ty;)*) => {
        $(fn $name(&mut self, $(_: $type),*) -> $answer { Default::default() })*
    };
}

impl Vm<'static> for FakeVm {
    fn body(&mut self, method: MethodId) -> Method<'static> {
        self.methods[usize::from(method.0)]
    }

    fn class(&mut self, class: ClassId) -> ClassInfo {
        let element = (class == INTS).then_some((BasicType::Int, INT));
        ClassInfo {
            is_final: class != OBJECT,
            depth: (class != OBJECT).into(),
            size: 32,
            element,
            ..ClassInfo::default()
        }
    }

    fn method(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo {
            holder: SAMPLES,
            pool: SAMPLES,
            vtable_offset: NOT_VIRTUAL,
            is_trusted: false,
            inlining: Inlining::Default,
        }
    }

    fn known_class(&mut self, which: KnownClass) -> Option<ClassId> {
        (which == KnownClass::PrimitiveArray(BasicType::Int)).then_some(INTS)
    }

    fn is_subtype(&mut self, class: ClassId, of: ClassId) -> bool {
        class == of || of == OBJECT
    }

    fn initialised(&mut self, _: ClassId) -> Option<()> {
        Some(())
    }

    fn mirror(&mut self, class: ClassId) -> ObjectId {
        ObjectId(class.0)
    }

    fn class_of(&mut self, _: ObjectId) -> ClassId {
        OBJECT
    }

    fn class_at(&mut self, _: ClassId, index: u16) -> Option<ClassId> {
        (class_file(0).class_name(index) == b"Samples").then_some(SAMPLES)
    }

    fn field_at(&mut self, method: MethodId, bci: u16) -> Option<FieldInfo> {
        let name = self.member(method, bci)?.name;
        let field = class_file(0).fields().find(|field| field.name() == name)?;
        let (offset, is_volatile) =
            (self.first_field + 4 * u32::from(field.index()), field.flags() & access::VOLATILE != 0);
        Some(FieldInfo { holder: SAMPLES, offset, is_volatile, constancy: Constancy::Mutable, class: None })
    }

    /// `Object`'s constructor is played by a method that does nothing.
    fn callee_at(&mut self, method: MethodId, bci: u16) -> Option<Callee> {
        let member = self.member(method, bci)?;
        let (class, name) = if member.class == b"Samples" { (0, member.name) } else { (1, &b"construct"[..]) };
        self.methods.push(class_file(class).methods().find(|method| method.name() == name)?);
        Some(Callee {
            method: MethodId(self.methods.len() as u16 - 1),
            class: SAMPLES,
            dispatches: false,
            appendix: None,
        })
    }

    fn has_trapped(&mut self, _: MethodId, _: u16, reason: Reason) -> bool {
        self.trapped == Some(reason)
    }

    fn has_traps(&mut self, _: MethodId, reason: Reason) -> bool {
        self.trapped == Some(reason)
    }

    unanswered! {
        array_of(ClassId) -> Option<ClassId>;
        constant_at(ClassId, u16) -> Option<Constant>;
        declared_class(MethodId, Option<u8>) -> Option<ClassId>;
        select(ClassId, MethodId) -> Option<MethodId>;
        unique_target(ClassId, MethodId) -> Option<MethodId>;
        mirrored(ObjectId) -> Option<ClassId>;
        read(ObjectId, u32, BasicType, bool) -> Option<Constant>;
        field_of(ClassId, u32) -> Option<(FieldInfo, BasicType)>;
        field_offsets(ClassId) -> Option<u128>;
        handle_target(ObjectId) -> Option<MethodId>;
        known_field(KnownField) -> Option<u32>;
        call_site_target(ObjectId) -> Option<ObjectId>;
        count(MethodId, u32) -> Option<u32>;
        types(MethodId, u32) -> SeenTypes;
        optimised_size(MethodId) -> Option<u32>;
    }
}
