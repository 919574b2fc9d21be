//! Virtual tables (JVMS 5.4.5).
//!
//! A table holds only methods that classes declare. What a class inherits from an interface is selected when it is first
//! called, through the class's lookup table, so loading a class never walks its interfaces' methods.

use dewar_classfile::{ClassFile, access, mutf8};
use dewar_layout::MetaOffset;
use dewar_layout::class::vtable_offset;
use dewar_layout::method::{BY_LOOKUP, NOT_VIRTUAL};

use crate::{Class, Meta, Method, Package};

pub(super) struct Plan {
    pub length: usize,
    /// Each method's `vtable_offset`.
    pub offsets: Vec<i32>,
    /// The inherited entries that the class overrides, each with the overriding method's position.
    overrides: Vec<(i32, u16)>,
}

fn is_visible(method: &Method, package: &Package) -> bool {
    method.is(access::PUBLIC | access::PROTECTED) || method.class().package() == package
}

/// The methods of `parent` and its superclasses that have this name and descriptor and can be overridden at all.
pub(super) fn inherited(
    parent: Option<&'static Class>,
    method: dewar_classfile::Method,
) -> impl Iterator<Item = &'static Method> {
    let (name, descriptor, hash) = (method.name(), method.descriptor(), method.hash());
    let same =
        parent.into_iter().flat_map(Class::chain).filter_map(move |c| c.declared_method_hashed(name, descriptor, hash));
    same.filter(|other| !other.is(access::PRIVATE | access::STATIC))
}

pub(super) fn takes_part(method: dewar_classfile::Method) -> bool {
    method.flags() & (access::PRIVATE | access::STATIC) == 0 && !method.name().starts_with(b"<")
}

/// Fails with the message of an `IncompatibleClassChangeError` if a final method would be overridden.
pub(super) fn plan(file: ClassFile, package: &Package, parent: Option<&'static Class>) -> Result<Plan, String> {
    let length = parent.filter(|_| !file.is_interface()).map_or(0, |parent| parent.vtable.len());
    let mut plan = Plan { length, offsets: vec![NOT_VIRTUAL; file.method_count().into()], overrides: Vec::new() };
    for method in file.methods().filter(|&method| takes_part(method)) {
        let is_wide = method.flags() & (access::PUBLIC | access::PROTECTED) != 0;
        // An entry serves this method too if every class that can override this method overrides that entry's.
        let mut shared = None;
        for other in inherited(parent, method).filter(|other| is_visible(other, package)) {
            if other.is(access::FINAL) {
                let (name, descriptor) = (mutf8::to_str(other.name()), mutf8::to_str(other.descriptor()));
                let class = mutf8::to_dotted(file.name());
                return Err(format!("class {class} overrides final method {}.{name}{descriptor}", other.class()));
            }
            // Overriding is transitive: this method takes over every entry that selects `other`'s overrider.
            let parent = parent.expect("it has the method");
            let current = parent.virtual_method(other.header.vtable_offset);
            let entries = inherited(Some(parent), method).map(|above| above.header.vtable_offset);
            let entries = entries.filter(|&entry| entry != NOT_VIRTUAL && parent.virtual_method(entry) == current);
            plan.overrides.extend(entries.map(|entry| (entry, method.index())));
            if is_wide == other.is(access::PUBLIC | access::PROTECTED) {
                shared = shared.or(Some(other.header.vtable_offset));
            }
        }
        plan.offsets[usize::from(method.index())] = if file.is_interface() {
            BY_LOOKUP
        } else if (method.flags() | file.flags()) & access::FINAL != 0 {
            NOT_VIRTUAL
        } else {
            shared.unwrap_or_else(|| {
                plan.length += 1;
                vtable_offset(plan.length as u32 - 1)
            })
        };
    }
    if file.is_interface() {
        plan.overrides.clear();
    }
    Ok(plan)
}

/// Fills a table, whose entries lie last first.
pub(super) fn fill(table: &mut [MetaOffset], parent: Option<&Class>, methods: &[Method], plan: Option<&Plan>) {
    let length = table.len();
    if let Some(parent) = parent.filter(|_| length != 0) {
        table[length - parent.vtable.len()..].copy_from_slice(&parent.vtable);
    }
    let own = methods.iter().map(|method| (method.header.vtable_offset, method.index())).filter(|entry| entry.0 < 0);
    for (offset, index) in own.chain(plan.into_iter().flat_map(|plan| plan.overrides.iter().copied())) {
        let entry = length - offset.unsigned_abs() as usize / size_of::<MetaOffset>();
        table[entry] = Meta::of(&methods[usize::from(index)]).offset();
    }
}
