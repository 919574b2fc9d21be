//! `MethodHandle.linkToNative`: any call of a C function from the interpreter, and from compiled code those without a shape.

use dewar_classfile::BasicType;
use dewar_layout::foreign::{self, CAPTURES_ERRNO, COUNTS_VECTORS, CRITICAL, PLAIN, Place, SHAPE_LIMIT};
use dewar_runtime::classes::method_state::{Builtin, NativeSignature};
use dewar_runtime::frames::{Arguments, InterpreterFrame};
use dewar_runtime::{Class, Cx, Handle, Method, Ref, Throws, field};

use super::x64::{self, Registers};

const ENTRY_POINT: &str = "jdk/internal/foreign/abi/NativeEntryPoint";

/// A call that has no shape. The JDK keeps its address.
struct Plan {
    /// One for each argument. An array comes with an offset, which has none.
    arguments: Vec<Option<Place>>,
    results: Vec<Place>,
    is_critical: bool,
}

pub fn find(method: &'static Method) -> Option<Builtin> {
    (method.original() != method && method.name() == b"linkToNative").then_some(link_to_native)
}

fn is_floating(kind: BasicType) -> bool {
    matches!(kind, BasicType::Float | BasicType::Double)
}

fn link_to_native(cx: &mut Cx, slots: Arguments) -> Throws<u64> {
    let signature = NativeSignature::of(InterpreterFrame::newest(cx.thread()).method());
    let (&(_, last), arguments) = signature.arguments.split_last().expect("the entry point is an argument");
    // SAFETY: the JDK passes its `NativeEntryPoint` last.
    let entry_point = cx.non_null(unsafe { slots.handle(last) })?;
    let stub = entry_point.get(cx, field!(ENTRY_POINT, "downcallStubAddress": u64));
    let mut call = Call::default();
    let (results, is_critical) = if stub < SHAPE_LIMIT {
        let places = foreign::places(stub, arguments.iter().map(|&(kind, _)| is_floating(kind)));
        places.zip(arguments).for_each(|(place, &(_, slot))| call.pass(place, slots.bits(slot)));
        (&[][..], stub & CRITICAL != 0)
    } else {
        // SAFETY: `make` gave the address, which is freed only once the entry point is unreachable.
        let plan = unsafe { &*(stub as *const Plan) };
        for (place, &(kind, slot)) in plan.arguments.iter().zip(arguments).filter_map(|(it, arg)| Some(((*it)?, arg))) {
            // Only critical calls take arrays, which stay where they are because the thread does not stop.
            let array = (kind == BasicType::Reference).then(|| Ref(slots.bits(slot) as u32));
            let base = array.map(|array| if array.is_null() { 0 } else { array.address() as u64 });
            call.pass(place, base.map_or(slots.bits(slot), |base| base.wrapping_add(slots.bits(slot + 2))));
        }
        (&plan.results[..], plan.is_critical)
    };
    // SAFETY: the program has described the function, and the JDK has checked the buffers.
    let mut run = || unsafe { call.run(results) };
    if is_critical {
        run()
    } else {
        cx.blocked(run)
    }
    let result = if is_floating(signature.result) { Place::Vector(0) } else { Place::General(0) };
    Ok(call.registers.at(result).copied().expect("a register"))
}

#[derive(Default)]
struct Call {
    registers: Registers,
    stack: Vec<u64>,
    target: u64,
    result_buffer: u64,
    errno: u64,
}

impl Call {
    fn pass(&mut self, place: Place, bits: u64) {
        *match place {
            Place::Target => &mut self.target,
            Place::ResultBuffer => &mut self.result_buffer,
            Place::Errno => &mut self.errno,
            Place::Stack(index) => {
                self.stack.resize(self.stack.len().max(usize::from(index) + 1), 0);
                &mut self.stack[usize::from(index)]
            }
            register => self.registers.at(register).expect("a register"),
        } = bits;
    }

    /// # Safety
    /// The target takes these arguments, and each buffer is null or writable.
    unsafe fn run(&mut self, results: &[Place]) {
        // SAFETY: the caller's promise.
        unsafe {
            x64::call(&mut self.registers, self.target, self.stack.as_ptr(), self.stack.len());
            if self.errno != 0 {
                (self.errno as *mut i32).write_unaligned(*libc::__errno_location());
            }
            for (place, index) in super::in_buffer(results).filter(|_| self.result_buffer != 0) {
                let bits = self.registers.at(place).copied().unwrap_or(0);
                (self.result_buffer as *mut u64).add(index).write_unaligned(bits);
            }
        }
    }
}

impl Plan {
    /// The shape that stands for this plan, if there is one. `kinds` are the types of the arguments.
    fn shape(&self, kinds: &[BasicType]) -> Option<u64> {
        let has = |place, bit| if self.arguments.contains(&Some(place)) { bit } else { 0 };
        let critical = if self.is_critical { CRITICAL } else { 0 };
        let shape = PLAIN | critical | has(Place::Errno, CAPTURES_ERRNO) | has(Place::General(0), COUNTS_VECTORS);
        let places = foreign::places(shape, kinds.iter().map(|&kind| is_floating(kind)));
        places.map(Some).eq(self.arguments.iter().copied()).then_some(shape)
    }
}

natives!(
    #[native(ENTRY_POINT, "makeDowncallStub")]
    fn make(
        cx: &mut Cx,
        method_type: Handle,
        _: Handle,
        arguments: Handle,
        results: Handle,
        _: bool,
        _: i32,
        needs_transition: bool,
    ) -> Throws<usize> {
        let (arguments, results) = (super::places(cx, arguments)?, super::places(cx, results)?);
        let plan = Plan { arguments, results: results.into_iter().flatten().collect(), is_critical: !needs_transition };
        let types = method_type.get_ref(cx, field!("java/lang/invoke/MethodType", "ptypes": Ref));
        let types = cx.non_null(types)?;
        let types = (0..types.length(cx)).filter_map(|index| types.element(cx, index));
        let kinds = Vec::from_iter(types.map(|mirror| Class::of_mirror(cx, mirror).kind()));
        Ok(plan.shape(&kinds).map_or_else(|| Box::into_raw(Box::new(plan)) as usize, |shape| shape as usize))
    }

    #[native(ENTRY_POINT, "freeDowncallStub0")]
    fn free(_: &mut Cx, stub: usize) -> Throws<bool> {
        if stub as u64 >= SHAPE_LIMIT {
            // SAFETY: the JDK frees, once, what `make` gave.
            drop(unsafe { Box::from_raw(stub as *mut Plan) });
        }
        Ok(true)
    }
);
