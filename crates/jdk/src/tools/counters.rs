//! The counters that `jps`, `jstat`, VisualVM and `dewarctl top` read, under HotSpot's names where it has any.

use std::ffi::CStr;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use dewar_counters::{Counter, Published, TEMPORARY, Value, units, variability};
use dewar_engine::jit;
use dewar_heap::SpaceUsage;
use dewar_runtime::code::space;
use dewar_runtime::memory::arena;
use dewar_runtime::sampling::PLACES;
use dewar_runtime::threads::java::COUNTS;
use dewar_runtime::{globals, statistics, vm};
use parking_lot::Mutex;

use super::profiler;
use crate::management;
use crate::platform::{perf, properties::VM_NAME};

/// The room for a command line, and for a text that changes.
const LONG_TEXT: usize = 4096;
const SHORT_TEXT: usize = 160;

enum State {
    New,
    Published(Published),
    Ended,
}

static STATE: Mutex<State> = Mutex::new(State::New);

#[derive(Default)]
struct List(Vec<Counter>);

impl List {
    fn add(&mut self, name: impl Into<String>, units: u8, variability: u8, value: Value) {
        self.0.push(Counter { name: name.into(), units, variability, value });
    }

    fn number(&mut self, name: impl Into<String>, units: u8, value: impl TryInto<i64>) {
        self.add(name, units, variability::VARIABLE, Value::Number(value.try_into().unwrap_or(i64::MAX)));
    }

    fn count(&mut self, name: impl Into<String>, value: impl TryInto<i64>) {
        self.number(name, units::EVENTS, value);
    }

    fn bytes(&mut self, name: impl Into<String>, value: impl TryInto<i64>) {
        self.number(name, units::BYTES, value);
    }

    fn time(&mut self, name: impl Into<String>, value: Duration) {
        self.number(name, units::TICKS, value.as_nanos());
    }

    fn constant(&mut self, name: impl Into<String>, text: &str) {
        self.add(name, units::TEXT, variability::CONSTANT, Value::text(text, text.len().min(LONG_TEXT)));
    }

    fn text(&mut self, name: &str, text: &str) {
        self.add(name, units::TEXT, variability::VARIABLE, Value::text(text, SHORT_TEXT));
    }

    fn area(&mut self, prefix: &str, name: &str, usage: SpaceUsage) {
        self.constant(format!("{prefix}.name"), name);
        let sizes =
            [("used", usage.used), ("capacity", usage.committed), ("minCapacity", 0), ("maxCapacity", usage.max)];
        sizes.into_iter().for_each(|(size, value)| self.bytes(format!("{prefix}.{size}"), value));
    }

    fn process(&mut self) {
        let started = management::start_time().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (options, home) = (&vm().options, crate::boot::home());
        self.add("sun.os.hrt.frequency", units::HERTZ, variability::CONSTANT, Value::Number(1_000_000_000));
        self.time("sun.os.hrt.ticks", vm().started.elapsed());
        self.number("sun.rt.createVmBeginTime", units::NONE, started.as_millis());
        self.constant("sun.rt.javaCommand", options.property("sun.java.command").unwrap_or_default());
        self.constant("java.rt.vmArgs", &options.arguments.join(" "));
        self.constant("java.rt.vmFlags", "");
        // The first digit says whether tools may attach.
        self.constant("sun.rt.jvmCapabilities", &format!("{:0<64}", u8::from(!options.flags.disable_attach_mechanism)));
        self.constant("java.property.java.vm.name", VM_NAME);
        self.constant("java.property.java.vm.vendor", "Dewar");
        self.constant("java.property.java.vm.version", &home.full_version);
        self.constant("java.property.java.version", home.full_version.split(['+', '-']).next().unwrap_or_default());
        self.constant("java.property.java.home", &home.path.to_string_lossy());
        self.constant("dewar.version", env!("CARGO_PKG_VERSION"));
        let threads = [("started", &COUNTS.started), ("live", &COUNTS.live), ("livePeak", &COUNTS.peak)];
        threads.into_iter().for_each(|(name, count)| self.count(format!("java.threads.{name}"), count.load(Relaxed)));
        self.count("java.threads.daemon", crate::lang::thread::daemon_count());
    }

    fn memory(&mut self) {
        let (usage, flags, pauses) = (vm().heap.usage(), &vm().options.flags, statistics::PAUSES.lock().clone());
        let dewar_heap::SpacesUsage { eden, survivor, old } = usage.spaces;
        let young = SpaceUsage {
            used: eden.used + survivor.used,
            committed: eden.committed + 2 * survivor.committed,
            max: eden.max + 2 * survivor.max,
        };
        // Unlike the beans, tools count the empty survivor space as part of the heap.
        let old =
            SpaceUsage { committed: old.committed.min(usage.max.saturating_sub(young.committed)).max(old.used), ..old };
        let metadata = arena::metadata_used();
        let limit = Some(flags.max_metaspace_size).filter(|&size| size != 0);
        let max = limit.unwrap_or(dewar_layout::space::METADATA.size);
        let areas = [
            ("generation.0", "new", young),
            ("generation.0.space.0", "eden", eden),
            ("generation.0.space.1", "s0", survivor),
            ("generation.0.space.2", "s1", SpaceUsage { used: 0, ..survivor }),
            ("generation.1", "old", old),
            ("generation.1.space.0", "old", old),
            ("metaspace", "metaspace", SpaceUsage { used: metadata, committed: metadata, max }),
            ("compressedclassspace", "compressed class space", SpaceUsage::default()),
        ];
        areas.into_iter().for_each(|(prefix, name, usage)| self.area(&format!("sun.gc.{prefix}"), name, usage));
        for (number, (name, collections)) in [("Copy", usage.young), ("MSC", usage.full)].into_iter().enumerate() {
            self.constant(format!("sun.gc.collector.{number}.name"), name);
            self.count(format!("sun.gc.collector.{number}.invocations"), collections.count);
            self.time(format!("sun.gc.collector.{number}.time"), collections.time);
        }
        // The heap's figures cannot be had during a collection, so there never is one.
        const NONE: &str = "No GC";
        self.text("sun.gc.cause", NONE);
        self.text("sun.gc.lastCause", if pauses.last_cause.is_empty() { NONE } else { &pauses.last_cause });
        self.number("sun.gc.policy.tenuringThreshold", units::NONE, usage.tenuring_age);
        self.number("sun.gc.policy.maxTenuringThreshold", units::NONE, flags.max_tenuring_threshold);
        self.bytes("sun.gc.policy.desiredSurvivorSize", survivor.committed);
        self.bytes("dewar.gc.maxHeap", usage.max);
        self.bytes("dewar.gc.allocated", usage.allocated);
        self.time("dewar.gc.lastPause", pauses.last);
        self.time("dewar.gc.longestPause", pauses.longest);
    }

    fn classes(&mut self) {
        let freed = statistics::UNLOADED_BYTES.load(Relaxed);
        self.count("java.cls.loadedClasses", globals().class_count());
        self.count("java.cls.unloadedClasses", globals().unloaded_count());
        self.bytes("sun.cls.loadedBytes", arena::metadata_used() as u64 + freed);
        self.bytes("sun.cls.unloadedBytes", freed);
        self.time("sun.cls.time", Duration::from_nanos(statistics::DEFINING_TIME.load(Relaxed)));
        // Tools add these to the others, which count the JDK image's classes too.
        for kind in ["Loaded", "Unloaded"] {
            self.count(format!("java.cls.shared{kind}Classes"), 0);
            self.bytes(format!("sun.cls.shared{kind}Bytes"), 0);
        }
    }

    fn code(&mut self) {
        let totals = jit::totals();
        let setbacks = |kind| totals.setbacks.iter().filter(|it| it.0.starts_with(kind)).map(|it| it.1).sum::<u64>();
        self.count("sun.ci.totalCompiles", totals.compilations());
        self.time("java.ci.totalTime", totals.time());
        self.count("sun.ci.totalBailouts", setbacks("bail-out"));
        self.count("sun.ci.totalInvalidates", setbacks("trap"));
        self.number("sun.ci.lastFailedType", units::NONE, u8::from(!totals.last_failure.is_empty()));
        self.text("sun.ci.lastFailedMethod", &totals.last_failure);
        for (tier, totals) in (1..).zip(totals.tiers) {
            self.count(format!("dewar.ci.tier{tier}.compiles"), totals.count);
            self.time(format!("dewar.ci.tier{tier}.time"), totals.time);
        }
        self.count("dewar.ci.deoptimisations", totals.deoptimisations);
        self.count("dewar.ci.queue", jit::queue_length());
        self.bytes("dewar.ci.codeUsed", space::code_used());
        let (hits, misses) = super::explain::hits_and_misses();
        self.count("dewar.cache.hits", hits);
        self.count("dewar.cache.misses", misses);
        self.count("dewar.cache.installed", jit::account::installed());
        for (place, samples) in PLACES.into_iter().zip(profiler::recent_places()) {
            self.count(format!("dewar.samples.{place}"), samples);
        }
    }
}

/// The same counters in the same order each time, and then those that the class library has made.
fn gather() -> Vec<Counter> {
    let mut list = List::default();
    [List::process, List::memory, List::classes, List::code].into_iter().for_each(|add| add(&mut list));
    list.0.extend(perf::counters());
    list.0
}

/// A user of a container may have only a number.
fn user_name() -> String {
    let (id, mut buffer) = (rustix::process::geteuid().as_raw(), [0; 4096]);
    // SAFETY: all zeroes are a `passwd`, and the name that the call gives lies in the buffer.
    unsafe {
        let (mut entry, mut found) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::getpwuid_r(id, &mut entry, buffer.as_mut_ptr(), buffer.len(), &mut found);
        found.as_ref().map_or_else(|| id.to_string(), |user| CStr::from_ptr(user.pw_name).to_string_lossy().into())
    }
}

/// Gives whether the counters are published. A VM that cannot publish them runs all the same.
pub fn publish() -> bool {
    let flags = &vm().options.flags;
    if !flags.use_perf_data || flags.perf_disable_shared_mem {
        return false;
    }
    super::remove_files_at_exit();
    let (counters, mut state) = (gather(), STATE.lock());
    match &mut *state {
        State::New => {
            let created = Published::create(Path::new(TEMPORARY), &user_name(), &counters);
            *state = created.map_or(State::Ended, State::Published);
        }
        // The disk may have room again next time.
        State::Published(file) => _ = file.update(&counters),
        State::Ended => {}
    }
    matches!(*state, State::Published(_))
}

pub(super) fn withdraw() {
    // In a child that native code has forked, nobody would release the lock.
    if let Some(mut state) = STATE.try_lock_for(super::PERIOD) {
        *state = State::Ended;
    }
}
