//! Finding and changing modules. The JDK does the changing.

use dewar_runtime::{Class, Cx, Handle, Loader, Meta, Module, Throws, Value, args, class, strings};

use super::call::{Given, Out, Text, in_vm};
use super::environment::Agent;
use super::errors::*;
use crate::declare::Object;

fn module<'s>(cx: &Cx<'s>, given: Given) -> Outcome<Handle<'s>> {
    require(!given.is_null(), NULL_POINTER)?;
    given.instance(cx, "java/lang/Module", INVALID_MODULE)
}

/// Calls a method of `jdk.internal.module.Modules`, whose first parameter is a module and whose others are `more`.
fn upcall(cx: &mut Cx, name: &str, more: &str, arguments: &[Value]) -> Throws<()> {
    let modules = class!(cx, "jdk/internal/module/Modules")?;
    cx.call_named(modules, name, &format!("(Ljava/lang/Module;{more})V"), arguments).map(drop)
}

/// Lets a module in which a class has been transformed read the unnamed modules, where agents keep their classes.
pub fn open_to_agents(cx: &mut Cx, module: &Module) {
    if let Some(object) = module.object(cx).filter(|_| module.is_named())
        && !module.is_transformed.swap(true, std::sync::atomic::Ordering::Relaxed)
        && upcall(cx, "transformedByAgent", "", args![object]).is_err()
    {
        cx.clear_exception();
    }
}

extern "C" fn all(_: Agent, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    in_vm(|call| {
        let of = |loader: &'static Loader| {
            loader.packages().into_iter().map(|it| it.module()).chain([loader.unnamed_module()])
        };
        let mut modules = Vec::from_iter(Loader::all().flat_map(of));
        modules.sort_by_key(|&module| Meta::of(module).offset().0);
        modules.dedup();
        let objects = Vec::from_iter(modules.into_iter().filter_map(|module| module.object(call)));
        out.set_array(count, objects.into_iter().map(|object| call.local(object)))
    })
}

extern "C" fn named(_: Agent, loader: Given, package: Text, out: Out<Object>) -> Outcome {
    in_vm(|call| {
        let module = loader.loader(call)?.find_package(package.get()?).map(|package| package.module());
        let object = module.filter(|module| module.is_named()).and_then(|module| module.object(call));
        out.set(call.local(object))
    })
}

extern "C" fn add_reads(_: Agent, from: Given, to: Given) -> Outcome {
    in_vm(|call| {
        let (from, to) = (module(call, from)?, module(call, to)?);
        Ok(upcall(call, "addReads", "Ljava/lang/Module;", args![from, to])?)
    })
}

extern "C" fn add_package<const OPENS: bool>(_: Agent, from: Given, package: Text, to: Given) -> Outcome {
    in_vm(|call| {
        let (from, to, package) = (module(call, from)?, module(call, to)?, strings::from_mutf8(call, package.get()?)?);
        let name = if OPENS { "addOpens" } else { "addExports" };
        upcall(call, name, "Ljava/lang/String;Ljava/lang/Module;", args![from, package, to])
            .map_err(|_| ILLEGAL_ARGUMENT)
    })
}

fn add_service(name: &str, given: Given, classes: &[Given]) -> Outcome {
    in_vm(|call| {
        let classes = classes.iter().map(|class| class.class(call)).collect::<Outcome<Vec<&Class>>>()?;
        let mirrors = classes.iter().map(|class| class.mirror(call));
        let arguments = Vec::from_iter([module(call, given)?].into_iter().chain(mirrors).map(Value::from));
        Ok(upcall(call, name, &"Ljava/lang/Class;".repeat(classes.len()), &arguments)?)
    })
}

extern "C" fn add_uses(_: Agent, module: Given, service: Given) -> Outcome {
    add_service("addUses", module, &[service])
}

extern "C" fn add_provides(_: Agent, module: Given, service: Given, provider: Given) -> Outcome {
    add_service("addProvides", module, &[service, provider])
}

extern "C" fn is_modifiable(_: Agent, given: Given, out: Out<bool>) -> Outcome {
    in_vm(|call| module(call, given).and_then(|_| out.set(true)))
}

slots!(
    3: all, 40: named, 94: add_reads, 95: add_package::<false>, 96: add_package::<true>, 97: add_uses, 98: add_provides,
    99: is_modifiable,
);
