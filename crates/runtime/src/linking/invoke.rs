//! What each invoke instruction calls (JVMS 6.5), for the interpreter and the compilers alike.

use dewar_classfile::{Instruction, access, op};
use dewar_layout::method::{BY_LOOKUP, NOT_VIRTUAL};

use super::dynamic;
use super::resolve::{self, Resolved};
use super::select::{self, Unselected};
use super::sites::{Linkage, Site};
use crate::{Class, Cx, Method, Throws, throw};

#[derive(Clone, Copy)]
pub enum Target {
    /// No receiver. The method's class is to be initialised first.
    Static(&'static Method),
    /// This very method, on a receiver that is not null.
    Direct(&'static Method),
    /// The entry at the method's `vtable_offset` in the receiver's class.
    Virtual(&'static Method),
    /// What the receiver's lookup table has under this [`select::interface_key`].
    Lookup(&'static Method),
    /// For `invokevirtual`, the first argument is checked for null.
    Linked(&'static Linkage),
}

enum Fault {
    Staticness(&'static Method),
    Unselected(&'static Class, &'static Method, Unselected),
}

/// The method that `invokespecial` in `user` runs. A call of a superclass's method starts at the direct superclass.
fn special(user: &'static Class, named: &'static Class, method: &'static Method) -> Result<&'static Method, Fault> {
    let is_super_call = user != named && !named.is_interface() && user.is_subtype_of(named) && !method.is_constructor();
    let start = if is_super_call && !user.unchecked { user.superclass().unwrap_or(named) } else { named };
    let declared = match start == named && !method.class().is_interface() {
        true => Some(method),
        false => {
            start.chain().filter_map(|class| class.declared_method(method.name(), method.descriptor())).find(|other| {
                !other.is_static() && (!start.is_interface() || other.class() == start || other.is(access::PUBLIC))
            })
        }
    };
    let selected = declared.map_or_else(|| select::default_for(start, method), Ok);
    let selected =
        selected.and_then(|method| if method.is(access::ABSTRACT) { Err(Unselected::Abstract) } else { Ok(method) });
    selected.map_err(|why| Fault::Unselected(start, method, why))
}

fn target(user: &'static Class, opcode: u8, named: &'static Class, resolved: Resolved) -> Result<Target, Fault> {
    let method = match resolved {
        Resolved::Invoker(linkage) => return Ok(Target::Linked(linkage)),
        Resolved::Method(method) => method,
    };
    if method.is_static() != (opcode == op::INVOKESTATIC) {
        return Err(Fault::Staticness(method));
    }
    Ok(match (opcode, method.header.vtable_offset) {
        (op::INVOKESTATIC, _) => Target::Static(method),
        (op::INVOKESPECIAL, _) => Target::Direct(special(user, named, method)?),
        (op::INVOKEINTERFACE, _) => Target::Lookup(select::interface_key(named, method)),
        (_, NOT_VIRTUAL) => Target::Direct(method),
        (_, BY_LOOKUP) => Target::Lookup(method),
        _ => Target::Virtual(method),
    })
}

/// Links an invoke instruction of `caller`. It initialises no class.
pub fn link(cx: &mut Cx, caller: &'static Method, instruction: &Instruction) -> Throws<Target> {
    if instruction.opcode == op::INVOKEDYNAMIC {
        return link_call_site(&mut cx.scope(), caller, instruction).map(Target::Linked);
    }
    let (named, resolved) = resolve::method(cx, caller.version(), instruction.index())?;
    target(caller.class(), instruction.opcode, named, resolved).map_err(|fault| match fault {
        Fault::Staticness(method) if method.is_static() => match instruction.opcode {
            op::INVOKEVIRTUAL => throw!(cx, IncompatibleClassChangeError, "Expecting non-static method '{method}'"),
            _ => throw!(cx, IncompatibleClassChangeError, "Expected instance not static method '{method}'"),
        },
        Fault::Staticness(method) => throw!(cx, IncompatibleClassChangeError, "Expected static method '{method}'"),
        Fault::Unselected(_, method, Unselected::Abstract) => throw!(cx, AbstractMethodError, "'{method}'"),
        Fault::Unselected(class, method, why) => select::throw_unselected(cx, class, method, why),
    })
}

/// What [`link`] would give, if that takes no loading and no Java code and does not fail.
pub fn known(cx: &Cx, caller: &'static Method, instruction: &Instruction) -> Option<Target> {
    if instruction.opcode == op::INVOKEDYNAMIC {
        return call_site(caller, instruction.bci).map(Target::Linked);
    }
    let (named, resolved) = resolve::known_method(cx, caller.version(), instruction.index())?;
    target(caller.class(), instruction.opcode, named, resolved).ok()
}

fn record(caller: &'static Method, bci: u32, linkage: &'static Linkage) {
    linkage.adapter.class().note_call_site(caller, bci);
    Site::instruction(caller, bci).record_linkage(linkage);
}

/// The linkage of the `invokedynamic` at `bci`, once it has one.
pub fn call_site(caller: &'static Method, bci: u32) -> Option<&'static Linkage> {
    Site::instruction(caller, bci).linkage()
}

fn link_call_site(cx: &mut Cx, caller: &'static Method, instruction: &Instruction) -> Throws<&'static Linkage> {
    let site = Site::instruction(caller, instruction.bci);
    if site.linkage().is_none() {
        let linked = site.attempt(cx, |cx| dynamic::link_call_site(cx, caller.version(), instruction.index()));
        match linked {
            Ok(linkage) => record(caller, instruction.bci, linkage),
            Err(thrown) if site.linkage().is_none() => return Err(thrown),
            Err(_) => cx.clear_exception(),
        }
    }
    // Another thread's failure may have come first.
    site.check(cx)?;
    Ok(site.linkage().expect("recorded above"))
}

/// Links an `invokedynamic` before it is reached, if that takes no bootstrap method. A failure is not recorded.
pub fn expand_early(cx: &mut Cx, caller: &'static Method, instruction: &Instruction) -> Throws<()> {
    let (site, user) = (Site::instruction(caller, instruction.bci), caller.version());
    if let dewar_classfile::Constant::InvokeDynamic(dynamic) = user.file().constant(instruction.index())
        && site.linkage().is_none()
        && let Some(linkage) = super::expand::link(cx, user, dynamic)?
    {
        record(caller, instruction.bci, linkage);
    }
    Ok(())
}
