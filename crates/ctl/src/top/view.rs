//! The lines of `top`'s two views. They fit in 80 columns, but for the command line.

use dewar_counters::printable;

use super::figures::Figures;

const BAR_WIDTH: usize = 36;

const BOLD: &str = "1";
const GREEN: &str = "32";
const CYAN: &str = "36";

fn paint(text: &str, style: &str, in_colour: bool) -> String {
    if in_colour { format!("\x1b[{style}m{text}\x1b[m") } else { text.into() }
}

fn size(bytes: f64) -> String {
    let megabytes = bytes / f64::from(1 << 20);
    if megabytes < 1000.0 { format!("{megabytes:.1} MB") } else { format!("{:.1} GB", megabytes / 1024.0) }
}

fn clock(seconds: f64) -> String {
    let seconds = seconds as u64;
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn bar(share: f64, style: &str, in_colour: bool) -> String {
    let full = (share.clamp(0.0, 1.0) * BAR_WIDTH as f64).round() as usize;
    paint(&"█".repeat(full), style, in_colour) + &"·".repeat(BAR_WIDTH - full)
}

pub fn one(vm: &Figures, in_colour: bool) -> Vec<String> {
    let row = |heading: &str, text: String| format!("{} {text}", paint(&format!("{heading:<9}"), BOLD, in_colour));
    let ([young, full], bytes) = (&vm.collectors, |bytes: i64| size(bytes as f64));
    let (last, longest) = (vm.last_pause * 1e3, vm.longest_pause * 1e3);
    let mut lines = vec![
        row(&vm.pid.to_string(), printable(&vm.command).to_string()),
        row(
            "",
            format!(
                "JDK {}, up {}, {} threads, {} classes in {}",
                printable(&vm.jdk),
                clock(vm.uptime),
                vm.threads,
                vm.classes,
                bytes(vm.metadata)
            ),
        ),
        String::new(),
        row(
            "Heap",
            format!(
                "{} of at most {}, allocating {}/s",
                bytes(vm.heap_used()),
                bytes(vm.max_heap),
                size(vm.allocation_rate)
            ),
        ),
    ];
    for space in &vm.spaces {
        let bar = bar(space.used as f64 / space.capacity.max(1) as f64, CYAN, in_colour);
        lines.push(row("", format!("{:<12}{bar} {:>8} of {}", space.name, bytes(space.used), bytes(space.capacity))));
    }
    lines.extend([
        row(
            "Pauses",
            format!(
                "{:.1}% of the time; {} young in {:.2} s, {} full in {:.2} s",
                vm.paused_share * 100.0,
                young.count,
                young.seconds,
                full.count,
                full.seconds
            ),
        ),
        row("", format!("last {last:.1} ms ({}), longest {longest:.1} ms", printable(&vm.last_cause))),
        String::new(),
        row("Cache", format!("{} compilations installed; {} hits, {} misses", vm.from_cache, vm.hits, vm.misses)),
        row("Compiler", format!("{} compilations in {:.2} s, {} waiting", vm.compilations, vm.compile_time, vm.queue)),
        row("", format!("{} of code, {} frames deoptimised", bytes(vm.code), vm.deoptimisations)),
        String::new(),
        row(
            "Time",
            if vm.shares.is_empty() {
                "no samples: the VM is idle, or lets no tool attach"
            } else {
                "of the latest samples"
            }
            .into(),
        ),
    ]);
    let share = |&(place, share): &(_, f64)| {
        row("", format!("{place:<12}{} {:5.1}%", bar(share, GREEN, in_colour), share * 100.0))
    };
    lines.extend(vm.shares.iter().map(share));
    lines
}

pub fn all(vms: &[Figures], in_colour: bool) -> Vec<String> {
    let line = |[pid, up, heap, rate, paused, threads, hot, command]: [String; 8]| {
        format!("{pid:>7} {up:>9} {heap:>9} {rate:>9} {paused:>6} {threads:>7} {hot:>6}  {command}")
    };
    let heading = line(["PID", "UP", "HEAP", "ALLOC/S", "PAUSED", "THREADS", "CACHED", "COMMAND"].map(String::from));
    let row = |vm: &Figures| {
        let cached = vm.from_cache as f64 / (vm.from_cache as f64 + vm.compilations as f64).max(1.0);
        let [paused, cached] = [vm.paused_share, cached].map(|share| format!("{:.0}%", share * 100.0));
        let [heap, rate] = [vm.heap_used() as f64, vm.allocation_rate].map(size);
        line([
            vm.pid.to_string(),
            clock(vm.uptime),
            heap,
            rate,
            paused,
            vm.threads.to_string(),
            cached,
            printable(&vm.command).to_string(),
        ])
    };
    [paint(&heading, BOLD, in_colour)].into_iter().chain(vms.iter().map(row)).collect()
}
