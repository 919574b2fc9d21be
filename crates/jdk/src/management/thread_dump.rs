//! The text of a thread dump, in HotSpot's layout, which many programs parse.

use std::fmt::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use dewar_classfile::mutf8;
use dewar_counters::printable;
use dewar_runtime::frames::Activation;
use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{Cx, Handle, log, thread_field, vm};

use super::threads::{Snapshot, deadlocks_among, processor_time, snapshots};
use crate::lang::thread::name_of;
use crate::platform::properties::{VM_NAME, mode};
use crate::tools::module_name;

/// How long ago, in seconds, the kernel started the thread.
fn age(os_id: u32) -> Option<f64> {
    /// The unit of times in `/proc`, and the place of the start among the fields after the thread's name.
    const TICKS: f64 = 100.0;
    const START_FIELD: usize = 19;
    let status = std::fs::read(format!("/proc/self/task/{os_id}/stat")).ok()?;
    let start: f64 =
        String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(START_FIELD)?.parse().ok()?;
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    Some(now.tv_sec as f64 + now.tv_nsec as f64 / 1e9 - start / TICKS)
}

/// The place in the source is preceded by the module.
fn frame_text(frame: &Activation) -> String {
    let (text, class) = (frame.to_string(), frame.method.class());
    let opening = format!("{class}.{}(", mutf8::to_str(frame.method.name()));
    let module = module_name(class.module()).map(|name| name + "/").unwrap_or_default();
    printable(&text.replacen(&opening, &format!("{opening}{module}"), 1)).to_string()
}

struct Writer<'a, 's> {
    cx: &'a Cx<'s>,
    all: &'a [Snapshot<'s>],
    text: String,
}

impl Writer<'_, '_> {
    fn name(&self, thread: &Snapshot) -> String {
        format!("\"{}\"", printable(&name_of(self.cx, thread.object)))
    }

    /// An object's address and class. Nothing moves while the dump is written.
    fn parts(&self, object: Handle) -> (String, String) {
        let class = object.class(self.cx);
        let class = match class.name() {
            b"java/lang/Class" => format!("{class} for {}", dewar_runtime::Class::of_mirror(self.cx, object)),
            _ => class.to_string(),
        };
        (format!("{:#018x}", object.address(self.cx)), printable(&class).to_string())
    }

    fn lock(&mut self, verb: &str, object: Handle) -> fmt::Result {
        let (address, class) = self.parts(object);
        writeln!(self.text, "\t- {verb}<{address}> (a {class})")
    }

    fn heading(&mut self, thread: &Snapshot) -> fmt::Result {
        let (activity, state) = match thread.status {
            Status::BLOCKED => ("waiting for monitor entry", "BLOCKED (on object monitor)"),
            Status::WAIT => ("in Object.wait()", "WAITING (on object monitor)"),
            Status::TIMED_WAIT => ("in Object.wait()", "TIMED_WAITING (on object monitor)"),
            Status::PARKED => ("waiting on condition", "WAITING (parking)"),
            Status::TIMED_PARKED => ("waiting on condition", "TIMED_WAITING (parking)"),
            Status::SLEEPING => ("waiting on condition", "TIMED_WAITING (sleeping)"),
            _ => ("runnable", "RUNNABLE"),
        };
        let (cx, name, id, os_id) = (self.cx, self.name(thread), thread.id, thread.record.os_id.load(Relaxed));
        let (bracketed, native) = match vm().feature {
            ..21 => (String::new(), format!("{os_id:#x}")),
            _ => (format!(" [{os_id}]"), os_id.to_string()),
        };
        let daemon = if java::is_daemon(cx, thread.object) { " daemon" } else { "" };
        let priority =
            thread_field!(cx, thread.object, "priority": i32).map_or(0, |(holder, slot)| holder.get(cx, slot));
        let (millis, age) = (processor_time(thread.record, true).unwrap_or(0) as f64 / 1e6, age(os_id).unwrap_or(0.0));
        let (record, sp) = (std::ptr::from_ref(thread.record) as usize, thread.sp);
        writeln!(
            self.text,
            "{name} #{id}{bracketed}{daemon} prio={priority} os_prio=0 cpu={millis:.2}ms elapsed={age:.2}s \
             tid={record:#018x} nid={native} {activity}  [{sp:#018x}]\n   java.lang.Thread.State: {state}"
        )
    }

    fn stack(&mut self, thread: &Snapshot) -> fmt::Result {
        for (depth, frame) in thread.frames.iter().enumerate() {
            writeln!(self.text, "\tat {}", frame_text(frame))?;
            if let Some(awaited) = thread.awaited.filter(|_| depth == 0) {
                let was_held = thread.entered.iter().any(|held| held.object.is(self.cx, awaited));
                let verb = match thread.status {
                    Status::BLOCKED if was_held => "waiting to re-lock in wait() ",
                    Status::BLOCKED => "waiting to lock ",
                    _ if thread.is_parked() => "parking to wait for  ",
                    _ => "waiting on ",
                };
                self.lock(verb, awaited)?;
            }
            let mut own = thread.entered.iter().filter(|held| held.depth.unwrap_or(0) == depth);
            own.try_for_each(|held| self.lock("locked ", held.object))?;
        }
        if let Some((id, frames)) = &thread.carried {
            writeln!(self.text, "   Mounted virtual thread #{id}")?;
            frames.iter().try_for_each(|frame| writeln!(self.text, "\tat {}", frame_text(frame)))?;
        }
        Ok(())
    }

    fn deadlock(&mut self, cycle: &[usize]) -> fmt::Result {
        let all = self.all;
        writeln!(self.text, "\nFound one Java-level deadlock:\n{:=<29}", "")?;
        for (&index, &next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let (address, class) = all[index].awaited.map(|object| self.parts(object)).unwrap_or_default();
            let wish = match all[index].is_parked() {
                true => format!("waiting for ownable synchronizer {address}, (a {class})"),
                false => format!("waiting to lock monitor {address} (object {address}, a {class})"),
            };
            let (name, holder) = (self.name(&all[index]), self.name(&all[next]));
            writeln!(self.text, "{name}:\n  {wish},\n  which is held by {holder}\n")?;
        }
        writeln!(self.text, "Java stack information for the threads listed above:\n{:=<51}", "")?;
        cycle.iter().try_for_each(|&index| {
            let name = self.name(&all[index]);
            writeln!(self.text, "{name}:")?;
            self.stack(&all[index])
        })
    }

    fn everything(&mut self, synchronizers: bool) -> fmt::Result {
        let (now, version) = (log::local_time(c"%Y-%m-%d %H:%M:%S"), &crate::boot::home().full_version);
        writeln!(self.text, "{now}\nFull thread dump {VM_NAME} ({version} {}):\n", mode())?;
        for thread in self.all {
            self.heading(thread)?;
            self.stack(thread)?;
            if synchronizers {
                let none = if thread.synchronizers.is_empty() { "\t- None\n" } else { "" };
                write!(self.text, "\n   Locked ownable synchronizers:\n{none}")?;
                thread.synchronizers.iter().try_for_each(|&object| self.lock("", object))?;
            }
            writeln!(self.text)?;
        }
        let cycles = deadlocks_among(self.cx, self.all, false);
        cycles.iter().try_for_each(|cycle| self.deadlock(cycle))?;
        match cycles.len() {
            0 => Ok(()),
            count => writeln!(self.text, "\nFound {count} deadlock{}.\n", if count == 1 { "" } else { "s" }),
        }
    }
}

pub fn text(cx: &mut Cx, synchronizers: bool) -> String {
    let cx = &mut cx.scope();
    let all = snapshots(cx, usize::MAX, synchronizers);
    let mut writer = Writer { cx, all: &all, text: String::new() };
    writer.everything(synchronizers).expect("a string takes it");
    writer.text
}
