//! `Call*Method` and `NewObject`, each in three forms: variadic, with a `va_list`, and with an array of `jvalue`.

use dewar_classfile::BasicType;
use dewar_runtime::classes::method_state::NativeSignature;
use dewar_runtime::{Class, Cx, Handle, Method, Throws, Value};
use smallvec::SmallVec;

use super::x64::{VaList, variadic};
use crate::declare::{Argument, Object};

/// The arguments that native code gives, but for the receiver.
enum Given {
    List(VaList),
    Array(*const u64),
}

impl Given {
    fn list(list: *const VaList) -> Self {
        // SAFETY: JNI's callers pass a `va_list`. It is copied, so that they can use it again.
        Self::List(unsafe { *list })
    }

    fn next<'s>(&mut self, cx: &mut Cx<'s>, kind: BasicType) -> Throws<Value<'s>> {
        // SAFETY: JNI's callers pass the arguments that the method declares.
        unsafe {
            let bits = match self {
                Self::List(list) if kind == BasicType::Float => {
                    (f64::from_bits(list.next(true)) as f32).to_bits().into()
                }
                Self::List(list) => list.next(kind == BasicType::Double),
                Self::Array(next) => std::mem::replace(next, next.add(1)).read(),
            };
            match kind {
                BasicType::Reference => Argument::import(cx, bits as Object).map(Value::Ref),
                primitive => Ok(Value::primitive(primitive, bits)),
            }
        }
    }
}

/// The receiver of a static method is its class, and is left out.
fn invoke<'s>(
    cx: &mut Cx<'s>,
    receiver: Option<Handle<'s>>,
    method: &'static Method,
    mut given: Given,
    dispatch: bool,
) -> Throws<Value<'s>> {
    let mut arguments = SmallVec::<[Value; 8]>::new();
    if !method.is_static() {
        arguments.push(cx.non_null(receiver)?.into());
    }
    for &(kind, _) in &NativeSignature::of(method).arguments[arguments.len()..] {
        arguments.push(given.next(cx, kind)?);
    }
    if dispatch && !method.is_static() { cx.call_virtual(method, &arguments) } else { cx.call(method, &arguments) }
}

fn construct<'s>(cx: &mut Cx<'s>, class: &'static Class, method: &'static Method, given: Given) -> Throws<Handle<'s>> {
    let object = cx.new_object(class)?;
    invoke(cx, Some(object), method, given, false).map(|_| object)
}

variadic!(Call => CallV, 3, "rcx");
variadic!(CallNonvirtual => CallNonvirtualV, 4, "r8");
variadic!(NewObject => NewObjectV, 3, "rcx");

natives!(
    #[extern_c(CallV)]
    fn call_list<'s>(
        cx: &mut Cx<'s>,
        receiver: Option<Handle<'s>>,
        method: &'static Method,
        list: *const VaList,
    ) -> Throws<Value<'s>> {
        invoke(cx, receiver, method, Given::list(list), true)
    }

    #[extern_c(CallA)]
    fn call_array<'s>(
        cx: &mut Cx<'s>,
        receiver: Option<Handle<'s>>,
        method: &'static Method,
        values: *const u64,
    ) -> Throws<Value<'s>> {
        invoke(cx, receiver, method, Given::Array(values), true)
    }

    #[extern_c(CallNonvirtualV)]
    fn call_exactly_list<'s>(
        cx: &mut Cx<'s>,
        receiver: Option<Handle<'s>>,
        _: Object,
        method: &'static Method,
        list: *const VaList,
    ) -> Throws<Value<'s>> {
        invoke(cx, receiver, method, Given::list(list), false)
    }

    #[extern_c(CallNonvirtualA)]
    fn call_exactly_array<'s>(
        cx: &mut Cx<'s>,
        receiver: Option<Handle<'s>>,
        _: Object,
        method: &'static Method,
        values: *const u64,
    ) -> Throws<Value<'s>> {
        invoke(cx, receiver, method, Given::Array(values), false)
    }

    #[extern_c(NewObjectV)]
    fn construct_list<'s>(
        cx: &mut Cx<'s>,
        class: &'static Class,
        method: &'static Method,
        list: *const VaList,
    ) -> Throws<Handle<'s>> {
        construct(cx, class, method, Given::list(list))
    }

    #[extern_c(NewObjectA)]
    fn construct_array<'s>(
        cx: &mut Cx<'s>,
        class: &'static Class,
        method: &'static Method,
        values: *const u64,
    ) -> Throws<Handle<'s>> {
        construct(cx, class, method, Given::Array(values))
    }
);
