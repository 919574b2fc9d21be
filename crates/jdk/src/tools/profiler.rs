//! Sampling: where the processor's time goes, and which stacks allocate.
//!
//! A timer of processor time interrupts whichever thread is using it, wherever it is. The handler walks the stack into one
//! of a fixed set of slots, and a thread that exists only while sampling is on empties them. Methods are kept as numbers,
//! and named at the end.

use std::cell::UnsafeCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::{Duration, Instant};

use dewar_classfile::mutf8;
use dewar_counters::printable;
use dewar_layout::MetaOffset;
use dewar_runtime::classes::method::hint;
use dewar_runtime::sampling::{self, Interrupted, PLACES, Place, Trace};
use dewar_runtime::{Class, Cx, Loader, Meta, Throws, frames, heap_dump, throw, vm};
use parking_lot::Mutex;

use crate::platform::signals::swap_handler;

/// The kernel checks the timer only at its own ticks, which are often 4 ms apart.
const INTERVAL: Duration = Duration::from_millis(4);
const DRAIN_INTERVAL: Duration = Duration::from_millis(20);

/// Enough for 200 busy processors.
const SLOT_COUNT: usize = 1024;

/// What a sample shows above the Java frames.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Top {
    Nothing,
    Place(Place),
    /// The system's name of a thread that runs no Java code.
    Thread([u8; 16]),
    Allocated(String),
}

const FREE: u8 = 0;
const FILLING: u8 = 1;
const FULL: u8 = 2;

struct Slot {
    state: AtomicU8,
    sample: UnsafeCell<(Trace, Top)>,
}

// SAFETY: the sample belongs to the handler that has set `FILLING`, and while it is `FULL` to the holder of `SAMPLER`.
unsafe impl Sync for Slot {}

static SLOTS: OnceLock<Box<[Slot]>> = OnceLock::new();
static WANTS_STACKS: AtomicBool = AtomicBool::new(false);
static SAMPLES: AtomicUsize = AtomicUsize::new(0);

/// The place of each of the latest samples, plus one: about two seconds of one processor.
static RECENT: [AtomicU8; 512] = [const { AtomicU8::new(0) }; _];

struct Profile {
    of_allocation: bool,
    /// Frames are innermost first.
    weights: HashMap<(Vec<MetaOffset>, Top), u64>,
    /// None stands for never.
    end: Option<Instant>,
}

struct Sampler {
    profile: Option<Profile>,
    /// Until when somebody watches [`RECENT`].
    watched_until: Option<Instant>,
    has_thread: bool,
}

static SAMPLER: Mutex<Sampler> = Mutex::new(Sampler { profile: None, watched_until: None, has_thread: false });

unsafe extern "C" fn on_timer(_: c_int, _: *mut c_void, context: &libc::ucontext_t) {
    let register = |number: c_int| context.uc_mcontext.gregs[number as usize] as usize;
    let at = Interrupted { pc: register(libc::REG_RIP), sp: register(libc::REG_RSP), fp: register(libc::REG_RBP) };
    let (place, number) = (at.place(), SAMPLES.fetch_add(1, Relaxed));
    RECENT[number % RECENT.len()].store(place as u8 + 1, Relaxed);
    let Some(slot) = SLOTS.get().filter(|_| WANTS_STACKS.load(Relaxed)).map(|slots| &slots[number % SLOT_COUNT]) else {
        return;
    };
    if slot.state.compare_exchange(FREE, FILLING, Acquire, Relaxed).is_err() {
        return;
    }
    // SAFETY: the slot is this handler's.
    let (stack, top) = unsafe { &mut *slot.sample.get() };
    at.walk(stack);
    *top = match place {
        Place::Background => {
            let mut name = [0; 16];
            // SAFETY: a thread's name has at most 16 bytes.
            unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
            Top::Thread(name)
        }
        Place::Runtime | Place::Native => Top::Place(place),
        _ if stack.frames().is_empty() => Top::Place(place),
        _ => Top::Nothing,
    };
    slot.state.store(FULL, Release);
}

fn on_allocation(cx: &Cx, class: &'static Class, bytes: u64) {
    let frames = frames::physical(cx.thread()).flat_map(frames::Frame::activations);
    let frames = frames.take(Trace::DEPTH).map(|frame| Meta::of(frame.method).offset());
    let key = (frames.collect(), Top::Allocated(type_name(class)));
    if let Some(profile) = SAMPLER.lock().profile.as_mut().filter(|profile| profile.of_allocation) {
        *profile.weights.entry(key).or_default() += bytes;
    }
}

fn type_name(class: &'static Class) -> String {
    class.element().map_or_else(|| class.to_string(), |element| type_name(element) + "[]")
}

fn set_timer(interval: Duration) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: interval.as_micros() as i64 };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the call only reads `timer`.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

/// The handler stays for good, since a signal may still be on its way when the timer stops.
fn take_signal() -> Result<(), String> {
    let own = on_timer as *const () as usize;
    match swap_handler(libc::SIGPROF, None, 0) {
        Some(libc::SIG_DFL | libc::SIG_IGN) => _ = swap_handler(libc::SIGPROF, Some(own), libc::SA_SIGINFO),
        other if other != Some(own) => return Err("another profiler in the process uses SIGPROF".into()),
        _ => {}
    }
    Ok(())
}

impl Sampler {
    fn drain(&mut self) {
        for slot in SLOTS.get().into_iter().flatten().filter(|slot| slot.state.load(Acquire) == FULL) {
            // SAFETY: the slot is full, and this thread holds the lock.
            let (stack, top) = unsafe { &*slot.sample.get() };
            if let Some(profile) = self.profile.as_mut().filter(|profile| !profile.of_allocation) {
                *profile.weights.entry((stack.frames().to_vec(), top.clone())).or_default() += 1;
            }
            slot.state.store(FREE, Release);
        }
    }

    /// Switches each kind of sampling on or off, by what is wanted now. Gives whether the timer is.
    fn adjust(&mut self) -> bool {
        let is_ahead = |end: Instant| Instant::now() < end;
        let running = self.profile.as_ref().filter(|profile| profile.end.is_none_or(is_ahead));
        let of_allocation = running.map(|profile| profile.of_allocation);
        WANTS_STACKS.store(of_allocation == Some(false), Relaxed);
        sampling::watch_allocation((of_allocation == Some(true)).then_some(on_allocation));
        of_allocation.is_some() || self.watched_until.is_some_and(is_ahead)
    }

    fn run(&mut self) -> Result<(), String> {
        take_signal()?;
        if self.adjust() && !self.has_thread {
            std::thread::Builder::new().name("Profiler".into()).spawn(look_after).map_err(|error| error.to_string())?;
            self.has_thread = true;
            set_timer(INTERVAL);
        }
        Ok(())
    }
}

fn look_after() {
    loop {
        std::thread::sleep(DRAIN_INTERVAL);
        let mut sampler = SAMPLER.lock();
        sampler.drain();
        if !sampler.adjust() {
            set_timer(Duration::ZERO);
            RECENT.iter().for_each(|place| place.store(0, Relaxed));
            sampler.has_thread = false;
            return;
        }
    }
}

/// How many of the latest samples were in each of [`PLACES`]. There are none unless somebody watches or profiles.
pub fn recent_places() -> [u32; PLACES.len()] {
    let mut counts = [0; _];
    RECENT
        .iter()
        .filter_map(|place| place.load(Relaxed).checked_sub(1))
        .for_each(|place| counts[usize::from(place)] += 1);
    counts
}

/// Keeps [`recent_places`] up to date for at least this long.
pub fn watch_places(time: Duration) -> Result<(), String> {
    let mut sampler = SAMPLER.lock();
    sampler.watched_until = sampler.watched_until.max(Instant::now().checked_add(time));
    sampler.run()
}

pub(super) fn start(cx: &mut Cx, event: &str, longest: Duration) -> Throws<()> {
    let outcome = match event {
        "tiers" => watch_places(longest),
        "cpu" | "alloc" => {
            let slot = |_| Slot { state: AtomicU8::new(FREE), sample: (Trace::default(), Top::Nothing).into() };
            SLOTS.get_or_init(|| (0..SLOT_COUNT).map(slot).collect());
            let (mut sampler, end) = (SAMPLER.lock(), Instant::now().checked_add(longest));
            sampler.drain();
            sampler.profile = Some(Profile { of_allocation: event == "alloc", weights: HashMap::new(), end });
            sampler.run()
        }
        _ => Err(format!("there is no event {event}, only cpu and alloc")),
    };
    outcome.map_err(|fault| throw!(cx, IllegalArgumentException, "Cannot profile: {fault}"))
}

/// The format gives meaning to semicolons and to the ends of lines.
fn frame_name(name: &str) -> String {
    printable(name).to_string().replace(';', ",")
}

/// Each line has a stack, outermost frame first, and its samples or bytes.
fn collapse(_: &Cx, profile: Profile) -> String {
    // A sample's numbers are not to be trusted: a class may have been unloaded since.
    let mut names: HashMap<_, _> = profile
        .weights
        .keys()
        .flat_map(|(frames, _)| frames)
        .map(|&frame| (frame, Some("[unknown]".to_owned())))
        .collect();
    for method in Loader::all().flat_map(Loader::methods) {
        if let Some(name) = names.get_mut(&Meta::of(method).offset()) {
            let text = || frame_name(&format!("{}.{}", method.class(), mutf8::to_str(method.name())));
            *name = (!method.has(hint::HIDDEN)).then(text);
        }
    }
    let mut lines = BTreeMap::<_, u64>::new();
    for ((frames, top), weight) in &profile.weights {
        let top = match top {
            Top::Nothing => None,
            Top::Place(place) => Some(format!("[{}]", PLACES[*place as usize])),
            Top::Thread(name) => {
                CStr::from_bytes_until_nul(name).ok().map(|it| format!("[{} thread]", it.to_string_lossy()))
            }
            Top::Allocated(class) => Some(format!("new {class}")),
        };
        let top = top.as_deref().map(frame_name);
        let stack: Vec<_> =
            frames.iter().rev().map(|frame| &names[frame]).chain([&top]).filter_map(Option::as_deref).collect();
        *lines.entry(stack.join(";")).or_default() += weight;
    }
    lines.iter().filter(|(stack, _)| !stack.is_empty()).map(|(stack, weight)| format!("{stack} {weight}\n")).collect()
}

pub(super) fn stop(cx: &mut Cx) -> Throws<String> {
    let profile = {
        let mut sampler = SAMPLER.lock();
        sampler.drain();
        let profile = sampler.profile.take();
        sampler.adjust();
        profile
    };
    profile
        .map(|profile| collapse(cx, profile))
        .ok_or_else(|| throw!(cx, IllegalArgumentException, "No profile is under way"))
}

pub(super) fn start_if_asked(cx: &mut Cx) -> Throws<()> {
    let flags = &vm().options.flags;
    if flags.profile_file.is_empty() { Ok(()) } else { start(cx, &flags.profile_event, Duration::MAX) }
}

pub(super) fn write_if_asked(cx: &mut Cx) {
    let path = dewar_options::with_pid(&vm().options.flags.profile_file);
    if path.is_empty() {
        return;
    }
    let Ok(stacks) = stop(cx) else { return cx.clear_exception() };
    if let Err(error) = heap_dump::create_private(path.as_ref()).and_then(|mut file| file.write_all(stacks.as_bytes()))
    {
        eprintln!("Dewar warning: cannot write the profile to {path}: {error}");
    }
}
