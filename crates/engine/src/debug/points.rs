//! The places where the interpreter reports to a debugger. Their instructions are *hooked*: they call the runtime first.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_classfile::{Instruction, op};
use dewar_runtime::classes::link::lock_hierarchy;
use dewar_runtime::classes::unload;
use dewar_runtime::code::dependencies;
use dewar_runtime::memory::arena::Condemned;
use dewar_runtime::{Class, Cx, Field, Loader, Method};
use parking_lot::RwLock;

use crate::interpreter;

#[derive(Clone, Copy, PartialEq)]
pub enum Point {
    Instruction(&'static Method, u32),
    Returns(&'static Method),
    /// Every instruction that may read or write it.
    Field(&'static Field),
}

/// A point is here as often as it has been added.
static POINTS: RwLock<Vec<Point>> = RwLock::new(Vec::new());
static ANY: AtomicBool = AtomicBool::new(false);

impl Point {
    pub fn is_in_arenas(self, arenas: &Condemned) -> bool {
        match self {
            Self::Instruction(method, _) | Self::Returns(method) => arenas.contains(method),
            Self::Field(field) => arenas.contains(field),
        }
    }

    fn may_be_in(self, method: &Method) -> bool {
        match self {
            Self::Instruction(own, _) | Self::Returns(own) => own == method,
            Self::Field(_) => true,
        }
    }

    fn covers(self, method: &Method, instruction: &Instruction) -> bool {
        self.may_be_in(method)
            && match self {
                Self::Instruction(_, bci) => bci == instruction.bci,
                Self::Returns(_) => instruction.flow() == op::Flow::Return,
                Self::Field(field) => {
                    (op::GETSTATIC..=op::PUTFIELD).contains(&instruction.opcode) && {
                        let named = method.version().file().member_ref(instruction.index());
                        (named.name, named.descriptor) == (field.name(), field.descriptor())
                    }
                }
            }
    }

    fn is_in(self, method: &Method) -> bool {
        self.may_be_in(method)
            && method.code().is_some_and(|code| code.instructions().any(|it| self.covers(method, &it)))
    }

    fn methods(self) -> Vec<&'static Method> {
        match self {
            Self::Instruction(method, _) | Self::Returns(method) => vec![method],
            Self::Field(_) => {
                let all = Loader::all().flat_map(Loader::classes).flat_map(Class::methods).map(Method::newest);
                all.filter(|method| method.code().is_some() && self.is_in(method)).collect()
            }
        }
    }
}

#[inline]
pub(crate) fn is_hooked(method: &Method, instruction: &Instruction) -> bool {
    ANY.load(Relaxed) && POINTS.read().iter().any(|point| point.covers(method, instruction))
}

/// Whether any of its instructions is hooked.
#[inline]
pub(crate) fn is_debugged(method: &Method) -> bool {
    ANY.load(Relaxed) && POINTS.read().iter().any(|point| point.is_in(method))
}

fn purge(dead: &Condemned) {
    POINTS.write().retain(|point| !point.is_in_arenas(dead));
}

fn rehook(cx: &mut Cx, methods: &[&'static Method]) {
    cx.stop_the_world(|_, _| methods.iter().for_each(|method| interpreter::prepare_again(method)));
}

/// On return no compiled code passes the point.
pub fn add(cx: &mut Cx, point: Point) {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| unload::listen(purge));
    let _hierarchy = lock_hierarchy(cx);
    let is_new = !POINTS.read().contains(&point);
    POINTS.write().push(point);
    ANY.store(true, Relaxed);
    if is_new {
        let methods = point.methods();
        dependencies::invalidate_runners(cx, &methods);
        rehook(cx, &methods);
    }
}

/// Undoes one [`add`]. A method that has no point left earns compiled code again.
pub fn remove(cx: &mut Cx, point: Point) {
    let _hierarchy = lock_hierarchy(cx);
    let mut points = POINTS.write();
    let Some(index) = points.iter().position(|&other| other == point) else { return };
    points.swap_remove(index);
    ANY.store(!points.is_empty(), Relaxed);
    if !points.contains(&point) {
        drop(points);
        let methods = point.methods();
        rehook(cx, &methods);
        methods.into_iter().for_each(crate::jit::count_again);
    }
}
