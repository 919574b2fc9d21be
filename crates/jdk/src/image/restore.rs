//! Making a mapped image this process's own.

use dewar_layout::MetaOffset;
use dewar_runtime::{
    BasicType, Cx, Handle, Meta, Method, Ref, Throws, Value, args, class, collect, field, globals, log, method,
    strings, vm,
};

use super::PER_RUN;
use super::choose::Saved;
use crate::lang;

pub(super) struct Property<'s> {
    pub name: Vec<u8>,
    key: Handle<'s>,
    pub value: Option<Handle<'s>>,
}

/// The content of a `HashMap` of strings.
fn entries<'s>(cx: &Cx<'s>, map: Handle) -> Vec<Property<'s>> {
    const NODE: &str = "java/util/HashMap$Node";
    let table = map.get_ref(cx, field!("java/util/HashMap", "table": Ref));
    let buckets = table.into_iter().flat_map(|table| (0..table.length(cx)).map(move |index| table.element(cx, index)));
    let nodes =
        buckets.flat_map(|first| std::iter::successors(first, |node| node.get_ref(cx, field!(NODE, "next": Ref))));
    let property = |node: Handle| {
        let key = node.get_ref(cx, field!(NODE, "key": Ref))?;
        Some(Property { name: strings::to_mutf8(cx, key), key, value: node.get_ref(cx, field!(NODE, "value": Ref)) })
    };
    nodes.filter_map(property).collect()
}

fn saved_map<'s>(cx: &Cx<'s>) -> Handle<'s> {
    let statics = class!("jdk/internal/misc/VM").mirror(cx);
    statics.get_ref(cx, field!("jdk/internal/misc/VM", "savedProps": Ref)).expect("the JDK has booted")
}

/// The properties that the boot saw.
pub(super) fn saved_properties<'s>(cx: &Cx<'s>) -> Vec<Property<'s>> {
    entries(cx, saved_map(cx))
}

pub(super) fn application_loader<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
    let statics = class!("jdk/internal/loader/ClassLoaders").mirror(cx);
    let loader = statics.get_ref(cx, field!("jdk/internal/loader/ClassLoaders", "APP_LOADER": Ref));
    cx.non_null(loader)
}

fn object<'s>(cx: &Cx<'s>, reference: u32) -> Handle<'s> {
    // SAFETY: the notes name objects of the image, which never move.
    unsafe { cx.handle(Ref(reference)) }.expect("an object")
}

/// Sets a property, or removes it, for the JDK and for programs.
fn set_property(cx: &mut Cx, key: Handle, value: Option<Handle>) -> Throws<()> {
    let put = method!(cx, "java/util/Map", "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;")?;
    let remove = method!(cx, "java/util/Map", "remove", "(Ljava/lang/Object;)Ljava/lang/Object;")?;
    let public = class!("java/lang/System").mirror(cx).get_ref(cx, field!("java/lang/System", "props": Ref));
    for map in [Some(saved_map(cx)), public] {
        match value {
            Some(value) => cx.call_virtual(put, args![map, key, value]),
            None => cx.call_virtual(remove, args![map, key]),
        }?;
    }
    Ok(())
}

/// Has the JDK gather this run's properties as it does when it boots, which also sets up libjava's encoding.
fn restore_properties<'s>(cx: &mut Cx<'s>, saved: &Saved) -> Throws<Vec<Property<'s>>> {
    let gather = method!(cx, "jdk/internal/util/SystemProps", "initProperties", "()Ljava/util/Map;")?;
    let add_version = method!(cx, "java/lang/VersionProps", "init", "(Ljava/util/Map;)V")?;
    let map = cx.call(gather, &[])?.object();
    let map = cx.non_null(map)?;
    cx.call(add_version, args![map])?;
    let fresh = entries(cx, map);
    let find =
        |all: &[Property<'s>], name: &[u8]| all.iter().find(|property| property.name == name).and_then(|p| p.value);

    let absent = strings::from_str(cx, "")?;
    for &[number, holder, offset] in &saved.notes.holes {
        let value = find(&fresh, PER_RUN[number as usize].as_bytes()).unwrap_or(absent);
        object(cx, holder).set_value(cx, offset, BasicType::Reference, value.into());
    }
    let old = saved_properties(cx);
    for property in &fresh {
        let texts = find(&old, &property.name).zip(property.value);
        if texts.is_none_or(|(old, new)| strings::chars(cx, old) != strings::chars(cx, new)) {
            set_property(cx, property.key, property.value)?;
        }
    }
    for property in old.iter().filter(|property| find(&fresh, &property.name).is_none()) {
        set_property(cx, property.key, None)?;
    }
    Ok(fresh)
}

fn restore_class_path(cx: &mut Cx, properties: &[Property]) -> Throws<()> {
    let value =
        |name: &[u8]| properties.iter().find(|property| property.name == name).and_then(|property| property.value);
    // An empty path means the working directory, unless the program is a module.
    let is_unspecified =
        |path: &Handle| strings::chars(cx, *path).bytes().is_empty() && value(b"jdk.module.main").is_some();
    let path = value(b"java.class.path").filter(|path| !is_unspecified(path));
    let search =
        cx.construct(class!("jdk/internal/loader/URLClassPath"), "(Ljava/lang/String;Z)V", args![path, false])?;
    application_loader(cx)?.set_ref(cx, field!("jdk/internal/loader/BuiltinClassLoader", "ucp": Ref), search);
    Ok(())
}

/// What the boot measured of the process and the machine.
fn restore_measures(cx: &mut Cx) -> Throws<()> {
    const MAP: &str = "java/util/concurrent/ConcurrentHashMap";
    class!(MAP).mirror(cx).set(cx, field!(MAP, "NCPU": i32), lang::system::JVM_ActiveProcessorCount());
    if !vm().options.flags.is_given("MaxDirectMemorySize") {
        let statics = class!("jdk/internal/misc/VM").mirror(cx);
        statics.set(cx, field!("jdk/internal/misc/VM", "directMemory": i64), vm().heap.usage().max as i64);
    }
    let descriptors = class!("java/io/FileDescriptor");

    for (number, name) in (0..).zip(["in", "out", "err"]) {
        let appends = cx.call_named(descriptors, "getAppend", "(I)Z", args![number])?.int();
        let descriptor =
            descriptors.field_named(name.as_bytes()).and_then(|field| field.get(cx, descriptors.mirror(cx)).object());
        cx.non_null(descriptor)?.set(cx, field!("java/io/FileDescriptor", "append": u8), appends as u8);
    }
    Ok(())
}

pub fn restore(cx: &mut Cx, saved: &Saved) -> Throws<()> {
    let notes = &saved.notes;
    collect::load_reference_classes(cx)?;
    lang::thread::adopt_main(cx, object(cx, notes.threads[0]));
    if vm().options.verbose_class {
        let classes: Vec<_> = globals().boot_loader().classes().collect();
        classes.iter().rev().for_each(|class| log::CLASS_LOAD.write(format_args!("{class} source: JDK image")));
    }
    let properties = restore_properties(cx, saved)?;
    for &[method, first, last] in &notes.calls {
        // SAFETY: the notes name methods of the image.
        let method = unsafe { Meta::<Method>::from_offset(MetaOffset(method as i32)) }.expect("a method").get();
        let arguments = [Value::Int(first as i32), Value::Long(last.into())];
        cx.call(method, if method.header.argument_slots == 0 { &[] } else { &arguments })?;
    }
    restore_class_path(cx, &properties)?;
    restore_measures(cx)?;
    notes.threads[1..].iter().try_for_each(|&thread| lang::thread::start(cx, object(cx, thread)))
}
