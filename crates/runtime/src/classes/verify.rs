//! Runs the verifier on a class that is being linked, or asks again the questions that an earlier run's verifier asked.

use dewar_classfile::ClassFile;
use dewar_verifier::{Environment, Error};

use super::digest::Digest;
use super::load;
use crate::{Class, Cx, Thrown, Throws, throw, vm};

/// What earlier runs found out about class files, by the hash of their bytes. A file that has a record has passed the
/// format checks. The record is empty, or [`VERIFIED`] and the verifier's transcript.
#[derive(Clone, Copy)]
pub struct CheckedClasses {
    pub get: fn(&Digest) -> Option<&'static [u8]>,
    pub put: fn(&Digest, Vec<u8>),
}

const VERIFIED: u8 = 1;

struct Surroundings<'c, 's> {
    cx: &'c mut Cx<'s>,
    class: &'static Class,
    /// The version of it that is verified.
    version: &'static Class,
}

impl Environment for Surroundings<'_, '_> {
    type Class = &'static Class;
    type Error = Thrown;

    fn this_class(&self) -> Self::Class {
        self.class
    }

    fn load(&mut self, name: &[u8]) -> Throws<Self::Class> {
        load::load(self.cx, self.class.loader(), name)
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        class.superclass()
    }

    fn class_file(&self, class: Self::Class) -> ClassFile<'_> {
        class.file()
    }

    fn is_in_same_package(&self, class: Self::Class) -> bool {
        class.package() == self.class.package()
    }
}

fn verify_in(surroundings: &mut Surroundings) -> Result<(), Error<Thrown>> {
    let (class, file) = (surroundings.version, surroundings.version.file());
    // The VM writes no stack maps.
    if class.is_expanded() {
        return dewar_verifier::infer(file, surroundings);
    }
    let records = vm().hooks.checked_classes.filter(|_| !class.is_trusted());
    let Some((records, digest)) = records.and_then(|records| Some((records, class.exact_digest()?))) else {
        return dewar_verifier::verify(file, surroundings);
    };
    if let Some([VERIFIED, transcript @ ..]) = (records.get)(&digest)
        && dewar_verifier::replay(file, surroundings, transcript)?
    {
        return Ok(());
    }
    if let Some(transcript) = dewar_verifier::verify_with_transcript(file, surroundings)? {
        (records.put)(&digest, [&[VERIFIED], &transcript[..]].concat());
    }
    Ok(())
}

pub(super) fn verify(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    verify_in(&mut Surroundings { cx, class: class.principal(), version: class }).map_err(|error| match error {
        Error::Verify(message) => throw!(cx, VerifyError, "{message}"),
        Error::ClassFormat(message) => throw!(cx, ClassFormatError, "{message}"),
        Error::Load(thrown) => thrown,
    })
}
