//! A slice of each reader's fuzzing, with random changes in place of guided ones.

use dewar_assembler::Mutator;

fn check(name: &str, inputs: u64) {
    let reader = dewar_readers::find(name).unwrap();
    let samples = (reader.samples)();
    assert!(samples.iter().all(|sample| (reader.read)(sample)), "a sample is refused");
    let accepts = |&seed: &u64| {
        let input = Mutator::new(seed).mutate(&samples[seed as usize % samples.len()]);
        std::panic::catch_unwind(|| (reader.read)(&input)).unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let accepted = (0..inputs).filter(accepts).count() as u64;
    assert!((inputs / 100..inputs - inputs / 100).contains(&accepted), "{accepted} of {inputs} were accepted");
}

#[test]
fn classes() {
    check("classes", 40_000);
}

#[test]
fn cache() {
    check("cache", 1000);
}

#[test]
fn entries() {
    check("entries", 40_000);
}

#[test]
fn a_name_cannot_nest_until_the_stack_is_full() {
    let profile = [&[0, 0, 0, 0, 1, 0, 0, 0][..], &vec![1; 1 << 20]].concat();
    assert!(!dewar_engine::jit::is_profile(&profile));
}

#[test]
fn options() {
    check("options", 5000);
}

#[test]
fn attach() {
    check("attach", 20_000);
}

#[test]
fn a_jars_summary_must_hold_its_table() {
    let is_entry = dewar_cache::classes::is_entry;
    assert!(is_entry(&[0, 0, 0, 0, 0, 0]));
    assert!(!is_entry(&[0]) && !is_entry(&[0, 1, 0, 0, 0, 0]) && !is_entry(&[0, 200, 0, 0, 0, 0]));
}

#[test]
fn an_images_notes_must_name_the_main_thread() {
    use dewar_jdk::image::notes::Notes;
    let is_read = |threads| {
        Notes::decode(&Notes { names: Vec::new(), holes: Vec::new(), calls: Vec::new(), threads }.encode()).is_some()
    };
    assert!(is_read(vec![7]) && !is_read(Vec::new()));
}
