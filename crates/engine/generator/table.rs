//! The interpreter's own instruction set. It runs a copy of the bytecode, so it numbers its templates as it likes:
//! instructions with the same machine code share a number, which leaves room for quickened and fused ones.

use std::fmt::Write;

use dewar_classfile::{BasicType, op};

pub struct Template {
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub struct Table {
    pub templates: Vec<Template>,
    /// By opcode.
    plain: Vec<(u8, u8)>,
    fused: Vec<(u8, u8, u8)>,
    constants: String,
}

impl Table {
    fn number(&mut self, name: &str, text: String) -> u8 {
        let number = self.templates.iter().position(|template| template.text == text).unwrap_or_else(|| {
            self.templates.push(Template { name: name.to_lowercase(), text });
            self.templates.len() - 1
        });
        u8::try_from(number).expect("at most 256 templates")
    }

    /// The template of one of the specification's instructions.
    pub fn plain(&mut self, opcode: u8, text: String) {
        let number = self.number(op::name(opcode), text);
        self.plain.push((opcode, number));
    }

    fn plain_number(&self, opcode: u8) -> Option<u8> {
        self.plain.iter().find(|entry| entry.0 == opcode).map(|entry| entry.1)
    }

    pub fn text_of(&self, opcode: u8) -> &str {
        &self.templates[usize::from(self.plain_number(opcode).expect("declared"))].text
    }

    /// A template that Rust code knows by this name.
    pub fn named(&mut self, name: &str, text: String) {
        let number = self.number(name, text);
        writeln!(self.constants, "pub const {name}: u8 = {number};").expect("a string");
    }

    /// A template for each type, `void` included if `text` gives one. Rust code knows them as an array by `BasicType`.
    pub fn typed(&mut self, name: &str, text: impl Fn(BasicType) -> Option<String>) {
        let mut numbers = [0; BasicType::Void as usize + 1];
        for kind in BasicType::PRIMITIVES.into_iter().chain([BasicType::Reference, BasicType::Void]) {
            numbers[kind as usize] = text(kind).map_or(0, |text| self.number(&format!("{name}_{}", kind.name()), text));
        }
        writeln!(self.constants, "pub const {name}: [u8; {}] = {numbers:?};", numbers.len()).expect("a string");
    }

    /// A template that does the work of `first` and then `second`. It replaces only `first`, so a branch may still go to
    /// `second`.
    pub fn fused(&mut self, first: u8, second: u8, text: String) {
        let number = self.number(&format!("{}_{}", op::name(first), op::name(second)), text);
        let [first, second] = [first, second].map(|opcode| self.plain_number(opcode).expect("declared"));
        self.fused.push((first, second, number));
    }

    pub fn rust(&self) -> String {
        let number = |opcode| self.plain_number(opcode).unwrap_or_else(|| panic!("no template: {}", op::name(opcode)));
        let plain: Vec<u8> = (0..op::COUNT as u8).map(number).collect();
        let arms = self.fused.iter().map(|(first, second, both)| format!("({first}, {second}) => Some({both}),\n"));
        format!(
            "{}pub const PLAIN: [u8; {}] = {plain:?};\n\
             pub fn fuse(first: u8, second: u8) -> Option<u8> {{ match (first, second) {{ {} _ => None }} }}\n",
            self.constants,
            op::COUNT,
            arms.collect::<String>()
        )
    }
}
