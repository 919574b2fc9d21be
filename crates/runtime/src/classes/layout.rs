//! Where a class's fields lie, in its instances and in its mirror.

use std::ops::Range;

use dewar_classfile::{BasicType, ClassFile, access, member_hash};
use dewar_layout::class::{Shape, ShapeKind};
use dewar_layout::object::{HEADER_SIZE, padded};
use dewar_layout::{MetaOffset, Ref};

use super::field::{INJECTED, INJECTED_FLAG};
use crate::{Class, Field, Loader, Meta, MetaSlice, field, globals};

const REF_SIZE: u32 = size_of::<Ref>() as u32;

/// A field before it has a class.
pub(super) struct Placed {
    index: u16,
    flags: u16,
    kind: BasicType,
    offset: u32,
}

impl Placed {
    pub fn to_field(&self, class: &Class) -> Field {
        let Self { index, flags, kind, offset } = *self;
        Field {
            offset,
            mirror: class.header.mirror,
            class: Meta::of(class),
            index,
            flags,
            kind,
            is_set_late: Default::default(),
        }
    }

    fn size(&self) -> u32 {
        self.kind.primitive_size().unwrap_or(REF_SIZE)
    }

    fn is_static(&self) -> bool {
        self.flags & access::STATIC != 0
    }
}

/// Hands out aligned places, and fills the gaps that alignment leaves.
struct Packer {
    end: u32,
    gaps: Vec<Range<u32>>,
}

impl Packer {
    fn size(&self) -> u32 {
        padded(self.end as usize) as u32
    }

    fn place(&mut self, size: u32) -> u32 {
        let fits = |gap: &Range<u32>| gap.start.next_multiple_of(size) + size <= gap.end;
        let room = match self.gaps.iter().position(fits) {
            Some(index) => self.gaps.swap_remove(index),
            None => {
                let end = self.end.next_multiple_of(size) + size;
                std::mem::replace(&mut self.end, end)..end
            }
        };
        let offset = room.start.next_multiple_of(size);
        self.gaps.extend([room.start..offset, offset + size..room.end].into_iter().filter(|gap| !gap.is_empty()));
        offset
    }

    /// Places the chosen fields, largest first, with the references together.
    fn place_all(&mut self, fields: &mut [Placed], chosen: impl Fn(&Placed) -> bool) {
        for (size, reference) in [(8, false), (4, false), (REF_SIZE, true), (2, false), (1, false)] {
            let is_due = |field: &&mut Placed| {
                field.offset == 0 && field.size() == size && (field.kind == BasicType::Reference) == reference
            };
            fields.iter_mut().filter(is_due).filter(|field| chosen(field)).for_each(|f| f.offset = self.place(size));
        }
    }
}

pub(super) struct Layout {
    pub fields: Vec<Placed>,
    pub shape: Shape,
    pub fields_end: u32,
    pub mirror_size: u32,
    pub static_refs: u32,
}

/// The size of a mirror that has no static fields; 0 for the few classes that load before `Class`, which have none.
pub(super) fn bare_mirror_size() -> u32 {
    globals().class_class.get().map_or(0, |class| class.header.shape.size)
}

fn shape_kind(name: &[u8]) -> Option<ShapeKind> {
    Some(match name.strip_prefix(b"java/lang/")? {
        b"Class" => ShapeKind::Mirror,
        b"ref/SoftReference" => ShapeKind::SoftReference,
        b"ref/WeakReference" => ShapeKind::WeakReference,
        b"ref/FinalReference" => ShapeKind::FinalReference,
        b"ref/PhantomReference" => ShapeKind::PhantomReference,
        _ => return None,
    })
}

fn fields_of(file: ClassFile, is_boot: bool) -> Vec<Placed> {
    let declared = file.fields().map(|field| (field.index(), field.flags(), field.basic_type()));
    let injected = (0..).zip(INJECTED).filter(|(_, field)| is_boot && field.class.as_bytes() == file.name());
    let injected = injected
        .filter(|(_, field)| file.fields().all(|declared| declared.name() != field.name.as_bytes()))
        .map(|(index, field)| (index, INJECTED_FLAG, BasicType::of(field.descriptor.as_bytes())));
    declared.chain(injected).map(|(index, flags, kind)| Placed { index, flags, kind, offset: 0 }).collect()
}

pub(super) fn lay_out(file: ClassFile, loader: &Loader, owner: &Loader, parent: Option<&'static Class>) -> Layout {
    let mut fields = fields_of(file, loader.is_boot());
    let mut packer = Packer { end: parent.map_or(HEADER_SIZE, |parent| parent.fields_end), gaps: Vec::new() };
    for field in fields.iter_mut().filter(|field| field.flags & INJECTED_FLAG != 0) {
        field.offset = packer.place(field.size());
    }
    packer.place_all(&mut fields, |field| !field.is_static());
    let (fields_end, size) = (packer.end, packer.size());

    let own_kind = shape_kind(file.name()).filter(|_| loader.is_boot());
    let shape = shape(owner, parent, &fields, size, own_kind);

    let base = if shape.kind == ShapeKind::Mirror { size } else { bare_mirror_size() };
    assert!(base != 0 || !fields.iter().any(Placed::is_static), "{file:?} has static fields, and loads before Class");
    let mut packer = Packer { end: base, gaps: Vec::new() };
    packer.place_all(&mut fields, |field| field.kind == BasicType::Reference);
    let static_refs = (packer.end - base) / REF_SIZE;
    packer.place_all(&mut fields, |_| true);
    Layout { fields, shape, fields_end, mirror_size: packer.size(), static_refs }
}

fn shape(owner: &Loader, parent: Option<&Class>, fields: &[Placed], size: u32, kind: Option<ShapeKind>) -> Shape {
    let mut shape = Shape { size, ..parent.map_or(bare_shape(ShapeKind::Instance), |parent| parent.header.shape) };
    let references = fields.iter().filter(|field| field.kind == BasicType::Reference && !field.is_static());
    let mut far = Vec::new();
    for offset in references.map(|field| field.offset) {
        match 1u64.checked_shl(offset / REF_SIZE) {
            Some(bit) => shape.near_refs |= bit,
            None => far.push(offset),
        }
    }
    if !far.is_empty() {
        let inherited =
            parent.into_iter().flat_map(|parent| Meta::of(parent).get().chain()).flat_map(Class::all_fields);
        let inherited = inherited.filter(|field| field.kind == BasicType::Reference && !field.is_static());
        far.extend(inherited.map(|field| field.offset).filter(|offset| offset / REF_SIZE >= u64::BITS));
        let far: MetaSlice<u32> = owner.arena.copy(&far);
        (shape.far_refs, shape.far_ref_count) = (far.offset(), far.len() as u32);
    }
    if let Some(kind) = kind {
        shape.kind = kind;
        if kind != ShapeKind::Mirror {
            shape.near_refs &= !(1 << (field!("java/lang/ref/Reference", "referent": Ref).offset() / REF_SIZE));
        }
    }
    shape
}

pub(super) fn bare_shape(kind: ShapeKind) -> Shape {
    Shape { near_refs: 0, size: 0, far_refs: MetaOffset::NONE, far_ref_count: 0, kind, element_shift: 0 }
}

/// Whether instances need `finalize` called: the class's own version, if it has one, does something.
pub(super) fn declares_finalizer(file: ClassFile) -> Option<bool> {
    let method = file.find_method(b"finalize", b"()V", const { member_hash(b"finalize", b"()V") })?;
    (!method.is_static()).then(|| method.code().is_none_or(|code| code.bytes() != [dewar_classfile::op::RETURN]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_fields_fill_the_gaps_before_large_ones() {
        let mut packer = Packer { end: 9, gaps: Vec::new() };
        assert_eq!([8, 4, 2, 1, 1].map(|size| packer.place(size)), [16, 12, 10, 9, 24]);
    }
}
