//! A compilation as it is stored, and checking and binding it in another process.
//!
//! The oracle numbers classes, methods and objects as its answers first mention them. So if every answer is as it was, the
//! numbers in the code mean the right things, and two paths meet exactly where they met before.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_compiler::vm::{Fact, Role};
use dewar_compiler::{Compilation, Machine, MachineCode, OsrEntry, Request, Terms, Tier};
use dewar_runtime::{Class, Cx, Method, vm};

use super::account::{self, Reason};
use super::hasten::{has_stack, hasten};
use super::names::{ClassName, Fingerprint, fingerprint};
use crate::jit::install;
use crate::jit::oracle::Oracle;
use crate::jit::queue::this_machine;
use crate::jit::report::Dumper;

#[derive(Debug, BorshSerialize, BorshDeserialize)]
enum Step {
    Check(Fact),
    /// The next class's number came from a profile.
    Introduce(ClassName),
    /// The next fact needs a class like this one to have been linked.
    Link(ClassName),
    /// The next method's number has gone to this one: the class that declares it, and its place there.
    Method(Fingerprint, u16),
}

impl Step {
    /// What it means that the step cannot be taken.
    fn reason(&self) -> Reason {
        match self {
            Self::Check(Fact::Initialised(..)) => Reason::Uninitialised,
            Self::Check(Fact::FieldAt(..) | Fact::CalleeAt(..)) | Self::Introduce(_) => Reason::Unloaded,
            _ => Reason::OtherFact,
        }
    }
}

/// What comes first in a stored compilation. The steps follow, and then the [`MachineCode`], sealed if it may hold anything
/// from a secret class. Each part is decoded only when it is needed.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Summary {
    /// How many facts it takes from the program's state. More of them make better code that is ready later.
    pub knowledge: u32,
    /// Whether it mentions only the boot loader's classes.
    pub is_generic: bool,
    pub uses_avx512: bool,
    pub tier: Tier,
    steps: u32,
}

#[derive(Clone, Copy)]
pub struct Plan<'a>(pub &'a [u8]);

pub enum Obstacle {
    /// This does not hold, though it may later.
    NotYet(String),
    Changed(&'static Class),
    NoRoom,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotYet(what) => write!(f, "waits for {what}"),
            Self::Changed(class) => write!(f, "{class} has changed"),
            Self::NoRoom => f.write_str("it could not be installed"),
        }
    }
}

fn identity(method: &'static Method) -> (Fingerprint, u16) {
    (fingerprint(method.original().version()), method.index())
}

/// Only one who has all the classes that the code was made from can know this.
fn secret(oracle: &Oracle) -> Option<[u8; 32]> {
    let holders = oracle.methods.items.iter().map(|method| method.original().version());
    let digests: Vec<u8> = holders.filter(|class| class.is_secret()).flat_map(Class::digest).collect();
    (!digests.is_empty()).then(|| dewar_store::digest(&digests))
}

/// A linked class that can have instances, and is `class` or a subtype of it.
fn instantiable(class: &'static Class) -> Option<&'static Class> {
    if class.is_instantiable() { Some(class) } else { class.subtypes().find_map(instantiable) }
}

/// The number of the method that a fact's answer names.
fn method_in(fact: &Fact) -> Option<usize> {
    match *fact {
        Fact::CalleeAt(_, callee) => callee.map(|callee| callee.method),
        Fact::Select(_, method) | Fact::UniqueTarget(_, method) | Fact::HandleTarget(_, method) => method,
        _ => None,
    }
    .map(|method| method.0.into())
}

pub fn encode(oracle: &Oracle, tier: Tier, compilation: &Compilation) -> Vec<u8> {
    let mut introduced = oracle.profiled_classes.iter().peekable();
    let mut methods = oracle.methods.items.iter().enumerate().skip(1).peekable();
    let check = |(_, method): (usize, &&'static Method)| Step::Method(identity(method).0, method.index());
    let mut steps = Vec::new();
    for fact in &compilation.facts {
        if let Fact::Types(_, seen) = fact {
            while let Some(&class) =
                introduced.next_if(|&&class| seen.classes.iter().flatten().any(|row| row.0 == class))
            {
                steps.push(Step::Introduce(ClassName::of(oracle.live_class(class))));
            }
        }
        if let Fact::UniqueTarget((class, _), Some(_)) = *fact {
            steps.extend(instantiable(oracle.live_class(class)).map(|class| Step::Link(ClassName::of(class))));
        }
        steps.extend((fact.role() != Role::Hint).then_some(Step::Check(*fact)));
        // A method is identified at once, because the facts that follow point into its bytecode.
        steps.extend(methods.next_if(|&(number, _)| Some(number) == method_in(fact)).map(check));
    }
    steps.extend(methods.map(check));
    let is_of_state =
        |step: &&Step| matches!(step, Step::Check(Fact::Initialised(..) | Fact::Read(..)) | Step::Introduce(_));
    let summary = Summary {
        knowledge: if tier == Tier::Profiled { 0 } else { 1 + steps.iter().filter(is_of_state).count() as u32 },
        is_generic: oracle.classes.items.iter().all(|class| class.loader().is_boot()),
        uses_avx512: compilation.uses_avx512,
        tier,
        steps: steps.len() as u32,
    };
    let audit = vm().options.flags.verify_stored_code.then_some((&compilation.facts, compilation.terms));
    let code = borsh::to_vec(&(&compilation.code, audit)).expect("a vector takes it");
    let mut bytes = borsh::to_vec(&summary).expect("a vector takes it");
    steps.iter().for_each(|step| step.serialize(&mut bytes).expect("a vector takes it"));
    bytes.extend(secret(oracle).map(|secret| dewar_store::seal(&secret, &code)).unwrap_or(code));
    bytes
}

fn decode_body(bytes: &[u8]) -> Option<(MachineCode, Option<Audit>)> {
    let is_well_formed = |code: &MachineCode| {
        let fits = |end: usize| end <= code.bytes.len();
        let has_fields = code.relocations.iter().all(|field| fits(field.offset as usize + size_of::<i32>()));
        fits(code.instructions) && has_fields && code.info.is_well_formed()
    };
    borsh::from_slice(bytes).ok().filter(|(code, _)| is_well_formed(code))
}

impl Plan<'_> {
    /// The code, unless it is sealed. No step is taken.
    pub fn code(mut self) -> Option<MachineCode> {
        let steps = Summary::deserialize(&mut self.0).ok()?.steps;
        (0..steps).try_for_each(|_| Step::deserialize(&mut self.0).map(drop)).ok()?;
        Some(decode_body(self.0)?.0)
    }

    pub fn summary(mut self) -> Option<Summary> {
        Summary::deserialize(&mut self.0).ok()
    }

    /// The thread is away.
    fn take_step(oracle: &mut Oracle, step: &Step) -> bool {
        let (thread, root) = (oracle.thread(), oracle.methods.items[0]);
        let find = |name: &ClassName| {
            thread.enter(|cx| {
                name.find(cx).or_else(|| {
                    hasten(cx, root, |hastener| hastener.load_named(name).map(drop));
                    name.find(cx)
                })
            })
        };
        match step {
            Step::Introduce(name) => find(name).is_some_and(|class| oracle.introduce(class)),
            Step::Link(name) => {
                if let Some(class) = find(name) {
                    thread.enter(|cx| hasten(cx, root, |hastener| hastener.link(class)));
                }
                true
            }
            Step::Method(..) => true,
            Step::Check(fact) => {
                oracle.confirms(fact) || {
                    thread.enter(|cx| hasten(cx, root, |hastener| hastener.fact(oracle, fact)));
                    oracle.confirms(fact)
                }
            }
        }
    }

    /// Takes the steps, and gives the facts that are to be watched.
    fn bind(&mut self, oracle: &mut Oracle, steps: u32) -> Result<Vec<Fact>, Obstacle> {
        let (mut identified, mut watched) = (0, Vec::new());
        for _ in 0..steps {
            let step = Step::deserialize(&mut self.0).map_err(|_| Obstacle::NoRoom)?;
            if !Self::take_step(oracle, &step) {
                account::refused(oracle.methods.items[0], step.reason(), None);
                let explained = dewar_runtime::log::CACHE_CODE.is_on().then(|| explain(oracle, &step));
                return Err(Obstacle::NotYet(explained.unwrap_or_default()));
            }
            match step {
                Step::Check(fact) if fact.role() == Role::Watched => watched.push(fact),
                Step::Method(class, index) => {
                    identified += 1;
                    let method = *oracle.methods.items.get(identified).ok_or(Obstacle::NoRoom)?;
                    if identity(method) != (class, index) {
                        account::refused(oracle.methods.items[0], Reason::Changed, Some(method.class()));
                        return Err(Obstacle::Changed(method.class()));
                    }
                }
                _ => {}
            }
        }
        Ok(watched)
    }

    /// Installs the code if its facts hold and `claim` then agrees.
    pub fn install(
        mut self,
        cx: &mut Cx,
        method: &'static Method,
        osr: Option<OsrEntry>,
        claim: impl FnOnce() -> bool,
    ) -> Result<(), Obstacle> {
        let (thread, summary) = (cx.thread(), Summary::deserialize(&mut self.0).map_err(|_| Obstacle::NoRoom)?);
        cx.blocked(|| {
            let mut oracle = Oracle::new(thread, method);
            let facts = self.bind(&mut oracle, summary.steps)?;
            let unsealed = secret(&oracle).and_then(|secret| dewar_store::unseal(&secret, self.0));
            let body = decode_body(unsealed.as_deref().unwrap_or(self.0));
            let (code, audit) = body.filter(|_| claim()).ok_or(Obstacle::NoRoom)?;
            // The compiler needs more stack than a thread that is about to overflow has.
            audit
                .filter(|_| has_stack(thread, 512 << 10))
                .inspect(|audit| verify(&mut oracle, &summary, osr, audit, &code));
            install::install(thread, &mut oracle, 0, summary.tier, osr, code, &facts)
                .map(drop)
                .map_err(|_| Obstacle::NoRoom)
        })
    }
}

/// For `-XX:+VerifyStoredCode`: all of a compilation's facts, and its terms.
type Audit = (Vec<Fact>, Terms);

/// The oracle is bound, and so has checked the facts that are not hints.
fn verify(oracle: &mut Oracle, summary: &Summary, osr: Option<OsrEntry>, (facts, terms): &Audit, code: &MachineCode) {
    let (method, machine) = (oracle.methods.items[0], Machine { avx512: summary.uses_avx512, ..this_machine() });
    let request = Request {
        tier: summary.tier,
        osr,
        machine,
        logs_inlining: false,
        is_debuggable: dewar_runtime::agents::is_debuggable(),
    };
    let again = dewar_compiler::replay(oracle, request, facts, *terms, &mut Dumper::new(method));
    let is_same = again.is_ok_and(|again| again.code == *code && again.facts == *facts);
    assert!(is_same, "the stored code of {method} is not what its facts give");
}

fn explain(oracle: &Oracle, step: &Step) -> String {
    match *step {
        Step::Check(Fact::Initialised((class,), _)) => format!("the initialisation of {}", oracle.live_class(class)),
        Step::Check(Fact::FieldAt((method, bci), _) | Fact::CalleeAt((method, bci), _)) => {
            format!("the linking of {} at {bci}", oracle.live_method(method))
        }
        Step::Check(fact) => format!("the fact {fact:?}"),
        Step::Introduce(ClassName::Plain(_, ref name)) => format!("the loading of {}", name.escape_ascii()),
        _ => "the definition of a class that its profile saw".into(),
    }
}
