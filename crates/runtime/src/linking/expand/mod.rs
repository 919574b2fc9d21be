//! Links the call sites that compilers emit for lambdas, string concatenation, records and pattern switches, without
//! running their bootstrap methods.
//!
//! The JDK links such a site by building method handles and generating classes with Java code, which takes tens of
//! milliseconds the first time and a few hundred microseconds after that. Here the one class that the site needs is
//! written directly, and the site calls a static method of it. That class is the same in every run, so code that inlines
//! it can be stored.
//!
//! A program must not be able to tell. So the classes that resolution would load are loaded, in its order, and whatever
//! is unusual, or would fail to link, is declined and left to the JDK.

mod concat;
mod conversions;
mod draft;
mod lambda;
mod record;
mod switch;

use dewar_classfile::{Constant, DynamicRef, Indices, descriptor, reference_kind};

use super::sites::Linkage;
use super::{dynamic, members, resolve};
use crate::{Class, Cx, Meta, Method, Thrown, Throws, vm};

/// Why a site was not expanded.
enum Stop {
    Declined,
    /// Loading a class failed, as it would have on the way to the bootstrap method.
    Failed(Thrown),
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Self {
        Self::Failed(thrown)
    }
}

type Expansion<T> = Result<T, Stop>;

fn require(holds: bool) -> Expansion<()> {
    if holds { Ok(()) } else { Err(Stop::Declined) }
}

/// A method descriptor whose classes have been loaded.
struct Signature {
    text: &'static [u8],
    parameters: Vec<&'static Class>,
    result: &'static Class,
}

impl Signature {
    /// Loads what resolving a method type loads (JVMS 5.4.3.5).
    fn load(cx: &mut Cx, user: &'static Class, text: &'static [u8]) -> Throws<Self> {
        let mut load = |name| dynamic::accessible_type(cx, user.loader(), Some(user), name);
        let parameters = descriptor::parameters(text).map(&mut load).collect::<Throws<_>>()?;
        Ok(Self { text, parameters, result: load(descriptor::return_descriptor(text))? })
    }
}

/// A call site, and the static arguments that have yet to be read.
struct CallSite {
    user: &'static Class,
    name: &'static [u8],
    signature: Signature,
    arguments: Indices<'static>,
}

impl CallSite {
    fn next_index(&mut self) -> Expansion<u16> {
        self.arguments.next().ok_or(Stop::Declined)
    }

    fn next_constant(&mut self) -> Expansion<Constant<'static>> {
        self.next_index().map(|index| self.user.file().constant(index))
    }

    fn next_int(&mut self) -> Expansion<i32> {
        if let Constant::Integer(value) = self.next_constant()? { Ok(value) } else { Err(Stop::Declined) }
    }

    fn next_string(&mut self) -> Expansion<&'static [u8]> {
        if let Constant::String(text) = self.next_constant()? { Ok(text) } else { Err(Stop::Declined) }
    }

    fn next_class(&mut self, cx: &mut Cx) -> Expansion<&'static Class> {
        let index = self.next_index()?;
        require(matches!(self.user.file().constant(index), Constant::Class(_)))?;
        Ok(resolve::class(cx, self.user, index)?)
    }

    fn next_signature(&mut self, cx: &mut Cx) -> Expansion<Signature> {
        let Constant::MethodType(text) = self.next_constant()? else { return Err(Stop::Declined) };
        Ok(Signature::load(cx, self.user, text)?)
    }

    /// A method handle's kind, and the index of its member.
    fn next_handle(&mut self) -> Expansion<(u8, u16)> {
        let Constant::MethodHandle { kind, reference } = self.next_constant()? else { return Err(Stop::Declined) };
        Ok((kind, reference))
    }

    fn has_more(&self) -> bool {
        self.arguments.len() > 0
    }
}

/// Gives the static method that the site is to call.
type Expander = fn(&mut Cx, CallSite) -> Expansion<&'static Method>;

fn expander(class: &[u8], name: &[u8]) -> Option<Expander> {
    Some(match (class.strip_prefix(b"java/lang/")?, name) {
        (b"invoke/LambdaMetafactory", b"metafactory") => |cx, site| lambda::expand(cx, site, false),
        (b"invoke/LambdaMetafactory", b"altMetafactory") => |cx, site| lambda::expand(cx, site, true),
        (b"invoke/StringConcatFactory", b"makeConcat") => |cx, site| concat::expand(cx, site, false),
        (b"invoke/StringConcatFactory", b"makeConcatWithConstants") => |cx, site| concat::expand(cx, site, true),
        (b"runtime/ObjectMethods", b"bootstrap") => record::expand,
        (b"runtime/SwitchBootstraps", b"typeSwitch") if vm().feature >= 21 => {
            |cx, site| switch::expand(cx, site, false)
        }
        (b"runtime/SwitchBootstraps", b"enumSwitch") if vm().feature >= 21 => |cx, site| switch::expand(cx, site, true),
        _ => return None,
    })
}

/// The JDK's own switches for these bootstraps ask for the JDK's own behaviour.
fn is_enabled() -> bool {
    const PREFIXES: [&str; 3] =
        ["jdk.internal.lambda.", "jdk.invoke.LambdaMetafactory.", "java.lang.invoke.stringConcat"];
    let options = &vm().options;
    let is_switch = |(name, _): &(String, String)| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    options.flags.expand_call_sites && !options.properties.iter().any(is_switch)
}

fn expand(cx: &mut Cx, user: &'static Class, site: DynamicRef<'static>) -> Expansion<&'static Method> {
    let file = user.file();
    let specifier = file.bootstrap_method(site.bootstrap).ok_or(Stop::Declined)?;
    let Constant::MethodHandle { kind: reference_kind::INVOKE_STATIC, reference } = file.constant(specifier.handle)
    else {
        return Err(Stop::Declined);
    };
    let bootstrap = file.member_ref(reference);
    let expander = expander(bootstrap.class, bootstrap.name).filter(|_| is_enabled()).ok_or(Stop::Declined)?;
    let class = resolve::class(cx, user, bootstrap.class_index)?;
    require(!bootstrap.is_interface && members::find_method(class, bootstrap.name, bootstrap.descriptor).is_some())?;
    Signature::load(cx, user, bootstrap.descriptor)?;
    let signature = Signature::load(cx, user, site.descriptor)?;
    expander(cx, CallSite { user, name: site.name, signature, arguments: specifier.arguments })
}

/// The linkage of a call site, or `None` if the JDK is to link it.
pub(super) fn link(cx: &mut Cx, user: &'static Class, site: DynamicRef<'static>) -> Throws<Option<&'static Linkage>> {
    match expand(&mut cx.scope(), user, site) {
        Ok(adapter) => Ok(Some(user.owner().arena.alloc(Linkage { adapter: Meta::of(adapter), appendix: None }))),
        Err(Stop::Declined) => Ok(None),
        Err(Stop::Failed(thrown)) => Err(thrown),
    }
}
