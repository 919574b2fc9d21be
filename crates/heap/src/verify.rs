//! The heap verifier. It panics at the first broken invariant, and says where.

use std::ops::Range;

use dewar_layout::class::ShapeKind;
use dewar_layout::object::HEADER_SIZE;
use dewar_layout::space::METADATA;
use dewar_layout::space::ref_unit;
use dewar_layout::{MetaOffset, Ref, RefSlot};

use crate::Roots;
use crate::bitmap::Bitmap;
use crate::object::{Object, gap_at};
use crate::spaces::Spaces;

/// Checks headers, that every root and slot holds null or an object, the cards, and the table of object starts.
/// `objects` is scratch space: clear before and after.
///
/// # Safety
/// The world must be stopped.
pub unsafe fn verify(when: &str, spaces: &mut Spaces, objects: &mut Bitmap, referent: u32, roots: &mut dyn Roots) {
    let occupied = spaces.occupied();
    let young_start = spaces.young_start();
    let check_class = |address: usize| {
        // SAFETY: the walk gives addresses in the heap.
        let class = unsafe { *(address as *const MetaOffset) };
        assert!(METADATA.contains(class.address()), "heap {when}: the object at {address:#x} has class {class:x?}");
    };
    let check_extent = |object: Object| {
        let (address, size) = (object.address(), object.size());
        let fits = |space: &Range<usize>| space.contains(&address) && address + size <= space.end;
        assert!(
            size >= HEADER_SIZE as usize && size.is_multiple_of(ref_unit()) && occupied.iter().any(fits),
            "heap {when}: the object at {address:#x} has size {size}"
        );
        objects.set_all::<false>(address, ref_unit());
        if address < young_start {
            let covering = spaces.starts.covering(address + size - 1);
            // SAFETY: the address is in the old generation, and only its first word is read.
            let is_gap = || (occupied[0].start..address).contains(&covering) && unsafe { gap_at(covering) }.is_some();
            assert!(
                objects.get(Ref::of_address(covering)) || is_gap(),
                "heap {when}: the start table gives {covering:#x} near {address:#x}"
            );
        }
    };
    // SAFETY: the caller's promise; each header is checked before it is followed.
    unsafe { spaces.walk(check_class, check_extent) };

    let is_sound = |value: Ref| value.is_null() || objects.get(value);
    let mut check_root = |root: &RefSlot| {
        assert!(is_sound(root.get()), "heap {when}: the root at {root:p} holds {:x?}, not an object", root.get());
    };
    roots.strong(&mut check_root);
    roots.weak(&mut check_root);

    let mut old_to_young = Vec::new();
    let check_slots = |object: Object| {
        object.for_each_slot(referent, |slot| {
            let (address, value) = (object.address(), slot.get());
            let offset = slot.address() - address;
            assert!(is_sound(value), "heap {when}: {address:#x} + {offset} holds {value:x?}, not an object");
            if address < young_start && value.address() >= young_start {
                old_to_young.push((object, slot.address()));
            }
        });
    };
    // SAFETY: as above.
    unsafe { spaces.walk(|_| (), check_slots) };
    for (object, slot) in old_to_young {
        let by_header = object.kind() != ShapeKind::ReferenceArray && spaces.cards.is_dirty(object.address());
        assert!(
            by_header || spaces.cards.is_dirty(slot),
            "heap {when}: {:#x} + {} holds a young object, but its card is clean: a write barrier is missing",
            object.address(),
            slot - object.address()
        );
    }
    objects.clear();
}
