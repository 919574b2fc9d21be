//! Naming a class so that another process can find it.

use std::io::{self, Read};

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_runtime::classes::load::find_loaded;
use dewar_runtime::classes::loader::LoaderKind;
use dewar_runtime::linking::invoke;
use dewar_runtime::{Class, Cx, Loader, Meta, globals};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Half of a class's digest. The other half stays secret, and so do the entries that are sealed under the whole.
pub type Fingerprint = [u8; 16];

pub fn fingerprint(class: &Class) -> Fingerprint {
    *class.digest().first_chunk().expect("a digest is longer")
}

/// Code and profiles use such a class only after testing for it, so any class that answers to the name will do.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ClassName {
    /// A class of a built-in loader, which is no secret.
    Plain(u8, Vec<u8>),
    /// The class that the VM writes for an `invokedynamic`: the class, the method's place in it, and the instruction.
    CallSite(#[borsh(deserialize_with = "read_user")] Box<ClassName>, u16, u16),
    /// Another hidden class, or a custom loader's, in this many dimensions of arrays.
    Private(Fingerprint, u8),
}

/// The classes that the VM writes have no call sites. Refusing one keeps a name from nesting until the stack is full.
fn read_user(reader: &mut dyn Read) -> io::Result<Box<ClassName>> {
    const CALL_SITE: u8 = 1;
    match u8::deserialize_reader(&mut &mut *reader)? {
        CALL_SITE => Err(io::ErrorKind::InvalidData.into()),
        variant => Box::deserialize_reader(&mut [variant].chain(reader)),
    }
}

fn is_private(class: &Class) -> bool {
    class.is_hidden() || class.is_secret() || class.loader().kind == LoaderKind::Custom
}

/// The private classes by their fingerprints. It is filled as it is needed.
#[derive(Default)]
struct Index {
    classes: FxHashMap<Fingerprint, &'static Class>,
    /// By loader, the newest class that has been seen.
    newest: FxHashMap<i32, &'static Class>,
    /// How many classes had been defined and unloaded then.
    counts: (u32, u32),
}

static INDEX: Mutex<Option<Index>> = Mutex::new(None);

/// The context keeps classes from being unloaded meanwhile.
fn find_private(_: &Cx, wanted: &Fingerprint) -> Option<&'static Class> {
    let (mut index, counts) = (INDEX.lock(), (globals().class_count(), globals().unloaded_count()));
    index.take_if(|index| index.counts.1 != counts.1);
    let Index { classes, newest, counts: seen } = index.get_or_insert_default();
    if std::mem::replace(seen, counts) != counts {
        for loader in Loader::all() {
            let fresh = loader.classes().take_while(|&class| newest.get(&Meta::of(loader).offset().0) != Some(&class));
            let fresh: Vec<_> = fresh.collect();
            newest.extend(fresh.first().map(|&class| (Meta::of(loader).offset().0, class)));
            classes.extend(
                fresh.into_iter().rev().filter(|class| is_private(class)).map(|class| (fingerprint(class), class)),
            );
        }
    }
    classes.get(wanted).copied()
}

impl ClassName {
    pub fn of(class: &'static Class) -> Self {
        if let Some((method, bci)) = class.call_site() {
            return Self::CallSite(Box::new(Self::of(method.class())), method.declared().index(), bci as u16);
        }
        match LoaderKind::BUILT_IN
            .iter()
            .position(|&kind| kind == class.loader().kind)
            .filter(|_| !is_private(class.innermost()))
        {
            Some(loader) => Self::Plain(loader as u8, class.name().to_vec()),
            None => Self::Private(
                fingerprint(class.innermost()),
                dewar_classfile::descriptor::dimensions(class.name()) as u8,
            ),
        }
    }

    /// The loader that defines a plain class, and its name.
    pub fn in_loader(&self) -> Option<(&'static Loader, &[u8])> {
        let Self::Plain(number, name) = self else { return None };
        Some((Loader::built_in(*LoaderKind::BUILT_IN.get(usize::from(*number))?)?, name))
    }

    /// The class, if it is loaded.
    pub fn find(&self, cx: &Cx) -> Option<&'static Class> {
        match self {
            Self::Plain(..) => self.in_loader().and_then(|(loader, name)| find_loaded(loader, name)),
            Self::CallSite(user, index, bci) => {
                let method = user.find(cx)?.methods().get(usize::from(*index))?.newest();
                Some(invoke::call_site(method, (*bci).into())?.adapter.class())
                    .filter(|class| class.call_site().is_some())
            }
            Self::Private(wanted, dimensions) => {
                (0..*dimensions).try_fold(find_private(cx, wanted)?, |class, _| class.existing_array_class())
            }
        }
    }
}
