//! What the compiler tells its users: logs, dumps, totals, and names for `perf`.

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use dewar_classfile::mutf8;
use dewar_compiler::{Bailout, Compilation, MachineCode, Observer, Request, Stage};
use dewar_layout::code_info::Reason;
use dewar_runtime::code::Installed;
use dewar_runtime::frames::Activation;
use dewar_runtime::{Method, vm};
use iced_x86::{Decoder, DecoderOptions, FastFormatter};
use parking_lot::Mutex;

use super::oracle::Oracle;

/// The compilations of one tier.
#[derive(Clone, Copy, Debug, Default)]
pub struct TierTotals {
    pub count: u64,
    pub time: Duration,
    pub code_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// From tier 1.
    pub tiers: [TierTotals; 4],
    pub deoptimisations: u64,
    /// How often each bail-out, and each trap that cost a method its code, has happened.
    pub setbacks: BTreeMap<String, u64>,
    /// The class and the method of the last bail-out.
    pub last_failure: String,
}

impl Totals {
    pub fn compilations(&self) -> u64 {
        self.tiers.iter().map(|tier| tier.count).sum()
    }

    pub fn time(&self) -> Duration {
        self.tiers.iter().map(|tier| tier.time).sum()
    }
}

static TOTALS: Mutex<Option<Totals>> = Mutex::new(None);

fn add(change: impl FnOnce(&mut Totals)) {
    change(TOTALS.lock().get_or_insert_default());
}

pub fn totals() -> Totals {
    TOTALS.lock().clone().unwrap_or_default()
}

/// Whole lines in one write, so that threads do not interleave. A closed output is no reason to stop the program.
fn print(text: fmt::Arguments) {
    let _ = io::stdout().write_all(format!("{text}\n").as_bytes());
}

/// `-XX:+CITime`.
pub fn print_totals() {
    if vm().options.flags.ci_time {
        let Totals { tiers, deoptimisations, setbacks, .. } = totals();
        for (tier, TierTotals { count, time, code_bytes }) in (1..).zip(tiers).filter(|it| it.1.count != 0) {
            print(format_args!("Tier {tier}: {count} compilations in {time:.1?}, {code_bytes} bytes of code"));
        }
        print(format_args!(
            "Code cache: {} bytes; {deoptimisations} frames deoptimised",
            dewar_runtime::code::space::code_used()
        ));
        setbacks.iter().for_each(|(what, count)| print(format_args!("{count:8} {what}")));
    }
}

fn name(method: &Method) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{}::{}", method.class(), mutf8::to_str(method.name())))
}

fn size(method: &Method) -> usize {
    method.code().map_or(0, |code| code.bytes().len())
}

/// A line in the format of HotSpot's `-XX:+PrintCompilation`.
fn log(id: u32, tier: u8, osr: Option<u16>, method: &Method, remark: fmt::Arguments) {
    if vm().options.flags.print_compilation {
        let (millis, mark) = (vm().started.elapsed().as_millis(), if osr.is_some() { '%' } else { ' ' });
        let entry = osr.map(|bci| format!(" @ {bci}")).unwrap_or_default();
        print(format_args!(
            "{millis:7} {id:4} {mark}     {tier}       {}{entry} ({} bytes){remark}",
            name(method),
            size(method)
        ));
    }
}

fn is_traced(method: &Method) -> bool {
    vm().options.flags.trace_methods.matches(method.class().name(), method.name())
}

/// `-XX:+PrintIR`, `-XX:+VerifyIR` and `-XX:SkipPasses`.
pub struct Dumper(&'static Method);

impl Dumper {
    pub fn new(method: &'static Method) -> Self {
        Self(method)
    }
}

impl Observer for Dumper {
    fn skips(&self, pass: &str) -> bool {
        vm().options.flags.skip_passes.split(',').any(|name| name == pass)
    }

    fn checks_code(&self) -> bool {
        vm().options.flags.verify_ir
    }

    fn inspect(&mut self, stage: Stage) {
        let flags = &vm().options.flags;
        if flags.print_ir && is_traced(self.0) {
            print(format_args!("{} after {}\n{stage}", name(self.0), stage.pass));
        }
        if let Some(Err(fault)) = flags.verify_ir.then(|| stage.verify()) {
            panic!("the IR of {} is broken after {}: {fault}\n{stage}", name(self.0), stage.pass);
        }
    }
}

fn disassemble(code: &MachineCode) -> String {
    let (mut text, mut formatter) = (String::new(), FastFormatter::new());
    formatter.options_mut().set_use_hex_prefix(true);
    formatter.options_mut().set_uppercase_hex(false);
    for instruction in Decoder::new(64, &code.bytes[..code.instructions], DecoderOptions::NONE) {
        let span = instruction.ip32()..instruction.next_ip32();
        let _ = write!(text, "{:6x}  ", span.start);
        formatter.format(&instruction, &mut text);
        for relocation in code.relocations.iter().filter(|it| span.contains(&it.offset)) {
            let _ = write!(text, "  ; {:?}", relocation.symbol);
        }
        for site in [span.start + 1, span.end].into_iter().take(instruction.len()).filter_map(|pc| code.info.site(pc)) {
            let _ = write!(text, "  ; s{}@{} {:?}", site.position.scope, site.position.bci, site.kind);
        }
        text.push('\n');
    }
    text
}

pub fn compiled(id: u32, request: Request, oracle: &Oracle, compilation: &Compilation, time: Duration) {
    let (method, code) = (oracle.methods.items[0], &compilation.code);
    add(|totals| {
        let tier = &mut totals.tiers[request.tier as usize - 1];
        *tier = TierTotals {
            count: tier.count + 1,
            time: tier.time + time,
            code_bytes: tier.code_bytes + code.bytes.len() as u64,
        };
    });
    super::account::compiled(method, request.tier, time);
    log(id, request.tier as u8, request.osr.map(|osr| osr.bci), method, format_args!(""));
    for decision in compilation.inlining.iter().filter(|_| is_traced(method)) {
        let (callee, indent) = (oracle.live_method(decision.callee), 28 + 2 * decision.depth);
        let verdict = decision.refusal.unwrap_or("inline");
        print(format_args!(
            "{:indent$}@ {}   {} ({} bytes)   {verdict}",
            "",
            decision.call.bci,
            name(callee),
            size(callee)
        ));
    }
    if vm().options.flags.print_code && is_traced(method) {
        print(format_args!("{} at tier {}\n{}", name(method), request.tier as u8, disassemble(code)));
    }
}

static PERF_MAP: OnceLock<io::Result<File>> = OnceLock::new();

/// Names this code for `perf`, and all that is installed later.
pub fn start_perf_map(code: &[&Installed]) -> Result<(), &'static io::Error> {
    let create = || {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        // An earlier process may have had this id. What cannot be removed is not written to.
        let _ = std::fs::remove_file(&path);
        dewar_runtime::heap_dump::create_private(path.as_ref())
    };
    let mut map = PERF_MAP.get_or_init(create).as_ref()?;
    for code in code {
        let (kind, name) = (if code.osr.is_some() { "%" } else { "" }, name(code.method()).to_string());
        let name = name.replace(char::is_control, "?");
        let _ = map.write_all(format!("{:x} {:x} {name} [{kind}{}]\n", code.start, code.size, code.tier).as_bytes());
    }
    Ok(())
}

pub fn installed(code: &Installed) {
    if vm().options.flags.perf_map || PERF_MAP.get().is_some() {
        // The program runs all the same.
        let _ = start_perf_map(&[code]);
    }
}

pub fn bailed_out(id: u32, request: Request, method: &Method, bailout: Bailout) {
    add(|totals| *totals.setbacks.entry(format!("bail-out: {bailout:?}")).or_default() += 1);
    add(|totals| totals.last_failure = format!("{} {}", method.class(), mutf8::to_str(method.name())));
    log(
        id,
        request.tier as u8,
        request.osr.map(|osr| osr.bci),
        method,
        format_args!("   COMPILE SKIPPED: {bailout:?}"),
    );
}

pub fn trapped(code: &Installed, origin: Activation, reason: Reason, was_entrant: bool) {
    if was_entrant {
        add(|totals| *totals.setbacks.entry(format!("trap in tier {}: {reason:?}", code.tier)).or_default() += 1);
        let remark = format_args!("   made not entrant: {reason:?} in {} @ {}", name(origin.method), origin.bci);
        log(code.id, code.tier, code.osr.map(|osr| osr.0), code.method(), remark);
    }
}

pub fn deoptimised() {
    add(|totals| totals.deoptimisations += 1);
}
