//! What threads are doing: `ThreadInfo`, deadlocks and processor time.

use std::sync::atomic::Ordering::Relaxed;

use dewar_classfile::BasicType;
use dewar_runtime::backtrace::is_shown;
use dewar_runtime::classes::unload::keep_loaded;
use dewar_runtime::frames::{self, Activation};
use dewar_runtime::stack::Stack;
use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{Cx, Handle, Ref, Thread, Throws, args, class, exceptions, field, globals, throw, vm};

use crate::stack;

const OWNABLE: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

/// A monitor that a thread has entered, and may be waiting on.
#[derive(Clone, Copy)]
pub struct Held<'s> {
    pub object: Handle<'s>,
    /// The index of the frame that entered it. None if JNI did.
    pub depth: Option<usize>,
}

/// One thread at one moment.
pub struct Snapshot<'s> {
    pub record: &'static Thread,
    pub object: Handle<'s>,
    pub id: i64,
    pub status: Status,
    /// Where its newest frame is.
    pub sp: usize,
    pub frames: Vec<Activation>,
    /// The id and frames of the virtual thread that it is running.
    pub carried: Option<(i64, Vec<Activation>)>,
    /// The monitor that it waits for or on, or the object that it is parked for.
    pub awaited: Option<Handle<'s>>,
    pub entered: Vec<Held<'s>>,
    pub synchronizers: Vec<Handle<'s>>,
}

fn id_of(cx: &Cx, thread: Handle) -> i64 {
    thread.get(cx, field!("java/lang/Thread", "tid": i64))
}

fn owner_of<'s>(cx: &Cx<'s>, synchronizer: Handle) -> Option<Handle<'s>> {
    exceptions::is_a(cx, synchronizer, OWNABLE)
        .then(|| synchronizer.get_ref(cx, field!(OWNABLE, "exclusiveOwnerThread": Ref)))?
}

impl<'s> Snapshot<'s> {
    fn of(cx: &Cx<'s>, thread: &'static Thread, depth: usize) -> Option<Self> {
        let object = cx.load(&thread.object).filter(|&object| java::record_of(cx, object).is_some())?;
        let status = java::status(cx, object);
        let awaited = match status {
            Status::PARKED | Status::TIMED_PARKED => object.get_ref(cx, field!("java/lang/Thread", "parkBlocker": Ref)),
            Status::BLOCKED | Status::WAIT | Status::TIMED_WAIT => cx.load(&thread.blocked_on),
            _ => None,
        };
        let mut entered = Vec::new();
        if thread.lock_count() != 0 {
            let mut stack = Stack::of_carrier(cx, thread);
            stack.retain(is_shown);
            entered.extend(stack.monitors.into_iter().map(|(depth, object)| Held { object, depth: Some(depth) }));
        }
        thread.with_locks(|_, jni| {
            entered.extend(jni.iter().filter_map(|it| cx.load(&it.object)).map(|object| Held { object, depth: None }))
        });
        let shown = |frames: &mut dyn Iterator<Item = Activation>| {
            let frames = Vec::from_iter(frames.filter(is_shown).take(depth));
            keep_loaded(cx, &frames);
            frames
        };
        let carried = cx.load(&thread.header.current_thread).filter(|_| thread.is_carrying());
        Some(Self {
            record: thread,
            object,
            id: id_of(cx, object),
            status,
            sp: thread.header.anchor.sp.get(),
            frames: shown(&mut frames::carrier_activations(thread)),
            carried: carried.map(|it| (id_of(cx, it), shown(&mut frames::activations(thread)))),
            awaited,
            entered,
            synchronizers: Vec::new(),
        })
    }

    /// The monitors that it has entered, but for one that it has released to wait on it.
    fn monitors(&self, cx: &Cx) -> impl Iterator<Item = Held<'s>> {
        let released = self.awaited.filter(|_| !self.is_parked());
        self.entered.iter().copied().filter(move |held| released.is_none_or(|it| !it.is(cx, held.object)))
    }

    pub fn is_parked(&self) -> bool {
        matches!(self.status, Status::PARKED | Status::TIMED_PARKED)
    }

    /// The thread that holds what this one waits for.
    fn obstacle(&self, cx: &Cx, all: &[Self]) -> Option<usize> {
        let awaited = self.awaited?;
        if self.is_parked() {
            let owner = owner_of(cx, awaited)?;
            return all.iter().position(|other| other.object.is(cx, owner));
        }
        all.iter().position(|other| other.monitors(cx).any(|held| held.object.is(cx, awaited)))
    }
}

/// Finding the `synchronizers` that threads own takes a walk of the whole heap.
pub fn snapshots<'s>(cx: &mut Cx<'s>, depth: usize, synchronizers: bool) -> Vec<Snapshot<'s>> {
    cx.stop_the_world(|cx, threads| {
        let mut all: Vec<_> = threads.iter().filter_map(|thread| Snapshot::of(cx, thread, depth)).collect();
        let Some(ownable) = globals().boot_loader().find(OWNABLE.as_bytes()).filter(|_| synchronizers) else {
            return all;
        };
        let mut found = Vec::new();
        // SAFETY: the world is stopped, and stays so for as long as the bare references are used.
        unsafe {
            cx.for_each_object(|cx, it| {
                if it.is_instance(cx, ownable) && owner_of(cx, it).is_some() {
                    found.push(cx.raw(it));
                }
            })
        };
        // SAFETY: as above.
        for synchronizer in found.into_iter().filter_map(|object| unsafe { cx.handle(object) }) {
            let owner = cx.raw(owner_of(cx, synchronizer));
            all.iter_mut()
                .filter(|thread| cx.raw(thread.object) == owner)
                .for_each(|it| it.synchronizers.push(synchronizer));
        }
        all
    })
}

/// The cycles in which each thread waits for the next.
pub fn deadlocks_among(cx: &Cx, all: &[Snapshot], monitors_only: bool) -> Vec<Vec<usize>> {
    let counts = |thread: &Snapshot| thread.status == Status::BLOCKED || (thread.is_parked() && !monitors_only);
    let next: Vec<_> = all.iter().map(|thread| thread.obstacle(cx, all).filter(|_| counts(thread))).collect();
    let path = |start: usize| std::iter::successors(next[start], |&index| next[index]).take(all.len());
    let is_first = |&start: &usize| path(start).find(|&index| index <= start) == Some(start);
    let cycle = |start| [start].into_iter().chain(path(start).take_while(|&index| index != start)).collect();
    (0..all.len()).filter(is_first).map(cycle).collect()
}

fn objects<'s>(cx: &mut Cx<'s>, class: &'static dewar_runtime::Class, objects: &[Handle]) -> Throws<Handle<'s>> {
    cx.new_array_from(class, objects, |cx, &object| Ok(Some(cx.keep(object))))
}

fn info<'s>(cx: &mut Cx<'s>, all: &[Snapshot], id: i64, with_monitors: bool) -> Throws<Option<Handle<'s>>> {
    /// The time spent waiting is not measured.
    const NO_TIME: i64 = -1;
    const NO_FRAME: i32 = -1;
    let Some(thread) = all.iter().find(|thread| thread.id == id) else { return Ok(None) };
    let owner = thread.obstacle(cx, all).map(|index| all[index].object);
    let depth = |held: &Held| held.depth.filter(|&depth| depth < thread.frames.len()).map_or(NO_FRAME, |it| it as i32);
    let (monitors, depths): (Vec<_>, Vec<_>) =
        thread.monitors(cx).filter(|_| with_monitors).map(|held| (held.object, depth(&held))).unzip();
    let (trace, depths) = (stack::elements(cx, &thread.frames)?, cx.new_array_of(BasicType::Int, &depths)?);
    let object = class!("java/lang/Object");
    let (monitors, synchronizers) = (objects(cx, object, &monitors)?, objects(cx, object, &thread.synchronizers)?);
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                      [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    let [blocked, waited] = thread.record.waits.blocked_and_waited();
    let state = args![thread.object, thread.status.0, thread.awaited, owner, blocked, NO_TIME, waited, NO_TIME];
    let class = class!(cx, "java/lang/management/ThreadInfo")?;
    cx.construct(class, descriptor, &[&state[..], args![trace, monitors, depths, synchronizers]].concat()).map(Some)
}

/// What `read` gives for each of the threads with these ids, of which 0 is the calling one's; -1 if there is none.
fn measure(cx: &mut Cx, ids: &[i64], read: impl Fn(&mut Cx, &'static Thread) -> Option<i64>) -> Vec<i64> {
    if ids == [0] {
        return vec![read(cx, cx.thread()).unwrap_or(-1)];
    }
    cx.with_threads(|cx, threads| {
        let has_id = |cx: &mut Cx, thread: &Thread, id| {
            let cx = &cx.scope();
            cx.load(&thread.object).is_some_and(|object| id_of(cx, object) == id)
        };
        let of = |&id: &i64| threads.iter().find(|thread| has_id(cx, thread, id)).and_then(|thread| read(cx, thread));
        ids.iter().map(of).map(|value| value.unwrap_or(-1)).collect()
    })
}

fn measure_into(
    cx: &mut Cx,
    ids: Handle,
    results: Handle,
    read: impl Fn(&mut Cx, &'static Thread) -> Option<i64>,
) -> Throws<()> {
    let ids = ids.elements(cx).to_vec();
    if ids.len() != results.length(cx) {
        return Err(throw!(cx, IllegalArgumentException, "The arrays of thread ids and of results differ in length"));
    }
    let values = measure(cx, &ids, read);
    results.elements_mut(cx).copy_from_slice(&values);
    Ok(())
}

/// In nanoseconds.
pub fn processor_time(thread: &Thread, with_system: bool) -> Option<i64> {
    // Linux names a thread's clocks by its id: 4 stands for a thread, 2 for all of its time and 1 for user time.
    let clock = !(thread.os_id.load(Relaxed) as i32) << 3 | 4 | if with_system { 2 } else { 1 };
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0).then_some(time.tv_sec * 1_000_000_000 + time.tv_nsec)
}

fn allocated(cx: &mut Cx, thread: &'static Thread) -> Option<i64> {
    Some(cx.with_stopped(&[thread], |_| thread.allocated_bytes()) as i64)
}

natives!(
    /// A negative `depth` stands for all frames.
    #[extern_c(GetThreadInfo)]
    fn fill_infos(cx: &mut Cx, ids: Handle, depth: i32, infos: Handle) -> Throws<i32> {
        let all = snapshots(cx, depth as usize, false);
        for (index, id) in ids.elements::<i64>(cx).to_vec().into_iter().enumerate() {
            let cx = &mut cx.scope();
            let info = info(cx, &all, id, false)?;
            infos.set_element(cx, index, info);
        }
        Ok(0)
    }

    #[extern_c(DumpThreads)]
    fn infos<'s>(
        cx: &mut Cx<'s>,
        ids: Option<Handle>,
        monitors: bool,
        synchronizers: bool,
        depth: i32,
    ) -> Throws<Handle<'s>> {
        let all = snapshots(cx, depth as usize, synchronizers);
        let ids = ids.map_or_else(|| all.iter().map(|thread| thread.id).collect(), |ids| ids.elements(cx).to_vec());
        let class = class!(cx, "java/lang/management/ThreadInfo")?;
        cx.new_array_from(class, ids, |cx, id| info(cx, &all, id, monitors))
    }

    #[extern_c(FindDeadlocks)]
    fn deadlocks<'s>(cx: &mut Cx<'s>, monitors_only: bool) -> Throws<Option<Handle<'s>>> {
        let all = snapshots(cx, 0, false);
        let stuck: Vec<_> =
            deadlocks_among(cx, &all, monitors_only).into_iter().flatten().map(|index| all[index].object).collect();
        (!stuck.is_empty()).then(|| objects(cx, class!("java/lang/Thread"), &stuck)).transpose()
    }

    #[extern_c(FindMonitorDeadlocks)]
    fn monitor_deadlocks<'s>(cx: &mut Cx<'s>) -> Throws<Option<Handle<'s>>> {
        deadlocks(cx, true)
    }

    #[extern_c(GetThreadCpuTimeWithKind)]
    fn time(cx: &mut Cx, id: i64, with_system: bool) -> Throws<i64> {
        Ok(measure(cx, &[id], |_, thread| processor_time(thread, with_system))[0])
    }

    #[extern_c(GetThreadCpuTimesWithKind)]
    fn times(cx: &mut Cx, ids: Handle, results: Handle, with_system: bool) -> Throws<()> {
        measure_into(cx, ids, results, |_, thread| processor_time(thread, with_system))
    }

    #[extern_c(GetOneThreadAllocatedMemory)]
    fn allocation(cx: &mut Cx, id: i64) -> Throws<i64> {
        Ok(measure(cx, &[id], allocated)[0])
    }

    #[extern_c(GetThreadAllocatedMemory)]
    fn allocations(cx: &mut Cx, ids: Handle, results: Handle) -> Throws<()> {
        measure_into(cx, ids, results, allocated)
    }

    #[extern_c(GetTotalThreadAllocatedMemory)]
    fn total_allocation(_: &mut Cx) -> Throws<i64> {
        Ok(vm().heap.usage().allocated as i64)
    }
);
