//! The assumptions of compiled code that can stop being true, and the invalidation that follows.
//!
//! They are checked, added and broken under the hierarchy lock. Code is invalidated before the class that breaks it is
//! linked, so no instance of that class can reach it.

use std::sync::atomic::{AtomicU32, Ordering};

use dewar_classfile::access;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Installed;
use crate::classes::link::lock_hierarchy;
use crate::frames::{self, Frame};
use crate::linking::select::find_selected;
use crate::{Class, Cx, Handle, Meta, Method, Root};

/// A hierarchy with more classes than this is taken to have several targets.
const MOST_SUBTYPES: usize = 1000;

/// The code that counts on each subclass of some class to select `target` for `method`.
struct UniqueTarget {
    method: &'static Method,
    target: &'static Method,
    users: Vec<&'static Installed>,
}

/// By the class's `MetaOffset`.
static TARGETS: Mutex<FxHashMap<i32, Vec<UniqueTarget>>> =
    Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));
/// The classes and methods, by `MetaOffset`, that have been found to have several targets.
static OVERRIDDEN: Mutex<FxHashSet<(i32, i32)>> = Mutex::new(FxHashSet::with_hasher(rustc_hash::FxBuildHasher));
static CALL_SITES: Mutex<Vec<(Root, &'static Installed)>> = Mutex::new(Vec::new());

/// What every instance of `class`, which is no interface, selects for `method`, if that is one method.
pub fn unique_target(class: &'static Class, method: &'static Method) -> Option<&'static Method> {
    let key = (Meta::of(class).offset().0, Meta::of(method).offset().0);
    let watched = TARGETS.lock().get(&key.0).and_then(|all| Some(all.iter().find(|it| it.method == method)?.target));
    if watched.is_some() || OVERRIDDEN.lock().contains(&key) {
        return watched;
    }
    let (mut work, mut found) = (vec![class], None);
    for _ in 0..MOST_SUBTYPES {
        let Some(class) = work.pop() else { return found };
        if class.is_instantiable() {
            let selected = find_selected(class, method).ok().filter(|selected| !selected.is(access::ABSTRACT))?;
            if *found.get_or_insert(selected) != selected {
                break;
            }
        }
        work.extend(class.subtypes().filter(|subtype| !subtype.is_interface()).take(MOST_SUBTYPES));
    }
    OVERRIDDEN.lock().insert(key);
    None
}

/// The caller holds the hierarchy lock.
pub fn watch_target(code: &'static Installed, class: &'static Class, method: &'static Method, target: &'static Method) {
    let mut targets = TARGETS.lock();
    let watched = targets.entry(Meta::of(class).offset().0).or_default();
    match watched.iter_mut().find(|it| it.method == method) {
        Some(it) => it.users.push(code),
        None => watched.push(UniqueTarget { method, target, users: vec![code] }),
    }
}

/// The caller holds the hierarchy lock.
pub fn watch_call_site(code: &'static Installed, site: Root) {
    CALL_SITES.lock().push((site, code));
}

/// The caller holds the hierarchy lock.
pub(crate) fn before_linking(cx: &mut Cx, class: &'static Class) {
    let mut broken = Vec::new();
    if class.is_instantiable() {
        let mut targets = TARGETS.lock();
        for superclass in class.chain() {
            let watched = targets.get_mut(&Meta::of(superclass).offset().0).into_iter();
            let is_broken = |it: &mut UniqueTarget| find_selected(class, it.method).ok() != Some(it.target);
            watched.for_each(|watched| broken.extend(watched.extract_if(.., is_broken).flat_map(|it| it.users)));
        }
    }
    invalidate(cx, &broken);
}

pub(super) fn forget(is_freed: impl Fn(&Installed) -> bool) {
    OVERRIDDEN.lock().clear();
    CALL_SITES.lock().retain(|(_, code)| !is_freed(code));
    TARGETS.lock().retain(|_, watched| {
        watched.iter_mut().for_each(|it| it.users.retain(|code| !is_freed(code)));
        watched.retain(|it| !it.users.is_empty());
        !watched.is_empty()
    });
}

pub fn after_retargeting(cx: &mut Cx, site: Handle) {
    let _guard = lock_hierarchy(cx);
    let site = cx.raw(site);
    let broken: Vec<_> = CALL_SITES.lock().extract_if(.., |it| it.0.slot().get() == site).map(|it| it.1).collect();
    invalidate(cx, &broken);
}

static INVALIDATIONS: AtomicU32 = AtomicU32::new(0);

/// Changes, while the world is stopped, whenever code becomes invalid. Frames that were frozen then have been missed.
pub(crate) fn invalidations() -> u32 {
    INVALIDATIONS.load(Ordering::Relaxed)
}

fn invalidate_having<I>(cx: &mut Cx, methods: &[&'static Method], of: impl Fn(&'static Installed) -> I)
where
    I: Iterator<Item = &'static Method>,
{
    let methods: FxHashSet<_> = methods.iter().map(|&method| Meta::of(method).offset()).collect();
    let has_one = |code: &&'static Installed| of(code).any(|method| methods.contains(&Meta::of(method).offset()));
    let broken: Vec<_> = super::sweep::ALL.lock().iter().copied().filter(has_one).collect();
    invalidate(cx, &broken);
}

/// Invalidates all code that mentions one of these methods. The caller holds the hierarchy lock.
pub fn invalidate_users(cx: &mut Cx, methods: &[&'static Method]) {
    invalidate_having(cx, methods, |code| code.methods.iter().copied());
}

/// Invalidates all code that was compiled from, or has inlined, one of these methods. The caller holds the hierarchy lock.
pub fn invalidate_runners(cx: &mut Cx, methods: &[&'static Method]) {
    invalidate_having(cx, methods, |code| code.info.scopes.iter().map(|scope| code.methods[usize::from(scope.method)]));
}

/// Nothing enters this code again, and its frames deoptimise before they execute another instruction.
fn invalidate(cx: &mut Cx, all: &[&'static Installed]) {
    let mut is_news = false;
    for &code in all {
        is_news |= !code.is_invalid.swap(true, Ordering::Relaxed);
        code.method().state().tiers.history().withdraw(code);
    }
    if is_news {
        cx.stop_the_world(|_, threads| {
            INVALIDATIONS.fetch_add(1, Ordering::Relaxed);
            for frame in threads.iter().flat_map(|thread| frames::physical(thread)) {
                if let Frame::Compiled(frame) = frame {
                    frame.divert_if_invalid();
                }
            }
        });
    }
}
