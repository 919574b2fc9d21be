//! Soft, weak, final and phantom references, as `java.lang.ref` specifies them, for both collectors.
//!
//! Tracing leaves the referents of active references alone and lists the references here. They are settled from the
//! strongest kind to the weakest once everything strongly reachable is known.

use dewar_layout::Ref;
use dewar_layout::class::ShapeKind;

use crate::ReferenceFields;
use crate::object::{Object, Slot};

/// What reference processing needs from a collector.
pub trait Tracer {
    fn references(&mut self) -> &mut References;
    /// The name of `object` from now on, if it is known to be live.
    fn survivor(&self, object: Ref) -> Option<Ref>;
    /// Makes the slots' objects, and all that they reach, live.
    fn keep_alive(&mut self, slots: impl Iterator<Item = Slot>);
    /// Stores a live object in a live object.
    fn store(&mut self, slot: Slot, value: Ref);
}

pub struct References {
    pub fields: ReferenceFields,
    /// Soft references last used before this time may be cleared.
    soft_deadline: i64,
    /// Whether a soft reference has kept a referent that might otherwise be dead.
    pub kept_soft: bool,
    weak: Vec<Object>,
    finals: Vec<Object>,
    phantom: Vec<Object>,
}

impl References {
    pub fn new(fields: ReferenceFields, soft_deadline: i64) -> Self {
        Self { fields, soft_deadline, kept_soft: false, weak: Vec::new(), finals: Vec::new(), phantom: Vec::new() }
    }

    /// Empty lists for another worker.
    pub fn fork(&self) -> Self {
        Self::new(self.fields, self.soft_deadline)
    }

    pub fn join(&mut self, other: Self) {
        self.kept_soft |= other.kept_soft;
        self.weak.extend(other.weak);
        self.finals.extend(other.finals);
        self.phantom.extend(other.phantom);
    }

    pub fn referent(&self, reference: Object) -> Slot {
        reference.slot(self.fields.referent)
    }

    /// Lists a live reference whose referent may be dead. Returns false if the referent must be traced instead.
    pub fn discover(&mut self, reference: Object) -> bool {
        let list = match reference.kind() {
            ShapeKind::SoftReference if reference.long(self.fields.soft_timestamp) >= self.soft_deadline => {
                self.kept_soft = true;
                return false;
            }
            // A final reference keeps its referent once it is pending; `next` tells that it has been.
            ShapeKind::FinalReference if !reference.slot(self.fields.next).get().is_null() => return false,
            ShapeKind::FinalReference => &mut self.finals,
            ShapeKind::PhantomReference => &mut self.phantom,
            _ => &mut self.weak,
        };
        list.push(reference);
        true
    }
}

/// Settles the discovered references. Those that become pending are linked in front of `earlier`, whose tail stays
/// the tail; the result is the new head and tail.
pub fn process(tracer: &mut impl Tracer, earlier: Option<(Ref, Ref)>) -> Option<(Ref, Ref)> {
    let fields = tracer.references().fields;
    let mut pending = Vec::new();
    // Objects kept for their finalizers may hold further references.
    loop {
        let weak = std::mem::take(&mut tracer.references().weak);
        for reference in with_dead_referents(tracer, weak) {
            reference.slot(fields.referent).set(Ref::NULL);
            pending.push(reference);
        }
        let finals = std::mem::take(&mut tracer.references().finals);
        if finals.is_empty() {
            break;
        }
        let finals = with_dead_referents(tracer, finals);
        tracer.keep_alive(finals.iter().map(|reference| reference.slot(fields.referent)));
        for reference in finals {
            tracer.store(reference.slot(fields.next), reference.reference());
            pending.push(reference);
        }
    }
    let phantom = std::mem::take(&mut tracer.references().phantom);
    for reference in with_dead_referents(tracer, phantom) {
        reference.slot(fields.referent).set(Ref::NULL);
        pending.push(reference);
    }
    pending.into_iter().fold(earlier, |list, reference| {
        let (next, tail) = list.unwrap_or((Ref::NULL, reference.reference()));
        tracer.store(reference.slot(fields.discovered), next);
        Some((reference.reference(), tail))
    })
}

/// Updates the references whose referents live, and returns the others.
fn with_dead_referents(tracer: &mut impl Tracer, mut references: Vec<Object>) -> Vec<Object> {
    references.retain(|&reference| {
        let slot = tracer.references().referent(reference);
        let survivor = tracer.survivor(slot.get());
        survivor.inspect(|&referent| tracer.store(slot, referent)).is_none()
    });
    references
}
