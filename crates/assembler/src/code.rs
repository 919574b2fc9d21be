//! Assembles the body of a `Code` attribute.

use std::collections::HashMap;

use dewar_classfile::op::{self, Flow};
use dewar_classfile::write::{CodeWriter, Table, words};
use dewar_classfile::{descriptor, tag};

use crate::Class;

struct Pass<'a> {
    class: &'a mut Class,
    /// From the pass before.
    labels: &'a HashMap<&'a str, u16>,
    limits: Vec<u16>,
    code: Vec<u8>,
    handlers: Table,
    frames: Table,
    after_last_frame: u16,
}

pub(crate) fn assemble(class: &mut Class, text: &str) -> Vec<u8> {
    let (_, labels) = run(class, text, &HashMap::new());
    run(class, text, &labels).0
}

fn run<'t>(class: &mut Class, text: &'t str, labels: &HashMap<&str, u16>) -> (Vec<u8>, HashMap<&'t str, u16>) {
    let (handlers, frames) = Default::default();
    let mut pass = Pass { class, labels, limits: vec![8, 8], code: Vec::new(), handlers, frames, after_last_frame: 0 };
    let mut found = HashMap::new();
    for statement in text.split([',', '\n']) {
        let mut tokens = statement.split_whitespace().peekable();
        while let Some(label) = tokens.next_if(|token| token.ends_with(':')) {
            found.insert(label.trim_end_matches(':'), pass.code.len() as u16);
        }
        if let Some(first) = tokens.next() {
            pass.statement(first, &Vec::from_iter(tokens));
        }
    }
    let mut attributes = Table::default();
    if !pass.frames.is_empty() {
        attributes.push(&pass.class.encode_attribute("StackMapTable", &pass.frames.encoded()));
    }
    (CodeWriter { code: pass.code, handlers: pass.handlers, attributes }.finish(pass.limits[0], pass.limits[1]), found)
}

fn number(token: &str) -> i32 {
    token.parse().unwrap_or_else(|_| panic!("{token} is not a number"))
}

impl Pass<'_> {
    fn label(&self, name: &str) -> u16 {
        if self.labels.is_empty() { 0 } else { self.labels[name] }
    }

    fn statement(&mut self, first: &str, operands: &[&str]) {
        match first {
            ".limits" => self.limits = operands.iter().map(|it| number(it) as u16).collect(),
            ".bytes" => self.code.extend(operands.iter().map(|it| number(it) as u8)),
            ".catch" => {
                let class = operands.get(3).map_or(0, |name| self.class.class(name));
                let [start, end, handler] = [0, 1, 2].map(|i| self.label(operands[i]));
                self.handlers.push(&words(&[start, end, handler, class]));
            }
            ".frame" => {
                let mut lists = operands.split(|&token| token == "|");
                let [locals, stack] = [(); 2].map(|()| self.types(lists.next().unwrap_or_default()));
                let bci = self.code.len() as u16;
                self.frames.push(&[vec![255], words(&[bci - self.after_last_frame]), locals, stack].concat());
                self.after_last_frame = bci + 1;
            }
            _ => {
                let opcode = op::TABLE.iter().position(|info| info.name == first);
                let opcode = opcode.unwrap_or_else(|| panic!("{first} is no instruction")) as u8;
                let operands = self.operands(opcode, operands);
                self.code.push(opcode);
                self.code.extend(operands);
            }
        }
    }

    fn types(&mut self, names: &[&str]) -> Vec<u8> {
        let mut table = Table::default();
        for &name in names {
            let simple = ["-", "I", "F", "D", "J", "null", "this"].iter().position(|&simple| simple == name);
            table.push(&match (simple, name.strip_prefix('@')) {
                (Some(simple), _) => vec![simple as u8],
                (_, Some(label)) => [vec![8], words(&[self.label(label)])].concat(),
                _ => [vec![7], words(&[self.class.class(name)])].concat(),
            });
        }
        table.encoded()
    }

    fn operands(&mut self, opcode: u8, tokens: &[&str]) -> Vec<u8> {
        let Some(&first) = tokens.first() else { return Vec::new() };
        let (info, bci) = (&op::TABLE[usize::from(opcode)], self.code.len());
        let offset = |label: &str| (i32::from(self.label(label)) - bci as i32).to_be_bytes();
        let index = match opcode {
            op::LOOKUPSWITCH => {
                let pairs = tokens[1..].chunks(2).flat_map(|pair| [number(pair[0]).to_be_bytes(), offset(pair[1])]);
                let fields = [offset(first), (tokens.len() as u32 / 2).to_be_bytes()].into_iter().chain(pairs);
                return vec![0; 3 - bci % 4].into_iter().chain(fields.flatten()).collect();
            }
            _ if matches!(info.flow, Flow::Branch | Flow::Goto | Flow::Jsr) => {
                return offset(first)[5 - usize::from(info.length)..].to_vec();
            }
            op::LDC => return vec![self.literal(first) as u8],
            op::LDC_W | op::LDC2_W => self.literal(first),
            op::SIPUSH => number(first) as u16,
            op::GETSTATIC..=op::PUTFIELD => self.class.reference(tag::FIELD, first),
            op::INVOKEVIRTUAL..=op::INVOKESTATIC => self.class.reference(tag::METHOD, first),
            op::INVOKEINTERFACE => {
                let slots = descriptor::parameter_slots(&first.as_bytes()[first.find('(').expect("a descriptor")..]);
                return words(&[self.class.reference(tag::INTERFACE_METHOD, first), (slots as u16 + 1) << 8]);
            }
            op::NEW | op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF | op::MULTIANEWARRAY => self.class.class(first),
            _ => return tokens.iter().map(|it| number(it) as u8).collect(),
        };
        words(&[index]).into_iter().chain(tokens[1..].iter().map(|it| number(it) as u8)).collect()
    }

    fn literal(&mut self, token: &str) -> u16 {
        if let Ok(int) = token.parse::<i32>() {
            self.class.constant(tag::INTEGER, &int.to_be_bytes())
        } else if let Some(Ok(long)) = token.strip_suffix('L').map(str::parse::<i64>) {
            self.class.constant(tag::LONG, &long.to_be_bytes())
        } else if let Some(text) = token.strip_prefix('\'') {
            let text = self.class.utf8(text);
            self.class.constant(tag::STRING, &words(&[text]))
        } else {
            self.class.class(token)
        }
    }
}
