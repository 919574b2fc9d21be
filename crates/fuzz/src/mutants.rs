//! Damaged classes: Dewar must refuse those that HotSpot refuses, and run the others as it does, interpreted and compiled.

use std::ops::Range;
use std::{fs, io};

use dewar_assembler::Mutator;
use dewar_classfile::{ClassFile, Code, ParseOptions, op, parse};

use crate::bytecode::{self, Shape};
use crate::{Difference, MODES, Tools};

const OPTIONS: ParseOptions = ParseOptions { max_major: 61, preview: false, trusted: true };

/// Where the instructions of a sound class's last method start.
fn last_code(bytes: &[u8]) -> usize {
    let index = parse(bytes, &OPTIONS).expect("the class is sound");
    let code = ClassFile::new(bytes, &index).methods().last().and_then(|method| method.code());
    code.map_or(0, |code| code.bytes().as_ptr().addr() - bytes.as_ptr().addr())
}

/// Whether control only ever moves forward.
fn moves_forward(code: Code) -> bool {
    let jumps_forward = |it: dewar_classfile::Instruction| {
        !matches!(it.opcode, op::JSR | op::JSR_W) && it.targets().all(|target| target > it.bci)
    };
    code.instructions().all(jumps_forward) && code.handlers().all(|it| it.handler >= it.end)
}

/// One that does not even parse is left to the fuzzer of class files.
fn ends(bytes: &[u8]) -> bool {
    parse(bytes, &OPTIONS).is_ok_and(|index| {
        ClassFile::new(bytes, &index).methods().filter_map(|method| method.code()).all(moves_forward)
    })
}

/// Gives each class that differs with its difference.
pub fn compare(tools: &Tools, seeds: Range<u64>) -> io::Result<Vec<(Difference, Vec<u8>)>> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("Mutants.java"), include_str!("Mutants.java"))?;
    tools.tool(directory.path(), "javac", "--release 17 -g Mutants.java")?;
    let sample = fs::read(directory.path().join("Sample.class"))?;
    let mutant = |seed: u64| {
        let original = if seed.is_multiple_of(2) { &sample } else { &bytecode::class(seed / 64, Shape::Straight) };
        // Most of a class file is its constants, where little damage gets past the format's checks.
        let (spared, rest) = original.split_at(if seed.is_multiple_of(5) { 0 } else { last_code(original) });
        [spared, &Mutator::new(seed).mutate(rest)].concat()
    };
    let seeds = Vec::from_iter(seeds.filter(|&seed| ends(&mutant(seed))));
    for (number, &seed) in seeds.iter().enumerate() {
        fs::write(directory.path().join(format!("{number}.mutant")), mutant(seed))?;
    }
    let modes = Vec::from_iter(MODES.iter().filter(|mode| ["interpreted", "unprofiled"].contains(&mode.name)));
    let differences = tools.batch(directory, "Mutants")?.differences(&seeds, &modes)?;
    Ok(differences
        .into_iter()
        .map(|difference| (mutant(difference.seed), difference))
        .map(|(class, it)| (it, class))
        .collect())
}
