//! The compiler's threads, and the methods that wait for them.
//!
//! Quick and optimising compilations have threads of their own, so that a long optimisation never keeps a method in the
//! interpreter. Threads start as jobs pile up.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{LazyLock, Once};
use std::time::Instant;

use dewar_compiler::{Bailout, Compilation, Machine, OsrEntry, Request, Tier};
use dewar_options::Mode;
use dewar_runtime::classes::unload;
use dewar_runtime::code::{space, sweep};
use dewar_runtime::memory::arena::Condemned;
use dewar_runtime::{Cx, Method, Thread, vm};
use parking_lot::{Condvar, Mutex};

use super::cache;
use super::install::{Refusal, install};
use super::oracle::Oracle;
use super::report::{self, Dumper};
use super::stored;

/// The parser recurses for each level of inlining.
const STACK_SIZE: usize = 8 << 20;

/// A queue gets another thread when it has more jobs than this for each.
const BACKLOG: usize = 16;

struct Job {
    method: &'static Method,
    tier: Tier,
    osr: Option<OsrEntry>,
    /// How often it has been asked for.
    demand: u32,
    /// Dropped when the job is done.
    waiters: Vec<SyncSender<()>>,
}

struct Queue {
    /// The jobs, and how many threads have been started.
    state: Mutex<(Vec<Job>, usize)>,
    has_jobs: Condvar,
    name: &'static str,
}

static QUICK: Queue = Queue::new("Quick compiler");
static OPTIMISING: Queue = Queue::new("Optimiser");

impl Queue {
    const fn new(name: &'static str) -> Self {
        Self { state: Mutex::new((Vec::new(), 0)), has_jobs: Condvar::new(), name }
    }

    /// The job in most demand; of equals, the oldest, since callees tend to come before their callers.
    fn take(&self) -> Option<Job> {
        let jobs = &mut self.state.lock().0;
        (0..jobs.len()).rev().max_by_key(|&index| jobs[index].demand).map(|index| jobs.remove(index))
    }

    fn serve(&self) {
        let (thread, machine) = (Thread::attach(), this_machine());
        thread.forgo_java();
        loop {
            self.has_jobs.wait_while(&mut self.state.lock(), |state| state.0.is_empty());
            let metadata = unload::postpone();
            let was_full = self.take().is_some_and(|job| job.run(thread, machine));
            drop(metadata);
            if was_full || cache::is_crowded() {
                thread.enter(sweep::make_room);
            }
        }
    }
}

fn most_threads(tier: Tier) -> usize {
    static ALL: LazyLock<usize> = LazyLock::new(|| match vm().options.flags.ci_compiler_count {
        0 => (vm().options.processors() / 2).min(12),
        count => count,
    });
    if tier == Tier::Optimised { *ALL - (*ALL / 3).max(1).min(*ALL) } else { *ALL / 3 }
}

fn forget_jobs(dead: &Condemned) {
    [&QUICK, &OPTIMISING].iter().for_each(|queue| queue.state.lock().0.retain(|job| !dead.contains(job.method)));
}

/// How many compilations wait for a thread.
pub fn queue_length() -> usize {
    [&QUICK, &OPTIMISING].iter().map(|queue| queue.state.lock().0.len()).sum()
}

pub fn this_machine() -> Machine {
    use std::arch::is_x86_feature_detected as has;
    let level = vm().options.flags.use_avx;
    let has_avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
    let has_later_parts = has!("avx512vbmi") && has!("avx512vbmi2") && has!("avx512bitalg") && has!("avx512vpopcntdq");
    Machine {
        bmi: level >= 1 && has!("bmi1") && has!("bmi2") && has!("lzcnt"),
        fma: level >= 1 && has!("fma"),
        avx2: level >= 2 && has!("avx2"),
        avx512: level >= 3 && has_avx512 && has_later_parts,
        aes: has!("aes") && has!("pclmulqdq"),
        ref_shift: dewar_layout::space::ref_shift(),
    }
}

thread_local! {
    static COMPILING: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

/// Whether a panic on this thread costs only a compilation. The compiler is safe code that holds no lock, and changes nothing
/// of the VM's while its thread is away. Whoever checks the IR wants to hear of faults.
pub fn survives_panic() -> bool {
    COMPILING.get().is_some_and(|thread| thread.is_away() && !vm().options.flags.verify_ir)
}

fn compile(oracle: &mut Oracle, request: Request, id: u32) -> Result<Compilation, Bailout> {
    COMPILING.set(Some(oracle.thread()));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        assert!(id as usize != vm().options.flags.fail_compilation, "FailCompilation asks for this");
        let mut dumper = Dumper::new(oracle.methods.items[0]);
        dewar_compiler::compile(oracle, request, &mut dumper)
    }));
    COMPILING.set(None);
    outcome.unwrap_or(Err(Bailout::Fault))
}

impl Job {
    /// Returns whether the code found no room.
    fn run(self, thread: &'static Thread, machine: Machine) -> bool {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        let (id, started, flags) = (LAST_ID.fetch_add(1, Ordering::Relaxed) + 1, Instant::now(), &vm().options.flags);
        let request = Request {
            tier: self.tier,
            osr: self.osr,
            machine,
            logs_inlining: flags.print_inlining,
            is_debuggable: dewar_runtime::agents::is_debuggable(),
        };
        let mut oracle = Oracle::new(thread, self.method);
        let is_allowed = flags.compile_limit == 0 || id as usize <= flags.compile_limit;
        let compiled = is_allowed.then(|| compile(&mut oracle, request, id));
        let mut was_full = false;
        let ceiling = match compiled {
            Some(Ok(compilation)) => {
                report::compiled(id, request, &oracle, &compilation, started.elapsed());
                stored::keep(&oracle, request, &compilation);
                let installed =
                    install(thread, &mut oracle, id, self.tier, self.osr, compilation.code, &compilation.facts);
                was_full = installed.err() == Some(Refusal::CacheFull);
                // If it found none in a cache that has been swept, it never will.
                (was_full && space::code_used() <= space::code_limit() / 2).then_some(0)
            }
            Some(Err(bailout)) => {
                report::bailed_out(id, request, self.method, bailout);
                Some(if self.tier == Tier::Optimised { Tier::Quick as u8 } else { 0 })
            }
            None => Some(0),
        };
        let mut history = self.method.state().tiers.history();
        history.ceiling = ceiling.or(history.ceiling);
        history.pending.retain(|&job| job != (self.tier as u8, self.osr.map(|osr| osr.bci)));
        was_full
    }
}

/// Asks for a compilation. Unless compilation is in the background, it is done on return.
pub fn request(cx: &mut Cx, method: &'static Method, tier: Tier, osr: Option<OsrEntry>) {
    let queue = if tier == Tier::Optimised { &OPTIMISING } else { &QUICK };
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| unload::listen(forget_jobs));
    let options = &vm().options;
    let channel = (!options.flags.background_compilation || options.mode == Mode::Compiled).then(|| sync_channel(0));
    let (waiter, done) = channel.unzip();
    {
        let (mut state, key) = (queue.state.lock(), (tier as u8, osr.map(|osr| osr.bci)));
        if state.1 == 0 || state.0.len() > BACKLOG * state.1 && state.1 < most_threads(tier) {
            let builder = std::thread::Builder::new().name(queue.name.into()).stack_size(STACK_SIZE);
            // If the system has no thread to spare now, a later request tries again.
            state.1 += usize::from(builder.spawn(|| queue.serve()).is_ok());
        }
        let pending = &mut method.state().tiers.history().pending;
        if let Some(job) = pending
            .contains(&key)
            .then(|| state.0.iter_mut().find(|job| (job.method, job.tier, job.osr) == (method, tier, osr)))
        {
            job.into_iter().zip([waiter]).for_each(|(job, waiter)| {
                job.demand += 1;
                job.waiters.extend(waiter);
            });
        } else if state.1 > 0 {
            pending.push(key);
            state.0.push(Job { method, tier, osr, demand: 0, waiters: Vec::from_iter(waiter) });
            queue.has_jobs.notify_one();
        } else {
            return;
        }
    }
    if let Some(done) = done {
        let _ = cx.blocked(|| done.recv());
    }
}
