//! The format checks: each case is a class, and a part of the message that refuses it.

use dewar_assembler::{Body, Class, words};
use dewar_classfile::access::*;
use dewar_classfile::{FormatError, FormatErrorKind, ParseOptions, parse, tag};

const OPTIONS: ParseOptions = ParseOptions { max_major: 61, preview: false, trusted: false };

fn plain() -> Class {
    Class::new("T")
}

fn interface() -> Class {
    plain().flags(INTERFACE | ABSTRACT)
}

fn holding(constant: impl FnOnce(&mut Class) -> u16) -> Class {
    let mut class = plain();
    constant(&mut class);
    class
}

#[track_caller]
fn accepted(class: Class) {
    assert_eq!(parse(&class.bytes(), &OPTIONS).err(), None);
}

#[track_caller]
fn refused(class: Class, expected: &str) {
    let FormatError { kind, message } = parse(&class.bytes(), &OPTIONS).expect_err(expected);
    assert!(kind == FormatErrorKind::ClassFormat && message.contains(expected), "{kind:?}: {message}");
}

#[test]
fn outline() {
    let bytes = plain().field(0, "f", "I").method(STATIC, "m()V", "return").bytes();
    let kind = |bytes: &[u8]| parse(bytes, &OPTIONS).err().map(|error| error.kind);
    assert_eq!(kind(&bytes), None);
    assert!((0..bytes.len()).all(|length| kind(&bytes[..length]) == Some(FormatErrorKind::ClassFormat)));
    assert_eq!(kind(&[&bytes[..], &[0]].concat()), Some(FormatErrorKind::ClassFormat));
    assert_eq!(kind(&plain().version(62).bytes()), Some(FormatErrorKind::UnsupportedClassVersion));
    assert_eq!(kind(&plain().flags(MODULE).bytes()), Some(FormatErrorKind::NoClassDefFound));
}

#[test]
fn constants() {
    for name in ["", "a;b", "a.b", "/a", "a/", "a//b", "[", "[V", "[La", "[L;"] {
        refused(holding(|class| class.class(name)), "Illegal class name");
    }
    accepted(holding(|class| class.class("[[La/b-c<d>;")));
    refused(holding(|class| class.constant(tag::STRING, &[0, 0])), "Invalid constant pool index 0");
    let overlong = holding(|class| class.constant(tag::UTF8, &[0, 2, 0xC1, 0x81]));
    accepted(overlong.clone().version(47));
    refused(overlong, "Illegal UTF8");
    refused(holding(|class| class.reference(tag::FIELD, "T.f:V")), "Illegal field signature");
    refused(holding(|class| class.reference(tag::METHOD, "T.m:I")), "Illegal method signature");
    refused(holding(|class| class.reference(tag::METHOD, "T.<clinit>()V")), "Bad method name");
    refused(holding(|class| class.reference(tag::METHOD, "T.<init>()I")), "has illegal signature");
    refused(holding(|class| class.constant(tag::INVOKE_DYNAMIC, &[0; 4])), "Missing bootstrap method");
}

#[test]
fn method_handles() {
    let handle = |kind: u8, member: &str| {
        holding(|class| {
            let reference = words(&[class.reference(tag::METHOD, member)]);
            class.constant(tag::METHOD_HANDLE, &[&[kind][..], &reference].concat())
        })
    };
    accepted(handle(6, "T.m()V"));
    accepted(handle(8, "T.<init>()V"));
    refused(handle(6, "T.m()V").version(50), "does not support constant tag 15");
    for (kind, member) in [(0, "T.m()V"), (1, "T.m()V"), (8, "T.m()V"), (9, "T.m()V"), (7, "T.<init>()V")] {
        refused(handle(kind, member), "Bad method handle");
    }
}

#[test]
fn supertypes() {
    accepted(Class::new("java/lang/Object").extends(""));
    refused(plain().extends(""), "for superclass");
    refused(plain().extends("[I"), "for superclass");
    refused(interface().extends("A"), "must have java.lang.Object");
    refused(plain().implements("A").implements("B").implements("A"), "Duplicate interface");
}

#[test]
fn flags() {
    for flags in [ABSTRACT | FINAL, INTERFACE, ANNOTATION, INTERFACE | ABSTRACT | SUPER] {
        refused(plain().flags(flags), "Illegal class modifiers");
    }
    accepted(plain().flags(INTERFACE | SUPER).version(48));
    refused(plain().field(PUBLIC | PRIVATE, "f", "I"), "Illegal field modifiers");
    refused(plain().field(FINAL | VOLATILE, "f", "I"), "Illegal field modifiers");
    refused(interface().field(PUBLIC | FINAL, "f", "I"), "Illegal field modifiers");
    refused(plain().method(ABSTRACT | STATIC, "m()V", ""), "illegal modifiers");
    refused(plain().method(STATIC, "<init>()V", "return"), "illegal modifiers");
    refused(plain().method(0, "<clinit>()V", "return"), "illegal modifiers");
    accepted(plain().method(0, "<clinit>()V", "return").version(50));
    accepted(interface().method(PRIVATE, "m()V", "return"));
    refused(interface().method(PUBLIC, "m()V", "return").version(51), "illegal modifiers");
    accepted(plain().method(ABSTRACT | STRICT, "m()V", ""));
    refused(plain().method(ABSTRACT | STRICT, "m()V", "").version(60), "illegal modifiers");
}

#[test]
fn members() {
    refused(plain().field(0, "a/b", "I"), "Illegal field name");
    accepted(plain().field(0, "<f>", &("[".repeat(255) + "I")));
    refused(plain().field(0, "f", &("[".repeat(256) + "I")), "Illegal field signature");
    refused(plain().method(NATIVE, "<m>()V", ""), "Illegal method name");
    let crowded = format!("m(I{})V", "J".repeat(127));
    accepted(plain().method(NATIVE | STATIC, &crowded, ""));
    refused(plain().method(NATIVE, &crowded, ""), "Too many arguments");
    // Small and large classes are searched for duplicates in different ways.
    for count in [1, 100] {
        let class = (0..count).fold(plain(), |class, i| class.field(0, &format!("f{i}"), "I"));
        accepted(class.clone().field(0, "f0", "J"));
        refused(class.field(STATIC, "f0", "I"), "Duplicate field name \"f0\"");
    }
}

#[test]
fn code() {
    refused(plain().method(0, "m()V", ""), "Absent Code");
    refused(plain().method(NATIVE, "m()V", "return"), "Code attribute in native");
    refused(plain().method(0, "m()V", ".limits 1 1"), "Invalid method Code length 0");
    refused(plain().method(0, "m(J)V", ".limits 0 2, return"), "can't fit into locals");
    refused(plain().method(0, "m()V", "a: return, .catch a a a"), "exception table range");
    refused(plain().method(0, "m()V", "a: return, b: .catch a b b"), "exception table handler");
}

#[test]
fn variable_tables() {
    // Each table is a name, and the slots of its variables.
    let with_tables = |tables: &[(&str, &[u16])]| {
        let code = |class: &mut Class| {
            let mut body = [words(&[0, 2, 0, 1]), vec![177], words(&[0, tables.len() as u16])].concat();
            for (name, slots) in tables {
                let (variable, int) = (class.utf8("v"), class.utf8("I"));
                let rows = slots.iter().flat_map(|&slot| [0, 1, variable, int, slot]);
                let table = Vec::from_iter([slots.len() as u16].into_iter().chain(rows));
                body.extend(class.encode_attribute(name, &words(&table)));
            }
            body
        };
        plain().method_with(STATIC, "m()V", &[("Code", &code)])
    };
    let (plain, generic) = ("LocalVariableTable", "LocalVariableTypeTable");
    accepted(with_tables(&[(plain, &[0, 1]), (generic, &[1])]));
    refused(with_tables(&[(plain, &[2])]), "Invalid index");
    refused(with_tables(&[(plain, &[0]), (plain, &[0])]), "Duplicated");
    refused(with_tables(&[(plain, &[0]), (generic, &[0, 0])]), "Duplicated");
    refused(with_tables(&[(plain, &[0]), (generic, &[1])]), "does not match");
}

#[test]
fn attributes() {
    let text: Body = &|class| words(&[class.utf8("text")]);
    let host: Body = &|class| words(&[class.class("H")]);
    let none: Body = &|_| words(&[0]);
    accepted(plain().attribute("SourceFile", text).attribute("Vendor", text).attribute("Code", text));
    refused(plain().attribute("SourceFile", text).attribute("SourceFile", text), "Repeated");
    refused(plain().method_with(NATIVE, "m()V", &[("Exceptions", none), ("Exceptions", none)]), "Repeated");
    refused(plain().attribute("SourceFile", host), "Invalid constant pool index");
    refused(plain().attribute("Deprecated", text), "Wrong Deprecated attribute length");
    refused(plain().attribute("NestHost", host).attribute("NestMembers", none), "conflicting");
    accepted(plain().attribute("NestHost", text).version(54));
    refused(plain().flags(FINAL).attribute("PermittedSubclasses", none), "in final class");
    refused(plain().attribute("Record", &|_| words(&[1, 0])), "Wrong Record attribute length");
    refused(plain().attribute("InnerClasses", &|_| words(&[1, 2, 2, 0, 0])), "both outer and inner");
    refused(plain().field_with(STATIC, "f", "I", &[("ConstantValue", text)]), "Invalid constant pool index");
    accepted(plain().field_with(0, "f", "I", &[("ConstantValue", text)]));
}
