//! When to save: in the background, often at first, so that a process that is killed has lost little; and briefly at exit.

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dewar_runtime::{Cx, Thread, log, vm};
use parking_lot::Mutex;

use crate::store;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Exit may spend the longer of these on saving: a share of the run, and a time.
const EXIT_SHARE: u32 = 50;
const EXIT_TIME: Duration = Duration::from_millis(5);

const UNHURRIED: Duration = Duration::from_secs(3600);

/// Puts what has changed in the store. If the process is about to end, it has a deadline.
pub type Collector = fn(&mut Cx, Option<Instant>);

static COLLECTORS: Mutex<Vec<Collector>> = Mutex::new(Vec::new());

/// For what changes too often to be put in the store each time.
pub fn before_each_save(collector: Collector) {
    COLLECTORS.lock().push(collector);
}

fn collect(cx: &mut Cx, deadline: Option<Instant>) {
    let collectors = COLLECTORS.lock().clone();
    collectors.into_iter().for_each(|collector| collector(cx, deadline));
}

fn save_periodically() {
    let pauses = std::iter::successors(Some(FIRST_PAUSE), |pause| Some(LONGEST_PAUSE.min(*pause * 3 / 2)));
    for (pause, store) in pauses.zip(store().into_iter().cycle()) {
        std::thread::sleep(pause);
        let thread = Thread::attach();
        thread.enter(|cx| collect(cx, None));
        thread.detach();
        store.save(None);
    }
}

/// Starts saving in the background, unless that has been done.
pub fn save_soon() {
    static START: Once = Once::new();
    // Without the thread, exit still saves.
    START.call_once(|| drop(std::thread::Builder::new().name("Cache Saver".into()).spawn(save_periodically)));
}

pub fn save_at_exit(cx: &mut Cx) {
    let Some(store) = store() else { return };
    let (start, budget) = (Instant::now(), EXIT_TIME.max(vm().started.elapsed() / EXIT_SHARE));
    let budget = if vm().options.flags.finish_compiling { UNHURRIED } else { budget };
    collect(cx, Some(start + budget / 2));
    // A thread that has lost the processor meanwhile has not spent the time.
    cx.blocked(|| store.save(Some(budget.saturating_sub(start.elapsed()).max(budget / 2))));
    let (hits, misses) = (store.statistics.hits.load(Relaxed), store.statistics.misses.load(Relaxed));
    log::CACHE.write(format_args!("{hits} entries were found, and {misses} were not"));
}
