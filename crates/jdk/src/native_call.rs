//! Finding a native method's function, and calling it.

use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, descriptor, mutf8};
use dewar_runtime::classes::method_state::NativeSignature;
use dewar_runtime::frames::Arguments;
use dewar_runtime::{Cx, Method, Throws, Value, args, method, strings, throw, vm};

use crate::declare::{Env, Object, find_builtin};
use crate::{boot, image};

/// `Hooks::call_native`.
pub fn call(cx: &mut Cx, method: &'static Method, arguments: Arguments) -> Throws<u64> {
    let state = method.state();
    if let Some(builtin) =
        state.builtin.get_or_init(|| find_builtin(method).or_else(|| crate::foreign::downcall::find(method)))
    {
        return builtin(cx, arguments);
    }
    let mut function = state.jni_function.load(Ordering::Acquire);
    if function == 0 {
        function = find(&mut cx.scope(), method)?;
        state.jni_function.store(function, Ordering::Release);
    }
    if image::is_making() {
        image::note_native_call(method, arguments);
    } else {
        dewar_engine::natives::hasten_jni(cx, method);
    }
    call_jni(cx, method, function, NativeSignature::of(method), arguments)
}

/// A name as it stands in a C function's (the JNI specification, "Resolving Native Method Names").
fn mangle(name: &[u8]) -> String {
    mutf8::units(name).fold(String::new(), |mut text, unit| {
        match u8::try_from(unit) {
            Ok(b'/') => text.push('_'),
            Ok(b'_') => text.push_str("_1"),
            Ok(b';') => text.push_str("_2"),
            Ok(b'[') => text.push_str("_3"),
            Ok(byte) if byte.is_ascii_alphanumeric() => text.push(byte.into()),
            _ => write!(text, "_0{unit:04x}").expect("a string"),
        }
        text
    })
}

/// The address of `symbol` in the libraries of the method's class loader or of agents, or 0.
fn find_symbol(cx: &mut Cx, method: &'static Method, symbol: &str) -> Throws<usize> {
    let class = method.class();
    let name = CString::new(symbol).unwrap_or_default();
    let in_libjava = class.loader().is_boot().then(|| boot::libjava().symbol(&name)).flatten();
    if let Some(function) = in_libjava {
        return Ok(function.as_ptr() as usize);
    }
    let (loader, symbol) = (class.loader().object(cx), strings::from_str(cx, symbol)?);
    let found = if vm().feature >= 25 {
        let find = method!(
            cx,
            "java/lang/ClassLoader",
            "findNative",
            "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J"
        )?;
        let name = strings::from_mutf8(cx, method.name())?;
        cx.call(find, args![loader, class.mirror(cx), symbol, name])
    } else {
        let find = method!(cx, "java/lang/ClassLoader", "findNative", "(Ljava/lang/ClassLoader;Ljava/lang/String;)J")?;
        cx.call(find, args![loader, symbol])
    };
    Ok(match found?.long() {
        0 => crate::jvmti::find_symbol(&name).map_or(0, |function| function.as_ptr() as usize),
        function => function as usize,
    })
}

#[cold]
fn find(cx: &mut Cx, method: &'static Method) -> Throws<usize> {
    let short = format!("Java_{}_{}", mangle(method.class().name()), mangle(method.name()));
    let long =
        format!("{short}__{}", mangle(&descriptor::parameters(method.descriptor()).collect::<Vec<_>>().concat()));
    for symbol in [short, long] {
        match find_symbol(cx, method, &symbol)? {
            0 => continue,
            function => return Ok(function),
        }
    }
    Err(throw!(cx, UnsatisfiedLinkError, "'{method}'"))
}

/// The arguments of a call in the System V convention for x86-64.
#[derive(Default)]
struct CallArguments {
    general: [u64; 6],
    general_count: usize,
    vector: [f64; 8],
    vector_count: usize,
    stack: Vec<u64>,
}

/// Returned in `rax` and `xmm0`, and so the result of a function of any type.
#[repr(C)]
struct Results(u64, f64);

/// Passed on the stack, and so the arguments that no register takes.
#[repr(C)]
struct Stacked<const N: usize>([u64; N]);

impl CallArguments {
    #[inline]
    fn push(&mut self, bits: u64, is_floating: bool) {
        if is_floating && self.vector_count < self.vector.len() {
            self.vector[self.vector_count] = f64::from_bits(bits);
            self.vector_count += 1;
        } else if !is_floating && self.general_count < self.general.len() {
            self.general[self.general_count] = bits;
            self.general_count += 1;
        } else {
            self.stack.push(bits);
        }
    }

    /// # Safety
    /// `function` takes these arguments, of which at most `N` are on the stack.
    #[inline]
    unsafe fn call<const N: usize>(&self, function: usize) -> Results {
        type Function<const N: usize> = unsafe extern "C" fn(
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
            f64,
            Stacked<N>,
        ) -> Results;
        let stacked = Stacked(std::array::from_fn(|index| self.stack.get(index).copied().unwrap_or(0)));
        let ([g0, g1, g2, g3, g4, g5], [v0, v1, v2, v3, v4, v5, v6, v7]) = (self.general, self.vector);
        // SAFETY: in this convention a function ignores the registers and stack words beyond its own arguments.
        unsafe {
            std::mem::transmute::<usize, Function<N>>(function)(
                g0, g1, g2, g3, g4, g5, v0, v1, v2, v3, v4, v5, v6, v7, stacked,
            )
        }
    }
}

fn call_jni(
    cx: &mut Cx,
    method: &'static Method,
    function: usize,
    signature: &NativeSignature,
    arguments: Arguments,
) -> Throws<u64> {
    let thread = cx.thread();
    let outer_locals = thread.jni_first_local.replace(thread.handles.mark());
    let mut call = CallArguments::default();
    call.push(Env::of(thread).address() as u64, false);
    // Native code may delete its local references, so it gets copies.
    let local = |object: dewar_runtime::Ref| {
        if object.is_null() { 0 } else { std::ptr::from_ref(thread.handles.push(object)) as u64 }
    };
    if method.is_static() {
        call.push(local(cx.raw(method.class().mirror(cx))), false);
    }
    for &(kind, slot) in &signature.arguments {
        let bits = arguments.bits(slot);
        let bits = if kind == BasicType::Reference { local(dewar_runtime::Ref(bits as u32)) } else { bits };
        call.push(bits, matches!(kind, BasicType::Float | BasicType::Double));
    }
    // SAFETY: the library that supplied the function promises that it takes the method's arguments.
    let Results(general, vector) = cx.blocked(|| unsafe {
        if call.stack.len() <= 4 { call.call::<4>(function) } else { call.call::<256>(function) }
    });
    thread.jni_first_local.set(outer_locals);
    cx.check()?;
    Ok(match signature.result {
        BasicType::Float | BasicType::Double => vector.to_bits(),
        // SAFETY: the same promise: the result is null or a JNI reference.
        BasicType::Reference => unsafe { (general as Object).as_ref() }.map_or(0, |slot| slot.get().0.into()),
        kind => Value::primitive(kind, general).bits(cx),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_mangled_as_jni_specifies() {
        assert_eq!(super::mangle("p/A_b$é[Lq;".as_bytes()), "p_A_1b_00024_000e9_3Lq_2");
    }
}
