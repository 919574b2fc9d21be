//! Heap dumps in the HPROF format, which VisualVM and Eclipse MAT read. An object's id is its address, and a class's
//! that of its mirror.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::mem::replace;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use dewar_classfile::BasicType;
use dewar_layout::class::ShapeKind;
use dewar_layout::{MetaOffset, Ref};
use rustc_hash::FxHashMap as HashMap;

use crate::classes::unload::classes_and_arrays;
use crate::{Class, Cx, Field, Handle, Loader, Meta, Primitive, Slot, Strength, Thread, backtrace, frames};

mod tag {
    pub const NAME: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const SEGMENT: u8 = 0x1c;
    pub const END: u8 = 0x2c;

    // Within a segment.
    pub const GLOBAL_ROOT: u8 = 0x01;
    pub const FRAME_ROOT: u8 = 0x03;
    pub const CLASS_ROOT: u8 = 0x05;
    pub const THREAD_ROOT: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const OBJECT_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

const ID_SIZE: usize = 8;
/// The serial number of the empty trace, where every object counts as allocated.
const NO_TRACE: u32 = 1;
const SEGMENT_SIZE: usize = 1 << 20;

/// Appends big-endian numbers to a buffer.
macro_rules! put {
    ($buffer:expr $(, $number:expr)*) => {{ $($buffer.extend($number.to_be_bytes());)* }};
}

fn id(object: Ref) -> u64 {
    if object.is_null() { 0 } else { object.address() as u64 }
}

fn class_id(cx: &Cx, class: Option<&Class>) -> u64 {
    id(cx.raw(class.map(|class| class.mirror(cx))))
}

/// The format numbers the primitive types as `newarray` does.
fn type_code(kind: BasicType) -> u8 {
    if kind == BasicType::Reference { 2 } else { kind as u8 }
}

fn size_of_value(kind: BasicType) -> usize {
    kind.primitive_size().map_or(ID_SIZE, |size| size as usize)
}

#[inline]
fn put_value(cx: &Cx, buffer: &mut Vec<u8>, holder: Handle, offset: u32, kind: BasicType) {
    match kind.primitive_size() {
        None => put!(buffer, id(Ref(holder.get(cx, Slot::at(offset))))),
        Some(1) => buffer.push(holder.get(cx, Slot::at(offset))),
        Some(2) => put!(buffer, holder.get::<u16>(cx, Slot::at(offset))),
        Some(4) => put!(buffer, holder.get::<u32>(cx, Slot::at(offset))),
        Some(_) => put!(buffer, holder.get::<u64>(cx, Slot::at(offset))),
    }
}

fn put_elements<T: Primitive, const SIZE: usize>(
    buffer: &mut Vec<u8>,
    elements: &[T],
    bytes: impl Fn(T) -> [u8; SIZE],
) {
    buffer.extend(elements.iter().flat_map(|&element| bytes(element)));
}

fn fields(class: &Class, statics: bool) -> impl Iterator<Item = &'static Field> + Clone + use<> {
    class.fields().iter().filter(move |field| field.is_static() == statics)
}

/// How the instances of a class are written.
struct Plan {
    class: u64,
    size: u32,
    fields: Vec<(u32, BasicType)>,
}

impl Plan {
    fn of(cx: &Cx, class: &'static Class) -> Self {
        let fields: Vec<_> =
            class.chain().flat_map(|it| fields(it, false)).map(|field| (field.offset, field.kind)).collect();
        let size = fields.iter().map(|field| size_of_value(field.1) as u32).sum();
        Self { class: class_id(cx, Some(class)), size, fields }
    }
}

struct Dumper {
    plans: HashMap<MetaOffset, Plan>,
    file: BufWriter<File>,
    /// The content of the segment that is to come.
    segment: Vec<u8>,
    names: HashMap<Cow<'static, [u8]>, u64>,
    /// Each class's serial number, by its id.
    serials: HashMap<u64, u32>,
    frames: u64,
}

impl Dumper {
    fn header(&mut self, tag: u8, length: usize) -> io::Result<()> {
        self.file.write_all(&[&[tag, 0, 0, 0, 0][..], &(length as u32).to_be_bytes()].concat())
    }

    fn record(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        self.header(tag, body.len())?;
        self.file.write_all(body)
    }

    fn flush_segment(&mut self, least: usize) -> io::Result<()> {
        if self.segment.len() >= least {
            self.header(tag::SEGMENT, self.segment.len())?;
            self.file.write_all(&self.segment)?;
            self.segment.clear();
        }
        Ok(())
    }

    fn name(&mut self, text: impl Into<Cow<'static, [u8]>>) -> io::Result<u64> {
        let (text, fresh) = (text.into(), self.names.len() as u64 + 1);
        let name = *self.names.entry(text.clone()).or_insert(fresh);
        if name == fresh {
            self.record(tag::NAME, &[&name.to_be_bytes(), &*text].concat())?;
        }
        Ok(name)
    }

    fn class(&mut self, cx: &mut Cx, class: &'static Class) -> io::Result<()> {
        let (own, serial) = (class_id(cx, Some(class)), self.serials.len() as u32 + 1);
        self.serials.insert(own, serial);
        let mut body = Vec::new();
        put!(body, serial, own, NO_TRACE, self.name(class.name())?);
        self.record(tag::LOAD_CLASS, &body)?;

        let (parent, loader) = (class_id(cx, class.superclass()), id(class.loader().object_slot().get()));
        // The zeroes are the signers, the protection domain, two reserved ids and the number of constants.
        put!(self.segment, tag::CLASS, own, NO_TRACE, parent, loader, 0u128, 0u128, Plan::of(cx, class).size, 0u16);
        for statics in [true, false] {
            // The format has no place for the mirror's own fields, and what they hold would have no path to a root.
            let of_mirror =
                fields(class.mirror(cx).class(cx), false).filter(|it| statics && it.kind == BasicType::Reference);
            let all = fields(class, statics).chain(of_mirror).take(u16::MAX.into());
            put!(self.segment, all.clone().count() as u16);
            for field in all {
                let name = match statics && !field.is_static() {
                    true => self.name([b"<", field.name(), b">"].concat())?,
                    false => self.name(field.name())?,
                };
                put!(self.segment, name, type_code(field.kind));
                if statics {
                    put_value(cx, &mut self.segment, class.mirror(cx), field.offset, field.kind);
                }
            }
        }
        Ok(())
    }

    fn thread(&mut self, cx: &Cx, thread: &Thread, serial: u32) -> io::Result<()> {
        let mut ids = Vec::new();
        for frame in frames::activations(thread).filter(backtrace::is_shown) {
            let (method, class) = (frame.method, frame.method.class());
            let line = if method.runs_natively() { -3 } else { method.line(frame.bci).map_or(-1, i32::from) };
            let source = self.name(class.file().source_file().unwrap_or(b"Unknown Source"))?;
            self.frames += 1;
            let mut body = Vec::new();
            put!(body, self.frames, self.name(method.name())?, self.name(method.descriptor())?, source);
            put!(body, self.serials.get(&class_id(cx, Some(class))).unwrap_or(&0), line);
            self.record(tag::FRAME, &body)?;
            put!(ids, self.frames);
        }
        let mut body = Vec::new();
        put!(body, NO_TRACE + serial, serial, (ids.len() / ID_SIZE) as u32);
        self.record(tag::TRACE, &[body, ids].concat())?;
        put!(self.segment, tag::THREAD_ROOT, id(thread.object.get()), serial, NO_TRACE + serial);
        // Which frame holds a reference is not recorded.
        thread.visit_roots(&mut |root| {
            if !root.get().is_null() {
                put!(self.segment, tag::FRAME_ROOT, id(root.get()), serial, -1i32);
            }
        });
        Ok(())
    }

    fn object(&mut self, cx: &mut Cx, object: Handle) -> io::Result<()> {
        let (own, class) = (id(cx.raw(object)), object.class(cx));
        if let Some(element) = class.element() {
            return self.array(cx, object, element.kind());
        }
        if class.header.shape.kind == ShapeKind::Mirror && self.serials.contains_key(&own) {
            return Ok(());
        }
        let plan = self.plans.entry(Meta::of(class).offset()).or_insert_with(|| Plan::of(cx, class));
        put!(self.segment, tag::INSTANCE, own, NO_TRACE, plan.class, plan.size);
        plan.fields.iter().for_each(|&(offset, kind)| put_value(cx, &mut self.segment, object, offset, kind));
        self.flush_segment(SEGMENT_SIZE)
    }

    /// An array that is too long for a segment, whose length has 32 bits, is cut short.
    fn array(&mut self, cx: &mut Cx, array: Handle, kind: BasicType) -> io::Result<()> {
        let (class, size) = (array.class(cx), size_of_value(kind));
        let length = array.length(cx).min((u32::MAX as usize - 2 * SEGMENT_SIZE) / size);
        let tag = if kind == BasicType::Reference { tag::OBJECT_ARRAY } else { tag::PRIMITIVE_ARRAY };
        put!(self.segment, tag, id(cx.raw(array)), NO_TRACE, length as u32);
        match kind {
            BasicType::Reference => put!(self.segment, class_id(cx, Some(class))),
            _ => put!(self.segment, type_code(kind)),
        }
        // A large array ends its segment, and is written piece by piece.
        let is_large = length * size > SEGMENT_SIZE;
        if is_large {
            self.header(tag::SEGMENT, self.segment.len() + length * size)?;
        }
        let shape = &class.header.shape;
        for piece in (0..length).step_by(SEGMENT_SIZE).map(|start| start..length.min(start + SEGMENT_SIZE)) {
            match kind.primitive_size() {
                Some(1) => self.segment.extend_from_slice(&array.elements::<u8>(cx)[piece]),
                Some(2) => put_elements(&mut self.segment, &array.elements(cx)[piece], u16::to_be_bytes),
                Some(4) => put_elements(&mut self.segment, &array.elements(cx)[piece], u32::to_be_bytes),
                Some(_) => put_elements(&mut self.segment, &array.elements(cx)[piece], u64::to_be_bytes),
                None => {
                    let offsets = piece.map(|index| shape.size + (index << shape.element_shift) as u32);
                    offsets.for_each(|offset| put_value(cx, &mut self.segment, array, offset, kind));
                }
            }
            if is_large {
                self.file.write_all(&self.segment)?;
                self.segment.clear();
            }
        }
        self.flush_segment(SEGMENT_SIZE)
    }

    fn everything(&mut self, cx: &mut Cx, threads: &[&'static Thread]) -> io::Result<()> {
        let mut start = b"JAVA PROFILE 1.0.2\0".to_vec();
        put!(start, ID_SIZE as u32, crate::time::since_epoch().as_millis() as u64);
        self.file.write_all(&start)?;
        self.record(tag::TRACE, &[NO_TRACE, 0, 0].map(u32::to_be_bytes).concat())?;
        for class in Loader::all().flat_map(classes_and_arrays).filter(|class| !class.is_primitive()) {
            self.class(cx, class)?;
        }
        for (thread, serial) in threads.iter().filter(|thread| !thread.object.get().is_null()).zip(1..) {
            self.thread(cx, thread, serial)?;
        }
        for root in Strength::Strong.cells() {
            match id(root.get()) {
                0 => {}
                class if self.serials.contains_key(&class) => put!(self.segment, tag::CLASS_ROOT, class),
                object => put!(self.segment, tag::GLOBAL_ROOT, object, std::ptr::from_ref(root) as u64),
            }
        }
        self.flush_segment(1)?;
        let mut outcome = Ok(());
        // SAFETY: the world is stopped.
        unsafe {
            cx.for_each_object(|cx, object| {
                outcome = replace(&mut outcome, Ok(())).and_then(|()| self.object(cx, object))
            })
        };
        outcome?;
        self.flush_segment(1)?;
        self.record(tag::END, &[])?;
        self.file.flush()
    }
}

/// A file that must not exist yet, and that only this user can read.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Writes every object, dead ones included, to a new and private file.
pub fn write(cx: &mut Cx, path: &Path) -> io::Result<()> {
    let (file, plans) = (BufWriter::new(create_private(path)?), HashMap::default());
    let mut dumper =
        Dumper { file, plans, segment: Vec::new(), names: HashMap::default(), serials: HashMap::default(), frames: 0 };
    cx.stop_the_world(|cx, threads| dumper.everything(cx, threads))
}

/// Gives the two lines in which HotSpot says how it went.
pub fn write_and_report(cx: &mut Cx, path: &Path) -> String {
    let start = Instant::now();
    let outcome = match write(cx, path).and_then(|()| path.metadata()) {
        Ok(file) => {
            format!("Heap dump file created [{} bytes in {:.3} secs]", file.len(), start.elapsed().as_secs_f64())
        }
        Err(error) => format!("Unable to create {}: {error}", path.display()),
    };
    format!("Dumping heap to {} ...\n{outcome}", path.display())
}

/// The objects of one class.
pub struct Instances {
    pub class: &'static Class,
    pub count: u64,
    pub bytes: u64,
}

/// Counts every object, dead ones included. The classes last until the next safepoint.
pub fn census(cx: &mut Cx) -> Vec<Instances> {
    let mut all = HashMap::default();
    let count = |cx: &mut Cx, object: Handle| {
        let class = object.class(cx);
        let row = all.entry(Meta::of(class).offset()).or_insert(Instances { class, count: 0, bytes: 0 });
        (row.count, row.bytes) = (row.count + 1, row.bytes + object.size(cx) as u64);
    };
    // SAFETY: the world is stopped.
    cx.stop_the_world(|cx, _| unsafe { cx.for_each_object(count) });
    all.into_values().collect()
}
