//! The bytecode verifier (JVMS 4.9, 4.10).
//!
//! One model of the instructions (`execute`) has two drivers: `checking` compares it with a method's stack maps, and
//! `inference` iterates it to a fixed point for the class files that have none. Classes are loaded only when names do
//! not settle a question, and in HotSpot's order, since programs ship code that mentions classes they lack. The crate
//! holds no VM state: it sees other classes through [`Environment`] alone.
#![forbid(unsafe_code)]

mod checking;
mod execute;
mod frame;
mod hierarchy;
mod inference;
mod members;
mod replay;
mod stack_map;
mod structure;
mod subroutines;
mod types;
mod verifier;

use dewar_classfile::ClassFile;

use verifier::{Mode, Verifier};

/// What the verifier asks about classes other than the one it verifies.
pub trait Environment {
    /// A loaded class or interface, never an array.
    type Class: Copy + PartialEq;
    /// Why a class could not be loaded.
    type Error;

    /// The class that is being verified. Its superclasses are loaded.
    fn this_class(&self) -> Self::Class;

    /// Loads a class through the defining loader of the class that is being verified. It is not asked for arrays, nor
    /// for that class's own name.
    fn load(&mut self, name: &[u8]) -> Result<Self::Class, Self::Error>;

    fn superclass(&self, class: Self::Class) -> Option<Self::Class>;

    fn class_file(&self, class: Self::Class) -> ClassFile<'_>;

    /// Whether `class` is in the same run-time package (JVMS 5.3) as the class that is being verified.
    fn is_in_same_package(&self, class: Self::Class) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error<E> {
    /// The message of a `VerifyError`.
    Verify(String),
    /// The message of a `ClassFormatError`: some tables can be checked only against decoded instructions.
    ClassFormat(String),
    Load(E),
}

/// The first version that has stack maps. It alone may fall back on inference (JVMS 4.10).
const STACK_MAP_VERSION: u16 = 50;

/// Verifies every method of a class that passed the format checks.
pub fn verify<E: Environment>(class: ClassFile, env: &mut E) -> Result<(), Error<E::Error>> {
    check_or_infer(class, env, false).map(drop)
}

/// As [`verify`]. Unless the class needed inference, it gives what [`replay`] takes.
pub fn verify_with_transcript<E: Environment>(
    class: ClassFile,
    env: &mut E,
) -> Result<Option<Vec<u8>>, Error<E::Error>> {
    check_or_infer(class, env, true)
}

fn check_or_infer<E: Environment>(
    class: ClassFile,
    env: &mut E,
    notes: bool,
) -> Result<Option<Vec<u8>>, Error<E::Error>> {
    if class.major_version() >= STACK_MAP_VERSION {
        let mut verifier = Verifier::new(class, env, Mode::Checking);
        verifier.questions = notes.then(Vec::new);
        match verifier.run() {
            Err(Error::Verify(_) | Error::ClassFormat(_)) if class.major_version() == STACK_MAP_VERSION => {}
            outcome => return outcome.map(|()| notes.then(|| verifier.transcript())),
        }
    }
    infer(class, env).map(|()| None)
}

/// As [`verify`], by type inference whatever the class's version.
pub fn infer<E: Environment>(class: ClassFile, env: &mut E) -> Result<(), Error<E::Error>> {
    Verifier::new(class, env, Mode::Inference).run()
}

/// Whether a class that verified with this transcript, among other classes perhaps, verifies among these. It loads what
/// [`verify`] would. If it gives false, [`verify`] says why.
pub fn replay<E: Environment>(class: ClassFile, env: &mut E, transcript: &[u8]) -> Result<bool, Error<E::Error>> {
    let mut verifier = Verifier::new(class, env, Mode::Checking);
    let holds = verifier.replay(transcript).unwrap_or(false);
    verifier.outcome().map(|()| holds)
}
