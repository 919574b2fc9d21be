//! Access control (JVMS 5.4.4).

use dewar_classfile::{access, mutf8};

use super::resolve;
use crate::classes::describe;
use crate::{Class, Cx, Throws, globals, throw};

/// Whether code in `user` may name `class`.
pub fn can_access_class(user: &'static Class, class: &'static Class) -> bool {
    let class = class.innermost();
    if user.package() == class.package() || user.unchecked {
        return true;
    }
    let is_modular = !class.is_primitive() && globals().java_base().is_bound();
    let (from, package) = (user.module(), class.package());
    class.is_public() && (!is_modular || from.reads(package.module()) && package.is_exported_to(from))
}

/// Why code in `user` may not name `class`.
pub fn class_access_fault(cx: &Cx, user: &'static Class, class: &'static Class) -> Option<String> {
    if can_access_class(user, class) {
        return None;
    }
    let class = class.innermost();
    if !class.is_public() {
        return Some(format!(
            "failed to access class {class} from class {user} ({})",
            describe::origins(cx, class, user)
        ));
    }
    let (from, to) = (describe::module(cx, user.module()), describe::module(cx, class.module()));
    let reason = match user.module().reads(class.module()) {
        true => format!("{to} does not export {} to {from}", mutf8::to_dotted(class.package().name())),
        false => format!("{from} does not read {to}"),
    };
    Some(format!("class {user} (in {from}) cannot access class {class} (in {to}) because {reason}"))
}

pub fn require_class_access(cx: &mut Cx, user: &'static Class, class: &'static Class) -> Throws<()> {
    class_access_fault(cx, user, class).map_or(Ok(()), |fault| Err(throw!(cx, IllegalAccessError, "{fault}")))
}

/// Whether code in `user` may use a member with these flags, which `owner` declares and a reference to `named` found.
/// `None` if that depends on nest hosts that are still to be loaded.
pub fn known_member_access(
    user: &'static Class,
    named: &'static Class,
    owner: &'static Class,
    flags: u16,
) -> Option<bool> {
    let user = user.principal();
    if flags & access::PUBLIC != 0 || user == owner || user.unchecked {
        return Some(true);
    }
    if flags & access::PRIVATE != 0 {
        return Some(user.nest_host.get()? == owner.nest_host.get()?);
    }
    let is_related = flags & access::STATIC != 0 || named.is_subtype_of(user) || user.is_subtype_of(named);
    let as_subclass = flags & access::PROTECTED != 0 && user.is_subtype_of(owner) && is_related;
    Some(as_subclass || user.package() == owner.package())
}

/// As [`known_member_access`], loading nest hosts if need be.
pub fn can_access_member(
    cx: &mut Cx,
    user: &'static Class,
    named: &'static Class,
    owner: &'static Class,
    flags: u16,
) -> Throws<bool> {
    known_member_access(user, named, owner, flags).map_or_else(|| Ok(nest_host(cx, user)? == nest_host(cx, owner)?), Ok)
}

/// The host of a class's nest: itself, unless it names a host that loads and lists it. Only a `VirtualMachineError`
/// is thrown.
pub fn nest_host(cx: &mut Cx, class: &'static Class) -> Throws<&'static Class> {
    let class = class.principal();
    if let Some(host) = class.nest_host.get() {
        return Ok(host);
    }
    let claimed = match class.class_file().and_then(|file| file.nest_host()).map(|i| resolve::class(cx, class, i)) {
        Some(Err(thrown)) if cx.exception_is("java/lang/VirtualMachineError") => return Err(thrown),
        Some(Err(_)) => {
            cx.clear_exception();
            None
        }
        Some(Ok(host)) => Some(host),
        None => None,
    };
    let lists_it = |host: &&Class| {
        let listed =
            host.class_file().is_some_and(|file| file.nest_members().any(|i| file.class_name(i) == class.name()));
        listed && host.package() == class.package()
    };
    Ok(class.nest_host.set_once(claimed.filter(lists_it).unwrap_or(class)))
}
