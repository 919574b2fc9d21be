//! Compiles bytecode to machine code: one front end, one IR and one back end, with a budget for each [`Tier`].
//!
//! The compiler sees the VM only through [`vm::Vm`], and returns every answer that it got as a [`vm::Fact`]. Its output
//! holds no address. So a [`Compilation`] is plain data that any process can check, relocate and run.
#![forbid(unsafe_code)]

mod build;
mod intrinsics;
mod ir;
mod parse;
mod passes;
pub mod profile;
pub mod vm;
mod x64;

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_layout::code_info::CodeInfo;
pub use ir::Symbol;
pub use parse::Inlined;
use parse::Parsed;
pub use parse::Terms;
use vm::{Fact, Facts, Vm};

/// As HotSpot numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
pub enum Tier {
    Quick = 1,
    /// Quick code that counts its calls and loops.
    Counted,
    /// Quick code that also profiles branches and types.
    Profiled,
    Optimised,
}

/// What the code is for: the processor's features beyond x86-64-v2, and the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// BMI1, BMI2 and `lzcnt`.
    pub bmi: bool,
    pub fma: bool,
    pub avx2: bool,
    /// As Ice Lake and Zen 4 have it. The processors before those slow their clocks for it.
    pub avx512: bool,
    /// AES-NI and `pclmulqdq`.
    pub aes: bool,
    /// See [`dewar_layout::space::ref_shift`].
    pub ref_shift: u32,
}

impl Machine {
    pub const BASELINE: Self = Self { bmi: false, fma: false, avx2: false, avx512: false, aes: false, ref_shift: 3 };

    /// The size of the widest vectors for which the Vector API is compiled, or 0.
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self { avx2: true, bmi: true, fma: true, .. } => 32 << u32::from(self.avx512),
            _ => 0,
        }
    }
}

/// An entry in the middle of a method, for on-stack replacement. The code takes the address of the interpreter's locals
/// and stack, 8 bytes to a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OsrEntry {
    pub bci: u16,
    /// How many monitors the frame holds.
    pub locks: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub tier: Tier,
    pub osr: Option<OsrEntry>,
    pub machine: Machine,
    pub logs_inlining: bool,
    /// Frames keep every local that has a value, every object exists, and every exception passes through the runtime.
    pub is_debuggable: bool,
}

/// Why a method was not compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bailout {
    /// It uses `jsr`.
    Subroutines,
    /// Its loops have too many side entries.
    Irreducible,
    UnbalancedMonitors,
    TooLarge,
    /// It would not verify.
    Malformed,
    /// The compiler found one of its own invariants broken. Its caller has caught the panic.
    Fault,
}

/// A 32-bit field of the code, to which a symbol's `MetaOffset` must be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct MachineCode {
    /// The entry is at the start.
    pub bytes: Vec<u8>,
    /// How many of the bytes are instructions. Data follows.
    pub instructions: usize,
    pub relocations: Vec<Relocation>,
    pub info: CodeInfo,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Compilation {
    pub code: MachineCode,
    /// In the order in which they were learned.
    pub facts: Vec<Fact>,
    pub inlining: Vec<Inlined>,
    pub uses_avx512: bool,
    pub terms: Terms,
}

/// The IR after a pass. It displays as text.
pub struct Stage<'g> {
    pub pass: &'static str,
    graph: &'g ir::Graph,
}

impl Stage<'_> {
    /// Describes the first invariant of the IR that is broken.
    pub fn verify(&self) -> Result<(), String> {
        self.graph.verify()
    }
}

impl std::fmt::Display for Stage<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.graph.fmt(f)
    }
}

/// Watches and steers a compilation, for debugging and tests.
pub trait Observer {
    fn skips(&self, pass: &str) -> bool;
    fn inspect(&mut self, stage: Stage);
    /// Whether to panic at a fault in register allocation or in a stack map.
    fn checks_code(&self) -> bool;
}

/// Compiles [`vm::MethodId::ROOT`].
pub fn compile(vm: &mut dyn Vm, request: Request, observer: &mut dyn Observer) -> Result<Compilation, Bailout> {
    let mut facts = Facts::new(vm);
    let mut parsed = parse::parse(&mut facts, request, Terms::FIRST)?;
    if let Some(terms) = parsed.better_terms.filter(|_| !observer.skips("budget")) {
        facts.start_over();
        parsed = parse::parse(&mut facts, request, terms)?;
    }
    finish(facts, parsed, request, observer)
}

/// Repeats a compilation with its answers, hints included, on the bytecode that `vm` has. If the facts are all that the code
/// depends on, the result is the same.
pub fn replay(
    vm: &mut dyn Vm,
    request: Request,
    facts: &[Fact],
    terms: Terms,
    observer: &mut dyn Observer,
) -> Result<Compilation, Bailout> {
    let mut facts = Facts::knowing(vm, facts);
    let parsed = parse::parse(&mut facts, request, terms)?;
    finish(facts, parsed, request, observer)
}

fn finish(
    mut facts: Facts,
    parsed: Parsed,
    request: Request,
    observer: &mut dyn Observer,
) -> Result<Compilation, Bailout> {
    let Parsed { mut graph, inlining, terms, .. } = parsed;
    observer.inspect(Stage { pass: "parse", graph: &graph });
    passes::run(
        &mut graph,
        &mut passes::Context { facts: &mut facts, machine: request.machine, keeps_objects: request.is_debuggable },
        request.tier,
        observer,
    );
    let uses_avx512 =
        graph.vector_bytes != 0 && request.machine.avx512 || graph.vector_loops.iter().any(|it| it.bytes == 64);
    Ok(Compilation {
        code: x64::emit(graph, request.machine, observer.checks_code())?,
        facts: facts.list,
        inlining,
        uses_avx512,
        terms,
    })
}
