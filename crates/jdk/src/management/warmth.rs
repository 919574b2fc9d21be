//! The attributes that say how hot the VM is, for dashboards and readiness probes.
//!
//! A VM cannot add a bean to the platform's server, but it makes the beans of its memory managers. So the code cache's
//! manager has a class and an interface that are written here, whose further methods are native.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dewar_classfile::write::{ClassWriter, CodeWriter, Table};
use dewar_classfile::{BasicType, access, op, tag};
use dewar_engine::jit;
use dewar_runtime::classes::define::{Definition, define};
use dewar_runtime::sampling::Place;
use dewar_runtime::{Class, Cx, Handle, Throws, class, throw};

use crate::tools::{explain, profiler};

const INTERFACE: &str = "dewar/CodeCacheMXBean";
const BEAN: &str = "sun/management/CodeCacheManager";
const PARENT: &str = "sun/management/MemoryManagerImpl";

/// That of Java 17.
const VERSION: u16 = 61;

const GETTERS: [(&str, &str); 6] = [
    ("getCacheHits", "()J"),
    ("getCacheMisses", "()J"),
    ("getCompilationsFromCache", "()J"),
    ("getCompilations", "()J"),
    ("getCompileQueueLength", "()J"),
    ("getOptimisedShare", "()D"),
];

/// Sampling goes on for this long after the share was last read.
const WATCH: Duration = Duration::from_secs(120);

fn with_getters(name: &str, flags: u16, interface: &str, getter_flags: u16) -> ClassWriter {
    let mut class = ClassWriter::new(name.as_bytes(), VERSION, flags);
    let interface = class.class(interface.as_bytes());
    class.interfaces.push(&interface.to_be_bytes());
    for (name, descriptor) in GETTERS {
        let getter =
            class.member(access::PUBLIC | getter_flags, name.as_bytes(), descriptor.as_bytes(), &Table::default());
        class.methods.push(&getter);
    }
    class
}

fn class_files() -> [(&'static str, Vec<u8>); 2] {
    const CONSTRUCTOR: (&[u8], &[u8]) = (b"<init>", b"(Ljava/lang/String;)V");
    let flags = access::PUBLIC | access::INTERFACE | access::ABSTRACT;
    let interface = with_getters(INTERFACE, flags, "java/lang/management/MemoryManagerMXBean", access::ABSTRACT);
    let mut bean = with_getters(BEAN, access::FINAL, INTERFACE, access::NATIVE);
    bean.superclass = bean.class(PARENT.as_bytes());
    let (mut code, mut attributes) = (CodeWriter::default(), Table::default());
    [0, 1].into_iter().for_each(|slot| code.load(BasicType::Reference, slot));
    code.op_with(op::INVOKESPECIAL, bean.reference(tag::METHOD, bean.superclass, CONSTRUCTOR.0, CONSTRUCTOR.1));
    code.op(op::RETURN);
    attributes.push(&bean.attribute(b"Code", &code.finish(2, 2)));
    let constructor = bean.member(0, CONSTRUCTOR.0, CONSTRUCTOR.1, &attributes);
    bean.methods.push(&constructor);
    [(INTERFACE, interface.bytes()), (BEAN, bean.bytes())]
}

pub fn bean_class(cx: &mut Cx) -> Throws<&'static Class> {
    static FILES: OnceLock<[(&str, Vec<u8>); 2]> = OnceLock::new();
    // The interface is in no module, since the server may only call methods of exported packages.
    class!(cx, PARENT)?.module().reads_unnamed.store(true, Relaxed);
    let [interface, bean] = FILES.get_or_init(class_files).each_ref().map(|(name, bytes)| Definition {
        name: Some(name.as_bytes()),
        bytes,
        by_vm: true,
        ..Definition::new()
    });
    define(cx, interface)?;
    define(cx, bean)
}

natives!(
    #[native(BEAN, "getCacheHits")]
    fn hits(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(explain::hits_and_misses().0 as i64)
    }

    #[native(BEAN, "getCacheMisses")]
    fn misses(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(explain::hits_and_misses().1 as i64)
    }

    #[native(BEAN, "getCompilationsFromCache")]
    fn installed(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(jit::account::installed() as i64)
    }

    #[native(BEAN, "getCompilations")]
    fn compiled(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(jit::totals().compilations() as i64)
    }

    #[native(BEAN, "getCompileQueueLength")]
    fn waiting(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(jit::queue_length() as i64)
    }

    /// Of the latest samples in Java code; NaN while there are none.
    #[native(BEAN, "getOptimisedShare")]
    fn optimised_share(cx: &mut Cx, _: Handle) -> Throws<f64> {
        profiler::watch_places(WATCH).map_err(|fault| throw!(cx, UnsupportedOperationException, "{fault}"))?;
        let samples = profiler::recent_places();
        let [interpreted, quick, optimised] =
            [Place::Interpreter, Place::Quick, Place::Optimised].map(|place| f64::from(samples[place as usize]));
        Ok(optimised / (interpreted + quick + optimised))
    }
);
