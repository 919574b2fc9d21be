//! A compilation as it is stored, and checking and binding it in another process.
//!
//! The oracle numbers classes, methods and objects as its answers first mention them. So if every answer is as it was, the
//! numbers in the code mean the right things, and two paths meet exactly where they met before.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_compiler::vm::{Fact, Role};
use dewar_compiler::{Compilation, MachineCode, OsrEntry, Tier};
use dewar_runtime::{Class, Cx, Method};

use super::hasten::hasten;
use super::names::{ClassName, Fingerprint, fingerprint};
use crate::jit::install;
use crate::jit::oracle::Oracle;

#[derive(Debug, BorshSerialize, BorshDeserialize)]
enum Step {
    Check(Fact),
    /// The next class's number came from a profile.
    Introduce(ClassName),
    /// The next fact needs a class like this one to have been linked.
    Link(ClassName),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Plan {
    tier: Tier,
    steps: Vec<Step>,
    /// By number: the class that declares each method, and the method's place in it.
    methods: Vec<(Fingerprint, u16)>,
    /// The [`MachineCode`], sealed if it may hold anything from a class that is not the JDK's.
    code: Vec<u8>,
}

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
    (fingerprint(method.original().class()), method.index())
}

/// Only one who has all the classes that the code was made from can know this.
fn secret(oracle: &Oracle) -> Option<[u8; 32]> {
    let holders = oracle.methods.items.iter().map(|method| method.original().class());
    let digests: Vec<u8> =
        holders.filter(|class| !class.is_trusted() || class.is_hidden()).flat_map(Class::digest).collect();
    (!digests.is_empty()).then(|| dewar_store::digest(&digests))
}

/// A linked class that can have instances, and is `class` or a subtype of it.
fn instantiable(class: &'static Class) -> Option<&'static Class> {
    if class.is_instantiable() { Some(class) } else { class.subtypes().find_map(instantiable) }
}

impl Plan {
    pub fn new(oracle: &Oracle, tier: Tier, compilation: &Compilation) -> Self {
        let mut introduced = oracle.profiled_classes.iter().peekable();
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
        }
        let code = borsh::to_vec(&compilation.code).expect("a vector takes it");
        let code = secret(oracle).map(|secret| dewar_store::seal(&secret, &code)).unwrap_or(code);
        Self { tier, steps, methods: oracle.methods.items.iter().map(|method| identity(method)).collect(), code }
    }

    pub fn knowledge(&self) -> u32 {
        let is_of_state =
            |step: &&Step| matches!(step, Step::Check(Fact::Initialised(..) | Fact::Read(..)) | Step::Introduce(_));
        self.steps.iter().filter(is_of_state).count() as u32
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
            Step::Check(fact) => {
                oracle.confirms(fact) || {
                    thread.enter(|cx| hasten(cx, root, |hastener| hastener.fact(oracle, fact)));
                    oracle.confirms(fact)
                }
            }
        }
    }

    fn bind(&self, oracle: &mut Oracle) -> Result<(), Obstacle> {
        let mut checked = 1;
        for step in &self.steps {
            if !Self::take_step(oracle, step) {
                let explained = dewar_runtime::log::CACHE_CODE.is_on().then(|| explain(oracle, step));
                return Err(Obstacle::NotYet(explained.unwrap_or_default()));
            }
            let mut fresh = oracle.methods.items.iter().zip(&self.methods).skip(checked);
            if let Some((method, _)) = fresh.find(|(method, stored)| identity(method) != **stored) {
                return Err(Obstacle::Changed(method.class()));
            }
            checked = oracle.methods.items.len();
        }
        Ok(())
    }

    /// Installs the code if its facts hold and `claim` then agrees.
    pub fn install(
        self,
        cx: &mut Cx,
        method: &'static Method,
        osr: Option<OsrEntry>,
        claim: impl FnOnce() -> bool,
    ) -> Result<(), Obstacle> {
        let thread = cx.thread();
        cx.blocked(|| {
            let mut oracle = Oracle::new(thread, method);
            self.bind(&mut oracle)?;
            let unsealed = secret(&oracle).and_then(|secret| dewar_store::unseal(&secret, &self.code));
            let code =
                borsh::from_slice::<MachineCode>(unsealed.as_ref().unwrap_or(&self.code)).ok().filter(|_| claim());
            let facts =
                self.steps.iter().filter_map(|step| if let Step::Check(fact) = step { Some(*fact) } else { None });
            let facts = facts.filter(|fact| fact.role() == Role::Watched).collect();
            let compilation = Compilation { code: code.ok_or(Obstacle::NoRoom)?, facts, inlining: Vec::new() };
            install::install(thread, &mut oracle, 0, self.tier, osr, compilation)
                .map(drop)
                .map_err(|_| Obstacle::NoRoom)
        })
    }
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
