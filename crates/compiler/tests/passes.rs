//! What each pass does to the IR, and the neighbouring case that it must leave alone. That the code is right is tested by
//! running it: see `tests/java/jit`, and the fuzzer.

mod support;

use dewar_compiler::{Compilation, Machine, Observer, Request, Stage, Tier, compile};
use dewar_layout::code_info::{Reason, SiteKind};
use support::FakeVm;

struct Recorder {
    skipped: &'static str,
    text: String,
}

impl Observer for Recorder {
    fn skips(&self, pass: &str) -> bool {
        pass == self.skipped
    }

    fn checks_code(&self) -> bool {
        true
    }

    fn inspect(&mut self, stage: Stage) {
        self.text = stage.to_string();
        stage.verify().unwrap_or_else(|fault| panic!("after {}: {fault}\n{stage}", stage.pass));
    }
}

fn optimise(vm: &mut FakeVm, skipped: &'static str) -> (String, Compilation) {
    let machine = Machine { avx2: true, ..Machine::BASELINE };
    let mut recorder = Recorder { skipped, text: String::new() };
    let compilation = compile(
        vm,
        Request { tier: Tier::Optimised, osr: None, machine, logs_inlining: false, is_debuggable: false },
        &mut recorder,
    );
    (recorder.text, compilation.expect("samples compile"))
}

fn final_ir(sample: &str) -> String {
    optimise(&mut FakeVm::new(sample), "").0
}

/// The blocks of loops: those that run more often than the entry.
fn in_loops(ir: &str) -> String {
    let is_hot =
        |block: &&str| block.split(" x").nth(1).and_then(|rest| rest.split('.').next()?.parse().ok()) > Some(1u32);
    ir.split("\nb").filter(is_hot).collect()
}

/// How often `what` occurs in `part` of the IR: without the pass, and with it.
fn effect(pass: &'static str, sample: &str, part: fn(&str) -> String, what: &str) -> [usize; 2] {
    [pass, ""].map(|skipped| part(&optimise(&mut FakeVm::new(sample), skipped).0).matches(what).count())
}

#[test]
fn parsing_inlines_folds_and_numbers() {
    assert!(final_ir("folds").ends_with("Return 42\n"));
    assert_eq!(final_ir("repeats").matches("Add").count(), 1);
}

#[test]
fn division_by_a_constant_needs_neither_a_check_nor_a_divide() {
    let count = |sample| ["DivideByZero", "= Div"].map(|what| final_ir(sample).matches(what).count());
    assert_eq!([count("dividesByConstant"), count("divides")], [[0, 0], [1, 1]]);
}

#[test]
fn a_load_is_reused_until_a_call_or_a_volatile_read() {
    let loads =
        ["readsTwice", "readsAroundCall", "readsAroundVolatile"].map(|it| final_ir(it).matches("Load Field+8").count());
    assert_eq!(loads, [1, 2, 2]);
    assert_eq!(final_ir("readsTwice").matches("Guard(Null)").count(), 1);
}

#[test]
fn prune_removes_unused_values() {
    assert_eq!(effect("prune", "unusedProduct", str::to_owned, "Mul"), [1, 0]);
}

#[test]
fn escape_removes_local_objects_and_their_monitors() {
    assert_eq!(effect("escape", "local", str::to_owned, "= New"), [1, 0]);
    assert_eq!(effect("escape", "local", str::to_owned, "MonitorEnter"), [1, 0]);
    assert_eq!(effect("escape", "localArray", str::to_owned, "= NewArray"), [1, 0]);
    assert_eq!(effect("escape", "escapes", str::to_owned, "= New"), [1, 1]);
}

/// The blocks that run as often as the entry.
fn always(ir: &str) -> String {
    ir.split("\nb").filter(|block| block.contains(" x1.0")).collect()
}

#[test]
fn sink_allocates_an_object_only_where_it_escapes() {
    assert_eq!(effect("sink", "escapesSometimes", always, "= New"), [1, 0]);
    assert_eq!(effect("sink", "escapesSometimes", str::to_owned, "= New"), [1, 1]);
    assert_eq!(effect("sink", "isUsedAfterEscaping", always, "= New"), [1, 1]);
}

#[test]
fn merge_removes_objects_that_meet_unless_one_has_two_names() {
    assert_eq!(effect("merge", "either", str::to_owned, "= New"), [2, 0]);
    assert_eq!(effect("merge", "accumulates", str::to_owned, "= New"), [2, 0]);
    assert_eq!(effect("merge", "aliases", str::to_owned, "= New"), [2, 2]);
}

#[test]
fn types_removes_the_null_check_of_what_a_loop_allocates() {
    assert_eq!(effect("types", "accumulates", in_loops, "Guard(Null)"), [1, 0]);
}

#[test]
fn coarsen_joins_only_the_same_monitor() {
    assert_eq!(effect("coarsen", "locksTwice", str::to_owned, "MonitorEnter"), [3, 2]);
}

#[test]
fn flatten_removes_a_short_loop_and_so_its_array() {
    assert_eq!(effect("flatten", "fewTrips", str::to_owned, "= NewArray"), [1, 0]);
    assert_eq!(effect("flatten", "manyTrips", in_loops, "Branch"), [1, 1]);
}

#[test]
fn unswitch_takes_an_invariant_branch_out_of_a_loop() {
    assert_eq!(effect("unswitch", "switches", always, "Branch"), [0, 1]);
    assert_eq!(effect("unswitch", "changing", always, "Branch"), [0, 0]);
}

#[test]
fn hoist_moves_only_what_the_loop_leaves_alone() {
    assert_eq!(effect("hoist", "invariant", in_loops, "Load"), [2, 0]);
    assert_eq!(effect("hoist", "invariant", in_loops, "Guard"), [1, 0]);
    assert_eq!(effect("hoist", "changing", in_loops, "Load"), [1, 1]);
}

#[test]
fn a_loop_whose_guard_has_failed_keeps_its_guards_and_what_they_protect() {
    let mut vm = FakeVm::new("invariant");
    vm.trapped = Some(Reason::LoopPredicate);
    let body = in_loops(&optimise(&mut vm, "").0);
    assert_eq!(["Guard", "Load"].map(|what| body.matches(what).count()), [1, 2]);
}

#[test]
fn ranges_removes_the_checks_and_the_poll_that_the_counter_makes_needless() {
    assert_eq!(effect("ranges", "wholeArray", in_loops, "Guard(Bounds)"), [1, 0]);
    assert_eq!(effect("ranges", "wholeArray", in_loops, "Poll"), [1, 0]);
    assert_eq!(effect("ranges", "everyIndex", in_loops, "Guard(Bounds)"), [2, 1]);
}

#[test]
fn vectorise_takes_sums_but_not_recurrences() {
    assert_eq!(effect("vectorise", "sum", str::to_owned, "Vector"), [0, 1]);
    assert_eq!(effect("vectorise", "wholeArray", str::to_owned, "Vector"), [0, 0]);
}

#[test]
fn only_a_cheap_branch_becomes_a_selection() {
    assert_eq!(effect("branches", "chooses", str::to_owned, "Branch"), [1, 0]);
    assert_eq!(effect("branches", "choosesOrDivides", str::to_owned, "Branch"), [1, 1]);
}

#[test]
fn a_null_check_is_implicit_until_it_has_failed() {
    let mut vm = FakeVm::new("readsTwice");
    let sites = optimise(&mut vm, "").1.code.info.sites;
    assert!(
        matches!(sites[..], [site] if matches!(site.kind, SiteKind::Trap { reason: Reason::Null, .. }) && site.pc < 16)
    );
    vm.trapped = Some(Reason::Null);
    assert!(optimise(&mut vm, "").0.contains("CallHelper(ThrowNull)"));
}

#[test]
fn facts_hold_in_an_equal_vm_and_not_in_a_changed_one() {
    let compilation = optimise(&mut FakeVm::new("local"), "").1;
    assert_eq!(compilation, optimise(&mut FakeVm::new("local"), "").1);
    let hold = |mut vm: FakeVm| compilation.facts.iter().all(|fact| fact.holds(&mut vm));
    let mut moved = FakeVm::new("local");
    moved.first_field += 4;
    assert_eq!([hold(FakeVm::new("local")), hold(moved)], [true, false]);
}
