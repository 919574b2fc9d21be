//! `jdk.internal.vm.ThreadSnapshot`, from which JDK 25 writes its dumps of platform and virtual threads.

use dewar_runtime::stack::Stack;
use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{Cx, Handle, Ref, Throws, backtrace, class, continuations, exceptions, field};

use super::traces::{self, VIRTUAL};

const SNAPSHOT: &str = "jdk/internal/vm/ThreadSnapshot";
const LOCK: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";

struct Snapshot<'s> {
    status: Status,
    stack: Stack<'s>,
    carrier: Option<Handle<'s>>,
    /// The monitor that the thread waits for or on.
    monitor: Option<Handle<'s>>,
}

/// The status that goes with a `VirtualThread.state`; `None` while it runs.
fn virtual_status(state: i32) -> Option<Status> {
    const SUSPENDED: i32 = 1 << 8;
    Some(match state & !SUSPENDED {
        0 => Status::NEW,
        2 => return None,
        4 | 5 => Status::PARKED,
        7 | 8 => Status::TIMED_PARKED,
        12 | 13 => Status::BLOCKED,
        16 => Status::WAIT,
        18 => Status::TIMED_WAIT,
        99 => Status::TERMINATED,
        _ => Status::RUNNABLE,
    })
}

impl<'s> Snapshot<'s> {
    /// The world is stopped. `None` if the thread is not alive.
    fn of(cx: &Cx<'s>, thread: Handle) -> Option<Self> {
        let runner = traces::runner_of(cx, thread);
        let monitor = runner.and_then(|runner| cx.load(&runner.blocked_on));
        if !exceptions::is_a(cx, thread, VIRTUAL) {
            let stack = Stack::of_carrier(cx, runner?);
            return Some(Self { status: java::status(cx, thread), stack, carrier: None, monitor });
        }
        let carrier = thread.get_ref(cx, field!(VIRTUAL, "carrierThread": Ref));
        let status = virtual_status(thread.get(cx, field!(VIRTUAL, "state": i32)));
        let status = status.unwrap_or_else(|| carrier.map_or(Status::RUNNABLE, |carrier| java::status(cx, carrier)));
        let unmounted_for = continuations::monitor_awaited_by(cx, thread);
        let stack = match runner.filter(|runner| traces::frames_on(cx, runner, thread).is_some()) {
            Some(runner) => Stack::current(cx, runner),
            None => continuations::frozen_stack(cx, thread.get_ref(cx, field!(VIRTUAL, "cont": Ref))?),
        };
        (status != Status::TERMINATED).then_some(Self { status, stack, carrier, monitor: unmounted_for.or(monitor) })
    }

    /// The ordinal of a `BlockerLockType`, and the object.
    fn blocker(&self, cx: &Cx<'s>, thread: Handle) -> (i32, Option<Handle<'s>>) {
        match self.status {
            Status::BLOCKED => (1, self.monitor),
            Status::WAIT | Status::TIMED_WAIT => (2, self.monitor),
            _ => (0, thread.get_ref(cx, field!("java/lang/Thread", "parkBlocker": Ref))),
        }
    }
}

natives!(
    #[export(JVM_CreateThreadSnapshot)]
    fn create<'s>(cx: &mut Cx<'s>, thread: Handle) -> Throws<Option<Handle<'s>>> {
        let (class, lock_class) = (class!(cx, SNAPSHOT)?, class!(cx, LOCK)?);
        let Some(mut found) = cx.stop_the_world(|cx, _| Snapshot::of(cx, thread)) else { return Ok(None) };
        found.stack.retain(backtrace::is_shown);
        found.stack.monitors.retain(|&(_, held)| found.monitor.is_none_or(|released| !released.is(cx, held)));
        let (snapshot, (blocker_type, blocker)) = (cx.new_object(class)?, found.blocker(cx, thread));
        let trace = traces::finished_elements(cx, &found.stack.frames)?;
        let locks = cx.new_array_from(lock_class, found.stack.monitors, |cx, (depth, object)| {
            let lock = cx.new_object(lock_class)?;
            lock.set(cx, field!(LOCK, "depth": i32), depth as i32);
            lock.set_ref(cx, field!(LOCK, "obj": Ref), object);
            Ok(Some(lock))
        })?;
        snapshot.set_ref(
            cx,
            field!(SNAPSHOT, "name": Ref),
            thread.get_ref(cx, field!("java/lang/Thread", "name": Ref)),
        );
        snapshot.set(cx, field!(SNAPSHOT, "threadStatus": i32), found.status.0);
        snapshot.set_ref(cx, field!(SNAPSHOT, "carrierThread": Ref), found.carrier);
        snapshot.set_ref(cx, field!(SNAPSHOT, "stackTrace": Ref), trace);
        snapshot.set_ref(cx, field!(SNAPSHOT, "locks": Ref), locks);
        snapshot.set(cx, field!(SNAPSHOT, "blockerTypeOrdinal": i32), blocker_type);
        snapshot.set_ref(cx, field!(SNAPSHOT, "blockerObject": Ref), blocker);
        Ok(Some(snapshot))
    }
);
