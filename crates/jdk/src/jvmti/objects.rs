//! Objects' sizes, hashes and tags, and telling agents which tagged objects have died.

use std::collections::HashMap;
use std::sync::Once;

use dewar_heap::Kind;
use dewar_runtime::agents::kind;
use dewar_runtime::threads::event::Event;
use dewar_runtime::{Cx, Handle, Root, Strength, Thread, collect};

use super::call::{Given, Items, Out, array, in_vm};
use super::capabilities::can;
use super::environment::{self, Agent};
use super::errors::*;
use super::events;
use super::system::not_available;
use crate::declare::Object;

#[derive(Default)]
pub struct Tags {
    /// A weak root for each tagged object, and its tag.
    by_hash: HashMap<u32, Vec<(Root, i64)>>,
    /// At this size, the tags of dead objects are dropped if the agent does not want to hear of them.
    next_sweep: usize,
}

impl Tags {
    pub fn get(&self, cx: &Cx, object: Handle) -> i64 {
        let alike = object.existing_hash(cx).and_then(|hash| self.by_hash.get(&hash));
        alike.into_iter().flatten().find(|entry| entry.0.slot().get() == cx.raw(object)).map_or(0, |entry| entry.1)
    }

    fn remove(&mut self, is_spent: impl Fn(Root) -> bool) -> Vec<i64> {
        let spent = self.by_hash.values_mut().flat_map(|alike| alike.extract_if(.., |entry| is_spent(entry.0)));
        let tags = spent.inspect(|entry| entry.0.free()).map(|entry| entry.1).collect();
        self.by_hash.retain(|_, alike| !alike.is_empty());
        tags
    }

    fn remove_dead(&mut self) -> Vec<i64> {
        self.remove(|root| root.slot().get().is_null())
    }

    pub fn clear(&mut self) {
        self.remove(|_| true);
    }
}

/// Zero takes the tag away.
pub fn retag(cx: &Cx, agent: Agent, object: Handle, tag: i64) -> Outcome {
    let mut tags = agent.tags.lock();
    if tags.by_hash.len() >= tags.next_sweep && agent.callback(kind::OBJECT_FREE, cx.thread()).is_none() {
        tags.remove_dead();
        tags.next_sweep = 2 * tags.by_hash.len();
    }
    require(tag == 0 || !Strength::Weak.is_scarce() || tags.get(cx, object) != 0, OUT_OF_MEMORY)?;
    let alike = tags.by_hash.entry(object.identity_hash(cx)).or_default();
    alike.extract_if(.., |entry| entry.0.slot().get() == cx.raw(object)).for_each(|entry| entry.0.free());
    alike.extend((tag != 0).then(|| (Root::with_strength(cx, Strength::Weak, Some(object)), tag)));
    Ok(())
}

/// Drops the tags of dead objects, and tells the agents that want to know.
pub fn report_frees(cx: &mut Cx) {
    for agent in environment::all() {
        let tags = agent.tags.lock().remove_dead();
        if let Some(function) = agent.callback(kind::OBJECT_FREE, cx.thread()) {
            events::natively(cx, || {
                tags.into_iter().for_each(|tag| events::call_back(agent, function, &[tag as usize]))
            });
        }
    }
}

static COLLECTED: std::sync::LazyLock<Event> = std::sync::LazyLock::new(Event::default);

pub fn note_collection() {
    COLLECTED.grant();
}

/// Starts the thread that reports after each collection. Agents may block there, which the collecting thread must not.
pub fn start_reporter() {
    static STARTED: Once = Once::new();
    let report = || {
        COLLECTED.wait(None);
        let thread = Thread::attach();
        thread.jni_functions.set(crate::jni::table());
        loop {
            thread.enter(report_frees);
            COLLECTED.wait(None);
        }
    };
    // Without the thread, deaths are reported when an agent forces a collection, and at the end.
    STARTED.call_once(|| _ = std::thread::Builder::new().name("Tag sweeper".into()).spawn(report));
}

extern "C" fn size(_: Agent, object: Given, out: Out<i64>) -> Outcome {
    in_vm(|call| out.set(object.object(call)?.size(call) as i64))
}

extern "C" fn hash(_: Agent, object: Given, out: Out<u32>) -> Outcome {
    in_vm(|call| out.set(object.object(call)?.identity_hash(call)))
}

extern "C" fn tag(agent: Agent, object: Given, out: Out<i64>) -> Outcome {
    agent.needs(can::TAG)?;
    in_vm(|call| out.set(agent.tags.lock().get(call, object.object(call)?)))
}

extern "C" fn set_tag(agent: Agent, object: Given, tag: i64) -> Outcome {
    agent.needs(can::TAG)?;
    in_vm(|call| retag(call, agent, object.object(call)?, tag))
}

extern "C" fn tagged(
    agent: Agent,
    count: i32,
    wanted: Items<i64>,
    found: Out<i32>,
    objects: Out<*mut Object>,
    tags: Out<*mut i64>,
) -> Outcome {
    agent.needs(can::TAG)?;
    let wanted = wanted.get(count)?;
    require(!wanted.contains(&0), ILLEGAL_ARGUMENT)?;
    in_vm(|call| {
        let all = agent.tags.lock();
        let chosen = all.by_hash.values().flatten().filter(|entry| wanted.contains(&entry.1));
        let (handles, numbers): (Vec<_>, Vec<_>) =
            chosen.filter_map(|&(root, tag)| Some((root.get(call)?, tag))).unzip();
        found.set(handles.len() as i32)?;
        objects.offer(|| array(handles.into_iter().map(|object| call.local(object)).collect()));
        tags.offer(|| array(numbers));
        Ok(())
    })
}

extern "C" fn force_collection(_: Agent) -> Outcome {
    in_vm(|call| {
        collect::collect(call, Kind::Full, "JvmtiEnv ForceGarbageCollection");
        report_frees(call);
        Ok(())
    })
}

slots!(
    58: hash, 106: tag, 107: set_tag, 108: force_collection, 109: not_available, 110: not_available, 114: tagged,
    154: size,
);
