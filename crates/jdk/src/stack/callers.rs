//! Who is calling: for caller-sensitive methods, deserialisation and the security manager.

use dewar_runtime::classes::method::hint;
use dewar_runtime::frames::{self, InterpreterFrame};
use dewar_runtime::{Class, Cx, Handle, Method, Ref, Throws, class, field, throw};

use crate::classes::{mirrors, protection_domain};
use crate::declare::Static;

const CONTEXT: &str = "java/security/AccessControlContext";

/// Whether a class is the boot class with this name, or extends it.
fn extends(class: &'static Class, name: &[u8]) -> bool {
    class.chain().any(|class| class.name() == name && class.loader().is_boot())
}

/// Whether a method only passes on a call that came by reflection or through a method handle.
fn is_intermediary(method: &Method) -> bool {
    let class = method.class();
    let is_invoke = class.name() == b"java/lang/reflect/Method" && method.name() == b"invoke";
    is_invoke || method.has(hint::LAMBDA_FORM) || extends(class, b"jdk/internal/reflect/MethodAccessorImpl")
}

fn methods(cx: &Cx) -> impl Iterator<Item = &'static Method> + use<> {
    frames::activations(cx.thread()).map(|frame| frame.method)
}

/// The class of the newest frame, intermediaries aside.
pub fn caller_class(cx: &Cx) -> Option<&'static Class> {
    methods(cx).find(|method| !is_intermediary(method)).map(Method::class)
}

/// The class that has called a method of `java.lang.Class`.
pub fn caller_of_class(cx: &Cx) -> Option<&'static Class> {
    let callers = methods(cx).filter(|method| !is_intermediary(method));
    callers.map(Method::class).find(|&class| class != class!("java/lang/Class"))
}

/// The context and the caller that a frame of `AccessController.executePrivileged` was given.
fn privilege<'s>(cx: &Cx<'s>, frame: InterpreterFrame) -> Option<(Option<Handle<'s>>, &'static Class)> {
    let method = frame.method();
    if method.name() != b"executePrivileged" || !extends(method.class(), b"java/security/AccessController") {
        return None;
    }
    let caller = frame.reference_local(cx, 2).map_or(method.class(), |caller| Class::of_mirror(cx, caller));
    Some((frame.reference_local(cx, 1), caller))
}

natives!(
    #[native("jdk/internal/reflect/Reflection", "getCallerClass")]
    #[export(JVM_GetCallerClass)]
    fn sensitive_caller(cx: &mut Cx) -> Throws<Option<&'static Class>> {
        let mut methods = methods(cx).skip(1);
        if methods.next().is_some_and(|asking| !asking.has(hint::CALLER_SENSITIVE)) {
            return Err(throw!(cx, InternalError, "CallerSensitive annotation expected at frame 1"));
        }
        Ok(methods.find(|method| !is_intermediary(method)).map(Method::class))
    }

    #[export(JVM_GetClassContext)]
    fn class_context<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        let callers = methods(cx).filter(|method| !method.runs_natively() && !is_intermediary(method));
        mirrors(cx, Vec::from_iter(callers.map(Method::class)))
    }

    /// The newest loader on the stack other than the boot and platform loaders and those of reflection's accessors.
    #[export(JVM_LatestUserDefinedLoader)]
    fn latest_user_loader<'s>(cx: &mut Cx<'s>) -> Throws<Option<Handle<'s>>> {
        let is_accessor = |class| extends(class, b"jdk/internal/reflect/MagicAccessorImpl");
        let class =
            methods(cx).map(Method::class).find(|&class| !class.loader().is_privileged() && !is_accessor(class));
        Ok(class.and_then(|class| class.loader().object(cx)))
    }

    /// The protection domains on the stack, down to the newest `doPrivileged`.
    #[export(JVM_GetStackAccessControlContext)]
    fn stack_context<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        let (mut classes, mut privileged) = (Vec::new(), None);
        for frame in frames::physical(cx.thread()) {
            if let Some((context, caller)) = frame.interpreted().and_then(|frame| privilege(cx, frame)) {
                classes.push(caller);
                privileged = Some(context);
                break;
            }
            classes.extend(frame.activations().map(|frame| frame.method.class()));
        }
        classes.dedup();
        let mut domains: Vec<Handle> = Vec::new();
        for class in classes {
            let domain = protection_domain(cx, class)?;
            let is_new = |&domain: &Handle| domains.iter().all(|known| !known.is(cx, domain));
            domains.extend(domain.filter(is_new));
        }
        if domains.is_empty() && matches!(privileged, Some(None)) {
            return Ok(None);
        }
        let class = class!(cx, CONTEXT)?;
        let context = cx.new_object(class)?;
        if !domains.is_empty() {
            let element = class!(cx, "java/security/ProtectionDomain")?;
            let array = cx.new_array_from(element, domains, |cx, domain| Ok(Some(cx.keep(domain))))?;
            context.set_ref(cx, field!(CONTEXT, "context": Ref), array);
        }
        context.set_ref(cx, field!(CONTEXT, "privilegedContext": Ref), privileged.flatten());
        context.set(cx, field!(CONTEXT, "isPrivileged": u8), privileged.is_some().into());
        context.set(cx, field!(CONTEXT, "isAuthorized": u8), 1);
        Ok(Some(context))
    }

    #[export(JVM_GetInheritedAccessControlContext)]
    fn inherited_context<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        let thread = cx.load(&cx.thread().object);
        Ok(thread.and_then(|it| it.get_ref(cx, field!("java/lang/Thread", "inheritedAccessControlContext": Ref))))
    }
);
