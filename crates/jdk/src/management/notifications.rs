//! The notifications of collections and of memory thresholds.
//!
//! A collection only queues its figures. A thread, started when a program first subscribes, runs the listeners.

use std::collections::VecDeque;
use std::sync::Once;

use dewar_heap::{Collections, Outcome, SpaceUsage};
use dewar_runtime::{
    Cx, Handle, Root, Thread, Throws, args, class, exceptions, method, statistics, strings, throw, vm,
};
use parking_lot::{Condvar, Mutex};

use super::memory::{self, COLLECTORS, HEAP_POOLS, MANAGERS};

/// If listeners fall this far behind, the oldest notifications are lost.
const LONGEST_QUEUE: usize = 4096;

/// `jmmThresholdType`s. Each has a low threshold after it, which the JDK sets to the same size.
const USAGE: i32 = 901;
const COLLECTION_USAGE: i32 = 903;

#[derive(Clone, Copy)]
struct Threshold {
    sensor: Option<Root>,
    /// 0 switches it off.
    size: usize,
    is_exceeded: bool,
}

enum Event {
    Collection {
        collector: usize,
        collections: Box<Collections>,
        cause: String,
    },
    /// The use, if it is above the threshold.
    Sensor(Root, Option<SpaceUsage>),
}

struct State {
    has_listeners: [bool; COLLECTORS],
    /// For each pool, the one on its use and the one on its use after a collection.
    thresholds: [[Threshold; 2]; HEAP_POOLS],
    queue: VecDeque<Event>,
}

static STATE: Mutex<State> = Mutex::new(State {
    has_listeners: [false; _],
    thresholds: [[Threshold { sensor: None, size: 0, is_exceeded: false }; _]; _],
    queue: VecDeque::new(),
});
static QUEUED: Condvar = Condvar::new();

impl State {
    fn push(&mut self, event: Event) {
        if self.queue.len() == LONGEST_QUEUE {
            self.queue.pop_front();
        }
        self.queue.push_back(event);
        QUEUED.notify_one();
    }

    /// A threshold on use reports each crossing, and one on use after a collection each collection that ends above it.
    fn check(&mut self, pool: usize, after_collection: bool, usage: SpaceUsage) {
        let threshold = &mut self.thresholds[pool][usize::from(after_collection)];
        let is_exceeded = threshold.size != 0 && usage.used >= threshold.size;
        let is_news = std::mem::replace(&mut threshold.is_exceeded, is_exceeded) != is_exceeded;
        if let Some(sensor) = threshold.sensor.filter(|_| is_news || is_exceeded && after_collection) {
            self.push(Event::Sensor(sensor, is_exceeded.then_some(usage)));
        }
    }
}

fn on_collection(outcome: &Outcome, cause: &str) {
    let (usage, mut state) = (vm().heap.usage(), STATE.lock());
    for (collector, (has_run, collections)) in
        [(outcome.young, usage.young), (outcome.full, usage.full)].into_iter().enumerate()
    {
        let Some(last) = collections.last.filter(|_| has_run) else { continue };
        if state.has_listeners[collector] {
            state.push(Event::Collection { collector, collections: collections.into(), cause: cause.into() });
        }
        for pool in 0..HEAP_POOLS {
            [last.before, last.after]
                .iter()
                .for_each(|spaces| state.check(pool, false, memory::usage_of(spaces, pool)));
            if MANAGERS[collector].1.contains(&pool) {
                state.check(pool, true, memory::usage_of(&last.after, pool));
            }
        }
    }
}

fn announce(cx: &mut Cx, collector: usize, collections: &Collections, cause: &str) -> Throws<()> {
    const BEAN: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
    let (Some(bean), Some(last)) = (memory::manager(cx, collector)?, collections.last) else { return Ok(()) };
    let builder = method!(cx, BEAN, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;")?;
    let builder = cx.call(builder, args![bean])?.object();
    let (before, after) = (memory::all_usages(cx, &last.before)?, memory::all_usages(cx, &last.after)?);
    let workers = [vm().heap.workers() as i32];
    let extra = cx.new_array_from(class!("java/lang/Object"), workers, |cx, count| {
        dewar_runtime::boxes::boxed(cx, dewar_runtime::BasicType::Int, count.into())
    })?;
    let [start, end] = [last.start, last.end].map(|time| time.as_millis() as i64);
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let class = class!(cx, "com/sun/management/GcInfo")?;
    let info =
        cx.construct(class, descriptor, args![builder, collections.count as i64, start, end, before, after, extra])?;
    let action = strings::from_str(cx, ["end of minor GC", "end of major GC"][collector])?;
    let (name, cause) = (strings::from_str(cx, MANAGERS[collector].0)?, strings::from_str(cx, cause)?);
    let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";

    let now = (super::start_time() + last.end).duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let arguments = args![bean, now.as_millis() as i64, name, action, cause, info];
    cx.call_named(bean.class(cx), "createGCNotification", descriptor, arguments).map(drop)
}

fn deliver(cx: &mut Cx, event: Event) -> Throws<()> {
    match event {
        Event::Collection { collector, collections, cause } => announce(cx, collector, &collections, &cause),
        Event::Sensor(sensor, Some(usage)) => {
            let trigger = method!(cx, "sun/management/Sensor", "trigger", "(ILjava/lang/management/MemoryUsage;)V")?;
            let usage = memory::usage_object(cx, 0, usage)?;
            cx.call(trigger, args![sensor.get(cx), 1, usage]).map(drop)
        }
        Event::Sensor(sensor, None) => {
            let clear = method!(cx, "sun/management/Sensor", "clear", "()V")?;
            cx.call(clear, args![sensor.get(cx)]).map(drop)
        }
    }
}

fn serve(thread: &'static Thread) {
    loop {
        let event = {
            let mut state = STATE.lock();
            QUEUED.wait_while(&mut state, |state| state.queue.is_empty());
            state.queue.pop_front().expect("the queue is not empty")
        };
        thread.enter(|cx| {
            let failure = crate::tools::may_run_java(cx)
                .then(|| deliver(cx, event))
                .and_then(Result::err)
                .and_then(|_| cx.take_exception());
            if let Some(exception) = failure.filter(|&it| !exceptions::is_a(cx, it, "java/lang/OutOfMemoryError")) {
                exceptions::print_stack_trace(cx, exception);
            }
        });
    }
}

fn start() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| match crate::tools::spawn("Notification Thread", serve) {
        Ok(()) => _ = statistics::ON_COLLECTION.set(on_collection),
        Err(error) => eprintln!("Dewar warning: there will be no notifications about memory: {error}"),
    });
}

/// The place in [`State::thresholds`]; None for a low threshold.
fn place(cx: &mut Cx, pool: Handle, kind: i32) -> Throws<Option<(usize, bool)>> {
    match memory::pool_number(cx, pool)? {
        pool @ ..HEAP_POOLS => {
            Ok([USAGE, COLLECTION_USAGE].contains(&kind).then_some((pool, kind == COLLECTION_USAGE)))
        }
        _ => Err(throw!(cx, UnsupportedOperationException, "This pool has no thresholds")),
    }
}

natives!(
    #[extern_c(SetGCNotificationEnabled)]
    fn subscribe(cx: &mut Cx, collector: Handle, is_on: bool) -> Throws<()> {
        let collector = memory::collector_number(cx, collector)?;
        STATE.lock().has_listeners[collector] = is_on;
        start();
        Ok(())
    }

    #[extern_c(SetPoolSensor)]
    fn set_sensor(cx: &mut Cx, pool: Handle, kind: i32, sensor: Handle) -> Throws<()> {
        if let Some((pool, after_collection)) = place(cx, pool, kind)? {
            let sensor = Root::new(cx, Some(sensor));
            STATE.lock().thresholds[pool][usize::from(after_collection)].sensor = Some(sensor);
            start();
        }
        Ok(())
    }

    /// Gives the threshold before.
    #[extern_c(SetPoolThreshold)]
    fn set_threshold(cx: &mut Cx, pool: Handle, kind: i32, size: i64) -> Throws<i64> {
        let Some((pool, after_collection)) = place(cx, pool, kind)? else { return Ok(size) };
        let (spaces, mut state) = (vm().heap.usage().spaces, STATE.lock());
        let old = std::mem::replace(&mut state.thresholds[pool][usize::from(after_collection)].size, size as usize);
        if !after_collection {
            state.check(pool, false, memory::usage_of(&spaces, pool));
        }
        Ok(old as i64)
    }
);
