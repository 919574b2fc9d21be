//! The diagnostic commands about objects and classes.

use std::fmt::Write;

use dewar_classfile::mutf8;
use dewar_counters::printable;
use dewar_heap::{Kind, SpaceUsage};
use dewar_runtime::classes::loader::LoaderKind;
use dewar_runtime::memory::arena;
use dewar_runtime::{Class, Cx, Loader, Module, Ref, Throws, collect, field, heap_dump, method, strings, throw, vm};

/// As in `java.base@25`.
pub fn module_name(module: &Module) -> Option<String> {
    let version = module.version().map(|version| format!("@{}", mutf8::to_str(version))).unwrap_or_default();
    module.name().map(|name| format!("{}{version}", mutf8::to_str(name)))
}

fn class_name(class: &'static Class) -> String {
    printable(&mutf8::to_str(&class.java_name())).to_string()
}

pub fn histogram(cx: &mut Cx, only_live: bool) -> String {
    if only_live {
        collect::collect(cx, Kind::Full, "Heap Inspection Initiated GC");
    }
    let mut rows = heap_dump::census(cx);
    rows.sort_by_key(|row| (std::cmp::Reverse(row.bytes), row.class.name()));
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{:-<55}\n", "");
    for (number, row) in (1..).zip(&rows) {
        let module = module_name(row.class.module()).map(|name| format!(" ({})", printable(&name))).unwrap_or_default();
        let _ = writeln!(text, "{number:4}: {:13} {:14}  {}{module}", row.count, row.bytes, class_name(row.class));
    }
    let (count, bytes) = rows.iter().fold((0, 0), |(count, bytes), row| (count + row.count, bytes + row.bytes));
    text + &format!("Total {count:13} {bytes:14}\n")
}

pub fn dump(cx: &mut Cx, path: &str, only_live: bool, compressed: bool) -> Throws<String> {
    if compressed {
        return Err(throw!(cx, IllegalArgumentException, "Dewar does not compress heap dumps; leave out gz"));
    }
    if only_live {
        collect::collect(cx, Kind::Full, "Heap Dump Initiated GC");
    }
    Ok(heap_dump::write_and_report(cx, path.as_ref()) + "\n")
}

pub fn heap_info() -> String {
    let (usage, mut text) = (vm().heap.usage(), String::new());
    let _ = writeln!(
        text,
        " heap            total {}K, used {}K, max {}K",
        usage.committed >> 10,
        usage.used >> 10,
        usage.max >> 10
    );
    let spaces = [("eden", usage.spaces.eden), ("survivor", usage.spaces.survivor), ("tenured", usage.spaces.old)];
    for (name, SpaceUsage { used, committed, .. }) in spaces {
        let _ = writeln!(text, "  {name} space {}K, {}% used", committed >> 10, 100 * used / committed.max(1));
    }
    text + &format!(" Metaspace       used {}K\n", arena::metadata_used() >> 10)
}

pub fn finalizer_queue(cx: &mut Cx) -> Throws<String> {
    const ENTRY: &str = "java/lang/ref/FinalizerHistogram$Entry";
    let descriptor = "()[Ljava/lang/ref/FinalizerHistogram$Entry;";
    let histogram = dewar_runtime::class!(cx, "java/lang/ref/FinalizerHistogram")?;
    let entries = cx.call_named(histogram, "getFinalizerHistogram", descriptor, &[])?.object();
    let entries = cx.non_null(entries)?;
    if entries.length(cx) == 0 {
        return Ok("No instances waiting for finalization found\n".into());
    }
    let mut text = format!("Unreachable instances waiting for finalization\n#instances  class name\n{:-<23}\n", "");
    for entry in (0..entries.length(cx)).filter_map(|index| entries.element(cx, index)) {
        let name = entry.get_ref(cx, field!(ENTRY, "className": Ref)).map(|name| strings::to_string(cx, name));
        let count = entry.get(cx, field!(ENTRY, "instanceCount": i32));
        let _ = writeln!(text, "{count:10}  {}", printable(&name.unwrap_or_default()));
    }
    Ok(text)
}

pub fn run_finalizers(cx: &mut Cx) -> Throws<()> {
    let run = method!(cx, "java/lang/System", "runFinalization", "()V")?;
    cx.call(run, &[]).map(drop)
}

/// HotSpot's two sizes, of chunks and of the blocks in them, are here one and the same.
pub fn loader_statistics(cx: &mut Cx) -> String {
    let mut text =
        "ClassLoader         Parent              CLD*               Classes   ChunkSz   BlockSz  Type\n".to_owned();
    let (mut loaders, mut all_classes, mut all_bytes) = (0, 0, 0);
    for loader in Loader::all() {
        let cx = &cx.scope();
        let (object, classes, bytes) = (loader.object(cx), loader.classes().count(), loader.arena.size());
        let parent = object
            .filter(|_| loader.kind != LoaderKind::Annex)
            .and_then(|it| it.get_ref(cx, field!("java/lang/ClassLoader", "parent": Ref)));
        let [own, parent] = [object, parent].map(|it| it.map_or(0, |it| it.address(cx)));
        let kind = match loader.kind {
            LoaderKind::Annex => "<hidden class>".into(),
            _ => object.map_or("<boot class loader>".into(), |it| class_name(it.class(cx))),
        };
        let record = std::ptr::from_ref(loader) as usize;
        let _ =
            writeln!(text, "{own:#018x}  {parent:#018x}  {record:#018x}  {classes:6}  {bytes:8}  {bytes:8}  {kind}");
        (loaders, all_classes, all_bytes) = (loaders + 1, all_classes + classes, all_bytes + bytes);
    }
    text + &format!("Total = {loaders:<52}{all_classes:6}  {all_bytes:8}  {all_bytes:8}\n")
}
