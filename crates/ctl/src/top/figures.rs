//! What `top` shows of one VM. Sizes are in bytes and times in seconds; rates are over the time since the last view.

use serde_json::{Map, Value, json};

use crate::running::Reading;

/// The kinds of code that the VM's samples tell apart.
const PLACES: [&str; 6] = ["optimised", "quick", "interpreter", "runtime", "native", "background"];

pub struct Space {
    pub name: &'static str,
    pub used: i64,
    pub capacity: i64,
}

pub struct Collector {
    pub name: &'static str,
    pub count: i64,
    pub seconds: f64,
}

pub struct Figures {
    pub pid: u32,
    pub command: String,
    pub jdk: String,
    pub uptime: f64,
    pub spaces: [Space; 3],
    pub max_heap: i64,
    pub allocation_rate: f64,
    pub collectors: [Collector; 2],
    pub paused_share: f64,
    pub last_pause: f64,
    pub longest_pause: f64,
    pub last_cause: String,
    pub threads: i64,
    pub classes: i64,
    pub metadata: i64,
    pub code: i64,
    pub compilations: i64,
    pub compile_time: f64,
    pub queue: i64,
    pub deoptimisations: i64,
    pub from_cache: i64,
    pub hits: i64,
    pub misses: i64,
    /// Empty while the VM takes no samples.
    pub shares: Vec<(&'static str, f64)>,
}

impl Figures {
    pub fn of(vm: &Reading, before: Option<&Reading>) -> Self {
        const NANOSECOND: f64 = 1e-9;
        let seconds = |name: &str| vm.number(name) as f64 * NANOSECOND;
        let growth = |name: &str| vm.number(name) as f64 - before.map_or(0, |old| old.number(name)) as f64;
        let rate = |name: &str| growth(name) / (growth("sun.os.hrt.ticks").max(1.0) * NANOSECOND);
        let space = |(name, place): (_, &str)| {
            let [used, capacity] =
                ["used", "capacity"].map(|size| vm.number(&format!("sun.gc.generation.{place}.{size}")));
            Space { name, used, capacity }
        };
        let collector = |(name, number): (_, u8)| Collector {
            name,
            count: vm.number(&format!("sun.gc.collector.{number}.invocations")),
            seconds: seconds(&format!("sun.gc.collector.{number}.time")),
        };
        let samples = PLACES.map(|place| (place, vm.number(&format!("dewar.samples.{place}")) as f64));
        let total: f64 = samples.iter().map(|place| place.1).sum();
        Self {
            pid: vm.pid,
            command: vm.text("sun.rt.javaCommand"),
            jdk: vm.text("java.property.java.version"),
            uptime: seconds("sun.os.hrt.ticks"),
            spaces: [("eden", "0.space.0"), ("survivor", "0.space.1"), ("old", "1.space.0")].map(space),
            max_heap: vm.number("dewar.gc.maxHeap"),
            allocation_rate: rate("dewar.gc.allocated"),
            collectors: [("young", 0), ("full", 1)].map(collector),
            paused_share: (rate("sun.gc.collector.0.time") + rate("sun.gc.collector.1.time")) * NANOSECOND,
            last_pause: seconds("dewar.gc.lastPause"),
            longest_pause: seconds("dewar.gc.longestPause"),
            last_cause: vm.text("sun.gc.lastCause"),
            threads: vm.number("java.threads.live"),
            classes: vm.number("java.cls.loadedClasses").saturating_sub(vm.number("java.cls.unloadedClasses")),
            metadata: vm.number("sun.gc.metaspace.used"),
            code: vm.number("dewar.ci.codeUsed"),
            compilations: vm.number("sun.ci.totalCompiles"),
            compile_time: seconds("java.ci.totalTime"),
            queue: vm.number("dewar.ci.queue"),
            deoptimisations: vm.number("dewar.ci.deoptimisations"),
            from_cache: vm.number("dewar.cache.installed"),
            hits: vm.number("dewar.cache.hits"),
            misses: vm.number("dewar.cache.misses"),
            shares: samples.into_iter().filter(|_| total > 0.0).map(|(place, count)| (place, count / total)).collect(),
        }
    }

    pub fn heap_used(&self) -> i64 {
        self.spaces.iter().fold(0, |sum, space| sum.saturating_add(space.used))
    }

    pub fn json(&self) -> Value {
        let spaces = self.spaces.iter().map(|it| (it.name.into(), json!({ "used": it.used, "capacity": it.capacity })));
        let collectors =
            self.collectors.iter().map(|it| (it.name.into(), json!({ "count": it.count, "seconds": it.seconds })));
        json!({
            "pid": self.pid,
            "command": self.command,
            "jdk": self.jdk,
            "uptime": self.uptime,
            "heap": { "used": self.heap_used(), "max": self.max_heap, "allocationRate": self.allocation_rate, "spaces": Map::from_iter(spaces) },
            "collections": Map::from_iter(collectors),
            "pauses": { "share": self.paused_share, "last": self.last_pause, "longest": self.longest_pause, "lastCause": self.last_cause },
            "threads": self.threads,
            "classes": { "loaded": self.classes, "metadata": self.metadata },
            "compiler": {
                "compilations": self.compilations, "seconds": self.compile_time, "queue": self.queue, "code": self.code,
                "deoptimisations": self.deoptimisations,
            },
            "cache": { "compilations": self.from_cache, "hits": self.hits, "misses": self.misses },
            "time": Map::from_iter(self.shares.iter().map(|&(place, share)| (place.into(), share.into()))),
        })
    }
}
