//! Showing agents every object, or every reference that leads to a live one. The world is stopped meanwhile.
//!
//! A reference from the VM's own cells is not told apart from a global one of JNI.

use std::cell::Cell;
use std::collections::HashSet;

use dewar_layout::class::ShapeKind;
use dewar_runtime::{
    BasicType, Class, Cx, Field, Handle, Loader, Ref, Strength, Thread, class, field, frames, strings,
};

use super::call::{Given, in_vm};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use super::objects;

const VISIT_OBJECTS: i32 = 0x100;
const VISIT_ABORT: i32 = 0x8000;

/// `jvmtiHeapReferenceKind`.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Kind {
    Class = 1,
    Field = 2,
    Element = 3,
    Loader = 4,
    ProtectionDomain = 6,
    Interface = 7,
    StaticField = 8,
    Superclass = 10,
    Global = 21,
    SystemClass = 22,
    Thread = 26,
    Other = 27,
}

/// `jvmtiHeapReferenceInfo`, of which only an index is given.
type Info = [i64; 8];

fn info(index: usize) -> Info {
    [index as i64, 0, 0, 0, 0, 0, 0, 0]
}

type OnReference = extern "C" fn(Kind, Option<&Info>, i64, i64, i64, &mut i64, Option<&mut i64>, i32, usize) -> i32;

/// The start of `jvmtiHeapCallbacks`.
#[repr(C)]
struct Callbacks {
    object: Option<extern "C" fn(i64, i64, &mut i64, i32, usize) -> i32>,
    reference: Option<OnReference>,
    field: Option<extern "C" fn(Kind, &Info, i64, &mut i64, u64, i32, usize) -> i32>,
    array: Option<extern "C" fn(i64, i64, &mut i64, i32, i32, usize, usize) -> i32>,
    string: Option<extern "C" fn(i64, i64, &mut i64, *const u16, i32, usize) -> i32>,
}

/// Which objects an agent wants to see.
struct Walk {
    agent: Agent,
    /// The `JVMTI_HEAP_FILTER` bits.
    filter: i32,
    class: Option<&'static Class>,
    /// An error ends the walk.
    outcome: Cell<Outcome>,
}

/// What callbacks are told of an object.
struct Facts {
    class_tag: i64,
    size: i64,
    tag: i64,
    length: i32,
}

impl Walk {
    fn new(cx: &Cx, agent: Agent, filter: i32, class: Given) -> Outcome<Self> {
        agent.needs(can::TAG)?;
        Ok(Self {
            agent,
            filter,
            class: (!class.is_null()).then(|| class.class(cx)).transpose()?,
            outcome: Cell::new(Ok(())),
        })
    }

    /// Lets `work` change the object's tag.
    fn with_facts<T>(&self, cx: &Cx, object: Handle, work: impl FnOnce(&mut Facts) -> T) -> T {
        let (class, tags) = (object.class(cx), self.agent.tags.lock());
        let (tag, class_tag) = (tags.get(cx, object), tags.get(cx, class.mirror(cx)));
        drop(tags);
        let length = if class.is_array() { object.length(cx) as i32 } else { -1 };
        let mut facts = Facts { class_tag, size: object.size(cx) as i64, tag, length };
        let result = work(&mut facts);
        if facts.tag != tag {
            self.outcome.set(self.outcome.get().and(objects::retag(cx, self.agent, object, facts.tag)));
        }
        result
    }

    /// Gives the callback's answer, unless the object is filtered out.
    fn show(&self, cx: &Cx, object: Handle, callback: impl FnOnce(&mut Facts) -> i32) -> Option<i32> {
        self.class.is_none_or(|class| class == object.class(cx)).then_some(())?;
        self.with_facts(cx, object, |facts| {
            let traits = (if facts.tag != 0 { 4 } else { 8 }) | if facts.class_tag != 0 { 16 } else { 32 };
            (self.filter & traits == 0).then(|| callback(facts))
        })
    }

    fn goes_on(&self, answer: Option<i32>) -> bool {
        answer.is_none_or(|answer| answer & VISIT_ABORT == 0) && self.outcome.get().is_ok()
    }

    /// Shows an object's primitive fields, elements or characters. Tells whether the walk goes on.
    fn show_values(&self, cx: &Cx, object: Handle, callbacks: &Callbacks, data: usize) -> bool {
        let show = |callback: &dyn Fn(&mut Facts) -> i32| self.goes_on(self.show(cx, object, callback));
        let class = object.class(cx);
        if let Some(kind) = class.element().map(Class::kind) {
            let (letter, elements) = (kind.letter().into(), object.address(cx) + class.header.shape.size as usize);
            let callback = callbacks.array.filter(|_| kind != BasicType::Reference);
            return callback.is_none_or(|callback| {
                show(&|it| callback(it.class_tag, it.size, &mut it.tag, it.length, letter, elements, data))
            });
        }
        let is_class = class.header.shape.kind == ShapeKind::Mirror;
        let goes_on = callbacks.field.is_none_or(|callback| {
            let (kind, owner) =
                if is_class { (Kind::StaticField, Class::of_mirror(cx, object)) } else { (Kind::Field, class) };
            numbered_fields(owner, is_class).filter(|it| it.1.kind != BasicType::Reference).all(|(number, field)| {
                let (value, letter) = (field.get(cx, object).bits(cx), field.kind.letter().into());
                show(&|it| callback(kind, &info(number), it.class_tag, &mut it.tag, value, letter, data))
            })
        });
        goes_on
            && callbacks.string.filter(|_| class == class!("java/lang/String")).is_none_or(|callback| {
                let units = Vec::from_iter(strings::chars(cx, object).units());
                show(&|it| callback(it.class_tag, it.size, &mut it.tag, units.as_ptr(), units.len() as i32, data))
            })
    }
}

/// Calls `visit` with each object, dead ones included, until it answers false.
fn each_object(cx: &mut Cx, mut visit: impl FnMut(&Cx, Handle) -> bool) {
    let mut goes_on = true;
    // SAFETY: the world is stopped.
    cx.stop_the_world(|cx, _| unsafe { cx.for_each_object(|cx, object| goes_on = goes_on && visit(cx, object)) });
}

extern "C" fn iterate(agent: Agent, filter: i32, class: Given, callbacks: Option<&Callbacks>, data: usize) -> Outcome {
    in_vm(|call| {
        let (walk, callbacks) = (Walk::new(call, agent, filter, class)?, callbacks.ok_or(NULL_POINTER)?);
        each_object(call, |cx, object| {
            let answer = callbacks.object.and_then(|callback| {
                walk.show(cx, object, |it| callback(it.class_tag, it.size, &mut it.tag, it.length, data))
            });
            walk.goes_on(answer) && walk.show_values(cx, object, callbacks, data)
        });
        walk.outcome.get()
    })
}

type OldCallback = Option<extern "C" fn(i64, i64, &mut i64, usize) -> i32>;

/// The function of JVMTI 1.0, whose filter has a bit for the tagged objects and one for the others, and whose class includes
/// its subclasses.
extern "C" fn iterate_instances(
    agent: Agent,
    class: Given,
    wanted: i32,
    callback: OldCallback,
    data: usize,
) -> Outcome {
    in_vm(|call| {
        let (mut walk, callback) = (Walk::new(call, agent, (!wanted & 3) << 2, class)?, callback.ok_or(NULL_POINTER)?);
        let class = walk.class.take();
        each_object(call, |cx, object| {
            let show = |it: &mut Facts| callback(it.class_tag, it.size, &mut it.tag, data);
            class.is_some_and(|class| !object.is_instance(cx, class))
                || walk.show(cx, object, show) != Some(0) && walk.outcome.get().is_ok()
        });
        walk.outcome.get()
    })
}

extern "C" fn iterate_all(agent: Agent, wanted: i32, callback: OldCallback, data: usize) -> Outcome {
    iterate_instances(agent, Given::NULL, wanted, callback, data)
}

/// A class's own static fields, or all the fields of its instances, with the numbers that JVMTI gives them.
fn numbered_fields(class: &'static Class, statics: bool) -> impl Iterator<Item = (usize, &'static Field)> {
    let first = class.all_interfaces().map(|interface| interface.fields().len()).sum();
    let owners = Vec::from_iter(class.chain());
    (first..)
        .zip(owners.into_iter().rev().flat_map(Class::fields))
        .filter(move |(_, field)| field.is_static() == statics && (!statics || field.class() == class))
}

type Edge = (Kind, usize, Ref);

fn edges_of(cx: &Cx, object: Handle) -> Vec<Edge> {
    let (class, mirror) = (object.class(cx), |class: &Class| cx.raw(class.mirror(cx)));
    let fields = |kind, class, statics| {
        let references = numbered_fields(class, statics).filter(|it| it.1.kind == BasicType::Reference);
        references.map(move |(number, field)| (kind, number, cx.raw(field.get(cx, object).object())))
    };
    let mut edges = vec![(Kind::Class, 0, mirror(class))];
    edges.extend(fields(Kind::Field, class, false));
    if class.header.shape.kind == ShapeKind::ReferenceArray {
        edges.extend((0..object.length(cx)).map(|index| (Kind::Element, index, cx.raw(object.element(cx, index)))));
    } else if class.header.shape.kind == ShapeKind::Mirror {
        let own = Class::of_mirror(cx, object);
        edges.extend(fields(Kind::StaticField, own, true));
        let parent = own.superclass().filter(|parent| parent.superclass().is_some());
        edges.extend(parent.map(|parent| (Kind::Superclass, 0, mirror(parent))));
        edges.extend(own.interfaces().map(|interface| (Kind::Interface, 0, mirror(interface))));
        let domain = object.get_ref(cx, field!("java/lang/Class", "protectionDomain": Ref));
        edges.extend([(Kind::Loader, 0, cx.raw(own.loader().object(cx))), (Kind::ProtectionDomain, 0, cx.raw(domain))]);
    }
    edges
}

fn roots(cx: &Cx, threads: &[&'static Thread]) -> Vec<Edge> {
    let classes = Loader::all().filter(|loader| loader.is_boot()).flat_map(Loader::classes);
    let mut edges = Vec::from_iter(classes.map(|class| (Kind::SystemClass, 0, cx.raw(class.mirror(cx)))));
    edges.extend(Strength::Strong.cells().iter().map(|cell| (Kind::Global, 0, cell.get())));
    for thread in threads {
        edges.push((Kind::Thread, 0, thread.object.get()));
        thread.visit_roots(&mut |slot| edges.push((Kind::Other, 0, slot.get())));
        edges
            .extend(frames::activations(thread).map(|frame| (Kind::Other, 0, cx.raw(frame.method.class().mirror(cx)))));
    }
    edges
}

extern "C" fn follow(
    agent: Agent,
    filter: i32,
    class: Given,
    start: Given,
    callbacks: Option<&Callbacks>,
    data: usize,
) -> Outcome {
    in_vm(|call| {
        let (walk, start) = (Walk::new(call, agent, filter, class)?, start.get(call));
        let callbacks = callbacks.ok_or(NULL_POINTER)?;
        call.stop_the_world(|cx, threads| {
            // Null stands for the roots.
            let (mut work, mut seen) = (vec![cx.raw(start)], HashSet::from([cx.raw(start)]));
            while let Some(source) = work.pop() {
                let cx = &cx.scope();
                // SAFETY: the references come from the heap and its roots, and the world is stopped.
                let handle = |object| unsafe { cx.handle(object) };
                let referrer = handle(source);
                if referrer.is_some_and(|object| !walk.show_values(cx, object, callbacks, data)) {
                    return;
                }
                for (kind, index, target) in referrer.map_or_else(|| roots(cx, threads), |it| edges_of(cx, it)) {
                    let Some(object) = handle(target) else { continue };
                    let info = matches!(kind, Kind::Field | Kind::StaticField | Kind::Element).then(|| info(index));
                    let answer = callbacks.reference.and_then(|callback| {
                        walk.show(cx, object, |it| {
                            let mut tell = |class_tag, tag: Option<&mut i64>| {
                                callback(
                                    kind,
                                    info.as_ref(),
                                    it.class_tag,
                                    class_tag,
                                    it.size,
                                    &mut it.tag,
                                    tag,
                                    it.length,
                                    data,
                                )
                            };
                            match referrer {
                                Some(referrer) => {
                                    walk.with_facts(cx, referrer, |from| tell(from.class_tag, Some(&mut from.tag)))
                                }
                                None => tell(0, None),
                            }
                        })
                    });
                    if !walk.goes_on(answer) {
                        return;
                    }
                    if answer.is_none_or(|answer| answer & VISIT_OBJECTS != 0) && seen.insert(target) {
                        work.push(target);
                    }
                }
            }
        });
        walk.outcome.get()
    })
}

slots!(111: iterate_all, 112: iterate_instances, 115: follow, 116: iterate);
