//! When to save: in the background, often at first, so that a process that is killed has lost little; and briefly at exit.

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dewar_runtime::{Cx, Thread, log, vm};
use parking_lot::Mutex;

use crate::store;

const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Exit may spend the longer of these on saving: a share of the run, and a time.
const EXIT_SHARE: u32 = 50;
const EXIT_TIME: Duration = Duration::from_millis(5);

/// Puts what has changed in the store. It is told whether the process is about to end.
pub type Collector = fn(&mut Cx, bool);

static COLLECTORS: Mutex<Vec<Collector>> = Mutex::new(Vec::new());

/// For what changes too often to be put in the store each time.
pub fn before_each_save(collector: Collector) {
    COLLECTORS.lock().push(collector);
}

fn collect(cx: &mut Cx, is_last: bool) {
    let collectors = COLLECTORS.lock().clone();
    collectors.into_iter().for_each(|collector| collector(cx, is_last));
}

fn save_periodically() {
    let pauses = std::iter::successors(Some(FIRST_PAUSE), |pause| Some(LONGEST_PAUSE.min(*pause * 2)));
    for (pause, store) in pauses.zip(store().into_iter().cycle()) {
        std::thread::sleep(pause);
        let thread = Thread::attach();
        thread.enter(|cx| collect(cx, false));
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
    let before = vm().started.elapsed();
    collect(cx, true);
    let budget = EXIT_TIME.max(before / EXIT_SHARE).saturating_sub(vm().started.elapsed() - before);
    cx.blocked(|| store.save(Some(budget)));
    let (hits, misses) = (store.statistics.hits.load(Relaxed), store.statistics.misses.load(Relaxed));
    log::CACHE.write(format_args!("{hits} entries were found, and {misses} were not"));
}
