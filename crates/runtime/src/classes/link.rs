//! Linking a class (JVMS 5.4.1, 5.4.2). References are resolved later, as they are first used.

use std::sync::atomic::Ordering;

use dewar_classfile::access;
use dewar_layout::class::state;
use parking_lot::{Mutex, MutexGuard};

use super::class::Subtype;
use super::{constraints, verify, vtable};
use crate::agents::{self, Event, kind};
use crate::memory::arena::Condemned;
use crate::{AtomicMeta, Class, Cx, Meta, Throws, vm};

static HIERARCHY: Mutex<()> = Mutex::new(());

/// While this is held no class becomes linked, so [`Class::subtypes`] does not change. It may be held across a safepoint.
pub fn lock_hierarchy(cx: &mut Cx) -> MutexGuard<'static, ()> {
    HIERARCHY.try_lock().unwrap_or_else(|| cx.blocked(|| HIERARCHY.lock()))
}

pub(super) fn is_hierarchy_locked() -> bool {
    HIERARCHY.is_locked()
}

pub(super) fn purge_subtypes(class: &'static Class, dead: &Condemned) {
    class.subtypes.retain(|node| &node.next, |node| !dead.contains(node));
}

#[inline]
pub fn link(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    if class.state() == state::LOADED { link_now(&mut cx.scope(), class) } else { Ok(()) }
}

fn link_now(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    let supertypes = || class.superclass().filter(|_| !class.is_interface()).into_iter().chain(class.interfaces());
    for supertype in supertypes().filter(|supertype| supertype.state() == state::LOADED) {
        cx.check_stack()?;
        link(cx, supertype)?;
    }
    let flags = &vm().options.flags;
    if (!class.unchecked || class.expanded)
        && if class.trusted { flags.bytecode_verification_local } else { flags.bytecode_verification_remote }
    {
        verify::verify(cx, class)?;
    }
    constrain_overrides(cx, class)?;

    let guard = lock_hierarchy(cx);
    if class.state() == state::LOADED {
        crate::code::dependencies::before_linking(cx, class);
        for supertype in supertypes() {
            let node = &*class.owner().arena.alloc(Subtype { class: Meta::of(class), next: AtomicMeta::none() });
            node.next.set(supertype.subtypes.get());
            supertype.subtypes.set(Some(node));
        }
        class.header.state.store(state::LINKED, Ordering::Release);
        drop(guard);
        agents::post(cx, kind::CLASS_PREPARE, Event::ClassPrepare(class));
    }
    Ok(())
}

/// A method and those that it overrides or implements must mean the same classes by their descriptor.
fn constrain_overrides(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    let is_foreign = |other: &&Class| other.loader() != class.loader();
    if class.loader().is_boot() || class.is_interface() {
        return Ok(());
    }
    for method in class.file().methods().filter(|&method| vtable::takes_part(method)) {
        let (name, descriptor) = (method.name(), method.descriptor());
        if constraints::constrained_names(descriptor).next().is_none() {
            continue;
        }
        let supertypes = class.chain().chain(class.all_interfaces()).filter(is_foreign);
        let overridden = supertypes.filter_map(|other| other.declared_method_hashed(name, descriptor, method.hash()));
        for other in overridden.filter(|other| other.is(access::PUBLIC | access::PROTECTED) && !other.is_static()) {
            constraints::require(cx, descriptor, class, other.class(), || format!("overriding method '{other}'"))?;
        }
    }
    Ok(())
}
