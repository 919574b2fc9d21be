//! `Method.invoke` and `Constructor.newInstance`, for when the JDK does not generate code or method handles for them.

use dewar_runtime::classes::init;
use dewar_runtime::linking::select;
use dewar_runtime::{Class, Cx, Handle, Thrown, Throws, Value, args, boxes, class, throw, vm};

use super::members::parameter_types;
use super::{method_of, mismatch, unbox_as};

/// The receiver, then the arguments, checked against the parameters of `executable` and unboxed.
fn convert<'s>(
    cx: &mut Cx<'s>,
    executable: Handle,
    receiver: Option<Handle<'s>>,
    arguments: Option<Handle>,
) -> Throws<Vec<Value<'s>>> {
    let types = parameter_types(cx, executable);
    let (given, expected) = (arguments.map_or(0, |array| array.length(cx)), types.length(cx));
    if given != expected {
        let counts = if vm().feature >= 21 { format!(": {given} expected: {expected}") } else { String::new() };
        return Err(throw!(cx, IllegalArgumentException, "wrong number of arguments{counts}"));
    }
    let mut values = Vec::from_iter(receiver.map(Value::from));
    for index in 0..expected {
        let wanted = Class::of_mirror(cx, types.element(cx, index).expect("a parameter has a type"));
        values.push(match arguments.and_then(|array| array.element(cx, index)) {
            argument if wanted.is_primitive() => unbox_as(cx, argument, wanted.kind())?,
            Some(argument) if !argument.is_instance(cx, wanted) => return Err(mismatch(cx)),
            argument => argument.into(),
        });
    }
    Ok(values)
}

/// Wraps the pending exception in an `InvocationTargetException`.
fn from_target(cx: &mut Cx) -> Thrown {
    let cause = cx.take_exception();
    let class = class!(cx, "java/lang/reflect/InvocationTargetException");
    let wrapper = class.and_then(|class| cx.construct(class, "(Ljava/lang/Throwable;)V", args![cause]));
    wrapper.map_or(Thrown, |wrapper| cx.throw(wrapper))
}

natives!(
    #[native("jdk/internal/reflect/NativeMethodAccessorImpl", "invoke0")]
    #[native("jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor", "invoke0")]
    #[export(JVM_InvokeMethod)]
    fn invoke<'s>(
        cx: &mut Cx<'s>,
        executable: Handle,
        receiver: Option<Handle<'s>>,
        arguments: Option<Handle>,
    ) -> Throws<Option<Handle<'s>>> {
        let mut method = method_of(cx, executable);
        init::initialise(cx, method.class())?;
        let receiver = (!method.is_static()).then(|| cx.non_null(receiver)).transpose()?;
        if let Some(class) = receiver.map(|receiver| receiver.class(cx)) {
            if !class.is_subtype_of(method.class()) {
                return Err(throw!(cx, IllegalArgumentException, "object is not an instance of declaring class"));
            }
            method = select::select(cx, class, method).map_err(|_| from_target(cx))?;
        }
        let values = convert(cx, executable, receiver, arguments)?;
        let result = cx.call(method, &values).map_err(|_| from_target(cx))?;
        boxes::boxed(cx, method.return_type(), result)
    }

    #[native("jdk/internal/reflect/NativeConstructorAccessorImpl", "newInstance0")]
    #[native("jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor", "newInstance0")]
    #[export(JVM_NewInstanceFromConstructor)]
    fn construct<'s>(cx: &mut Cx<'s>, executable: Handle, arguments: Option<Handle>) -> Throws<Handle<'s>> {
        let constructor = method_of(cx, executable);
        let object = cx.new_object(constructor.class())?;
        let values = convert(cx, executable, Some(object), arguments)?;
        cx.call(constructor, &values).map(|_| object).map_err(|_| from_target(cx))
    }
);
