//! The account of how much of a run has started hot, which `dewarctl explain` shows.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use dewar_counters::printable;
use dewar_engine::jit::{self, account};
use dewar_runtime::vm;

pub fn hits_and_misses() -> (u64, u64) {
    let statistics = dewar_cache::store().map(|store| &store.statistics);
    statistics.map_or((0, 0), |it| (it.hits.load(Relaxed), it.misses.load(Relaxed)))
}

/// The first line names the program, without its arguments. A class that a loader has handed over as bytes is named only
/// `with_secrets`.
pub fn text(with_secrets: bool) -> String {
    let (program, seconds) = (dewar_cache::program_name(&vm().options), vm().started.elapsed().as_secs_f64());
    let mut text =
        format!("{}\nRan for {seconds:.2} s on JDK {}.\n\n", printable(program), crate::boot::home().full_version);
    let Some(store) = dewar_cache::store() else { return text + "This run has no cache.\n" };
    let _ = match crate::image::REFUSAL.get() {
        None => writeln!(text, "JDK image      mapped"),
        Some(reason) => writeln!(text, "JDK image      not used: {}", printable(reason)),
    };
    let ((hits, misses), totals) = (hits_and_misses(), jit::totals());
    let _ = writeln!(text, "Cache entries  {hits} found, {misses} looked for in vain");
    store.roots().refusal.iter().for_each(|refusal| _ = writeln!(text, "Saving         nothing: {refusal}"));
    let (installed, compiled) = (account::installed(), totals.compilations());
    let share = (100 * installed).checked_div(installed + compiled).map(|share| format!(": {share}% started hot"));
    let _ = writeln!(
        text,
        "Compiled code  {installed} from the cache, {compiled} compiled anew{}",
        share.unwrap_or_default()
    );
    for (reason, tally) in account::tallies() {
        let _ = writeln!(text, "\n{:6} in {:6.1} ms  {}", tally.count, tally.time.as_secs_f64() * 1e3, reason.text());
        for example in tally.costliest.iter().filter(|example| with_secrets || !example.is_secret) {
            let _ = writeln!(text, "{:22}{}", "", printable(&example.text));
        }
    }
    text
}

/// A short run that compiles nothing has nothing to explain, and no time to spare for a file.
pub fn save() {
    if let Some(store) = dewar_cache::store()
        && (vm().started.elapsed() > super::PERIOD || !account::tallies().is_empty())
    {
        // Like all in the cache, it is no loss if it cannot be written.
        let _ = store.leave_account(&text(false));
    }
}
