//! Binds a compilation to this process: checks the facts that may have changed, relocates the code, and publishes it.

use dewar_compiler::vm::{Fact, Role};
use dewar_compiler::{MachineCode, OsrEntry, Symbol, Tier};
use dewar_layout::MetaOffset;
use dewar_layout::code_info::Scope;
use dewar_runtime::classes::link::lock_hierarchy;
use dewar_runtime::code::{Installed, dependencies};
use dewar_runtime::{Meta, Thread};

use super::cache;
use super::oracle::Oracle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A watched fact stopped being true, or an agent stepped in, while the method was being compiled.
    Stale,
    CacheFull,
}

fn resolve(oracle: &Oracle, symbol: Symbol) -> Option<MetaOffset> {
    Some(match symbol {
        Symbol::Class(class) => Meta::of(oracle.live_class(class)).offset(),
        Symbol::Method(method) => Meta::of(oracle.live_method(method)).offset(),
        Symbol::Object(object) => oracle.root(object).offset(),
        Symbol::Profile(method) => cache::profile_of(oracle.live_method(method))?,
    })
}

/// `thread` is the calling one, and is away.
pub fn install(
    thread: &'static Thread,
    oracle: &mut Oracle,
    id: u32,
    tier: Tier,
    osr: Option<OsrEntry>,
    mut machine: MachineCode,
    facts: &[Fact],
) -> Result<&'static Installed, Refusal> {
    for relocation in &machine.relocations {
        let offset = resolve(oracle, relocation.symbol).ok_or(Refusal::CacheFull)?;
        let field = machine.bytes[relocation.offset as usize..].first_chunk_mut().expect("fields lie within the code");
        *field = i32::from_le_bytes(*field).wrapping_add(offset.0).to_le_bytes();
    }
    let _hierarchy = thread.enter(lock_hierarchy);
    let watched = || facts.iter().filter(|fact| fact.role() == Role::Watched);
    let is_debugged = |scope: &Scope| crate::debug::is_debugged(oracle.methods.items[usize::from(scope.method)]);
    if oracle.is_outdated() || machine.info.scopes.iter().any(is_debugged) || !watched().all(|fact| fact.holds(oracle))
    {
        return Err(Refusal::Stale);
    }
    machine.info.sites.shrink_to_fit();
    machine.info.data.shrink_to_fit();
    let code = Installed {
        id,
        tier: tier as u8,
        osr: osr.map(|osr| (osr.bci, osr.locks)),
        start: cache::add_code(&machine.bytes).ok_or(Refusal::CacheFull)?,
        size: machine.bytes.len(),
        info: machine.info,
        methods: oracle.methods.items[..].into(),
        classes: oracle.classes.items[..].into(),
        objects: oracle.objects[..].into(),
        own_roots: std::mem::take(&mut oracle.own_roots).into(),
        is_invalid: false.into(),
        traps: 0.into(),
        keeper: Default::default(),
    };
    let code = code.register();
    for fact in watched() {
        match *fact {
            Fact::UniqueTarget((class, method), Some(target)) => {
                let (method, target) = (oracle.live_method(method).declared(), oracle.live_method(target).declared());
                dependencies::watch_target(code, oracle.live_class(class), method, target);
            }
            Fact::CallSiteTarget((site,), _) => dependencies::watch_call_site(code, oracle.root(site)),
            other => unreachable!("nothing watches {other:?}"),
        }
    }
    super::report::installed(code);
    super::policy::publish(code);
    Ok(code)
}
