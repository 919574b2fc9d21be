use std::fs;

use dewar_options::{Action, CommandLine, Decorator, Error, LogTarget, Mode, Program, ProgramKind, Stream, VmOptions};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn lookup(variables: Variables) -> impl Fn(&str) -> Option<String> {
    move |name| variables.iter().find(|(other, _)| *other == name).map(|(_, value)| value.to_string())
}

fn launch(line: &str, variables: Variables) -> Result<CommandLine, Error> {
    CommandLine::parse(line.split_whitespace().map(Into::into).collect(), 25, &lookup(variables))
}

fn vm_on(jdk: u32, line: &str, variables: Variables) -> Result<VmOptions, Error> {
    VmOptions::parse(&launch(line, variables)?.vm_arguments, jdk, false, &lookup(variables))
}

fn vm(line: &str) -> VmOptions {
    vm_on(25, line, &[]).unwrap()
}

fn run(kind: ProgramKind, name: &str, arguments: &[&str]) -> Action {
    Action::Run(Program { kind, name: name.into(), arguments: arguments.iter().map(Into::into).collect() })
}

#[test]
fn options_end_at_the_program() {
    let action = |line| launch(line, &[]).unwrap().action;
    assert_eq!(action("-cp x Main -cp @y"), run(ProgramKind::Class, "Main", &["-cp", "@y"]));
    assert_eq!(action("-jar -Xint a.jar -version"), run(ProgramKind::Jar, "a.jar", &["-version"]));
    assert_eq!(action("--module=m/a.B -ea"), run(ProgramKind::Module, "m/a.B", &["-ea"]));
    let compiler = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";
    assert_eq!(action("--source 21 script 1"), run(ProgramKind::Source, compiler, &["script", "1"]));
    assert_eq!(action("Absent.java"), run(ProgramKind::Class, "Absent.java", &[]));
    assert_eq!(action("--version Main"), Action::Version(Stream::Out));
    assert_eq!(action("-d java.sql Main"), Action::DescribeModule("java.sql".into()));
    assert_eq!(action("-Xint"), Action::Usage);
}

#[test]
fn the_last_class_path_wins_and_wildcards_name_jars() {
    let path = |line: &str| {
        vm_on(25, line, &[("CLASSPATH", "variable")]).unwrap().property("java.class.path").unwrap().to_owned()
    };
    assert_eq!(vm("Main").property("java.class.path"), Some("."));
    assert_eq!(path("Main"), "variable");
    assert_eq!(path("-cp a --class-path=b Main"), "b");
    assert_eq!(path("-cp a -jar b.jar"), "b.jar");
    let directory = tempfile::tempdir().unwrap();
    let name = directory.path().display();
    assert_eq!(path(&format!("-cp {name}/* Main")), format!("{name}/*"));
    fs::write(directory.path().join("a.jar"), "").unwrap();
    fs::write(directory.path().join("b.zip"), "").unwrap();
    assert_eq!(path(&format!("-cp x:{name}/*::y Main")), format!("x:{name}/a.jar::y"));
}

#[test]
fn argument_files_expand_in_place_and_do_not_nest() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "-Da='x y'\n-cp\n@path Main first").unwrap();
    let line = format!("@{} second", file.path().display());
    assert_eq!(launch(&line, &[]).unwrap().action, run(ProgramKind::Class, "Main", &["first", "second"]));
    assert_eq!((vm(&line).property("a"), vm(&line).property("java.class.path")), (Some("x y"), Some("@path")));
    assert_eq!(launch("@@Main", &[]).unwrap().action, run(ProgramKind::Class, "@Main", &[]));
}

#[test]
fn variables_surround_the_command_line() {
    let variables = [
        ("JAVA_TOOL_OPTIONS", "-Da=1 -Db=1 -Dc=1 -Dd=1"),
        ("JDK_JAVA_OPTIONS", "-Db=2 -Dc=2"),
        ("_JAVA_OPTIONS", "-Dd=4"),
    ];
    let options = vm_on(25, "-Dc=3 -Dd=3 Main", &variables).unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|name| options.property(name).unwrap()), ["1", "2", "3", "4"]);
    assert_eq!(options.notes[1], "Picked up _JAVA_OPTIONS: -Dd=4");
    for text in ["-jar a.jar", "Main", "-version", "'open"] {
        assert!(launch("Main", &[("JDK_JAVA_OPTIONS", text)]).is_err(), "{text}");
    }
}

#[test]
fn module_options_become_properties() {
    let options = vm("--add-opens a/b=c --add-opens=d/e=f -p mods --patch-module m=x:y -m m/a.B");
    assert_eq!(options.property("jdk.module.addopens.1"), Some("d/e=f"));
    assert_eq!(options.property("jdk.module.path"), Some("mods"));
    assert_eq!(options.property("jdk.module.main"), Some("m"));
    assert_eq!(options.patches, [("m".to_owned(), vec!["x".into(), "y".into()])]);
    assert_eq!(options.arguments[0], "--add-opens=a/b=c");
}

#[test]
fn sizes_and_modes() {
    let options = vm("-Xmx1g -XX:MaxHeapSize=128m -Xms64M -Xss2m -Xcomp -Xbatch -noverify");
    assert_eq!((options.heap_config().max, options.heap_config().initial), (128 << 20, 64 << 20));
    assert_eq!((options.flags.thread_stack_size, options.mode), (2048, Mode::Compiled));
    assert!(!options.flags.background_compilation && !options.flags.bytecode_verification_remote);
    for (line, megabytes) in
        [("-XX:MaxRAM=8g", 2048), ("-XX:MaxRAM=200m", 100), ("-XX:MaxRAM=400m", 126), ("-XX:MaxRAM=1g -Xms512m", 512)]
    {
        assert_eq!(vm(line).flags.max_heap_size >> 20, megabytes, "{line}");
    }
}

#[test]
fn assertions_go_by_the_most_specific_directive() {
    let assertions = vm("-ea -da:a... -ea:a.b... -da:a.b.C -da:...").assertions;
    let enabled = ["x.Y", "a.Y", "a.b.c.Y", "a.b.C", "ab.Y", "Y"].map(|class| assertions.enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, true, false]);
    assert!(!assertions.enabled("java.lang.String", true));
}

#[test]
fn logs_have_a_target_and_decorators() {
    let options = vm("-Xlog:gc*,safepoint:file=gc.log:tags,time:filecount=2 -verbose:class");
    assert!(options.verbose_gc && options.verbose_class);
    assert_eq!(options.logs[0].target, LogTarget::File("gc.log".into()));
    assert_eq!(options.logs[0].decorators, [Decorator::Time, Decorator::Tags]);
    assert!(options.notes[0].contains("safepoint"));
    assert!(!vm("-verbose:gc -Xlog:disable").verbose_gc);
}

#[test]
fn options_for_one_output_add_up() {
    let logs = vm("-Xlog:cache* -Xlog:gc -verbose:class -Xlog:gc=off").logs;
    assert_eq!(
        logs.iter().map(|log| [log.cache, log.cache_code, log.class_load, log.gc]).collect::<Vec<_>>(),
        [[true, true, true, false]]
    );
}

#[test]
fn fractions_of_memory_size_the_heap_where_the_jdk_has_them() {
    let flags = vm_on(17, "-XX:MaxRAM=8g -XX:MaxRAMFraction=2 -XX:InitialRAMFraction=8", &[]).unwrap().flags;
    assert_eq!([flags.max_heap_size, flags.initial_heap_size], [4 << 30, 1 << 30]);
    assert!(vm_on(17, "-XX:MaxRAMFraction=0", &[]).is_err() && vm_on(25, "-XX:MaxRAMFraction=2", &[]).is_err());
}

#[test]
fn tuning_is_silent_and_unkept_promises_are_not() {
    assert_eq!(
        vm("-XX:+UseG1GC -XX:CICompilerCount=2 -XX:-UseZGC -XX:-PrintCodeCache -XX:NativeMemoryTracking=off").notes,
        [""; 0]
    );
    for line in ["-XX:+UseZGC", "-XX:+PrintCodeCache", "-XX:StartFlightRecording", "-XX:-CompactStrings", "-Xcheck:jni"]
    {
        assert_eq!(vm(line).notes.len(), 1, "{line}");
    }
}

#[test]
fn compile_commands_add_up_in_either_notation() {
    let flags =
        vm("-XX:CompileCommand=exclude,a/B.run -XX:CompileCommand=exclude,c.D::get* -XX:CompileCommand=quiet").flags;
    let is_excluded =
        |class: &'static str, name: &'static str| flags.exclude_methods.lists(|| (class.as_bytes(), name.as_bytes()));
    assert_eq!(
        [is_excluded("a/B", "run"), is_excluded("c/D", "getX"), is_excluded("a/B", "getX")],
        [true, true, false]
    );
    assert!(!flags.inline_methods.lists(|| (b"a/B", b"run")));
}

#[test]
fn refusals_are_in_hotspot_s_words() {
    let refusal = |jdk, line| vm_on(jdk, line, &[]).unwrap_err().to_string();
    for (line, message) in [
        ("-XX:+NoSuchFlag", "Unrecognized VM option 'NoSuchFlag'"),
        ("-XX:+UseBiasedLocking", "Unrecognized VM option 'UseBiasedLocking'"),
        ("-XX:UseG1GC", "Missing +/- setting for VM option 'UseG1GC'"),
        ("-XX:+MaxHeapSize", "Unexpected +/- setting in VM option 'MaxHeapSize'"),
        ("-XX:CICompilerCount=x", "Improperly specified VM option 'CICompilerCount=x'"),
        ("-XX:MaxRAMPercentage=101", "Improperly specified VM option 'MaxRAMPercentage=101'"),
        ("-Xmx12q", "Invalid maximum heap size: -Xmx12q"),
        ("-Xmx1k", "Error occurred during initialization of VM\nToo small maximum heap"),
        ("-Xnonsense", "Unrecognized option: -Xnonsense"),
        ("--nonsense=1", "Unrecognized option: --nonsense=1"),
        ("-cp", "Error: -cp requires class path specification"),
        ("@absent", "Error: could not open `absent'"),
    ] {
        assert_eq!(refusal(25, line), message);
    }
    assert!(refusal(17, "-XX:+PrintAssembly").contains("is diagnostic"));
    assert!(vm_on(17, "-XX:-UseBiasedLocking -XX:+UnlockDiagnosticVMOptions -XX:+PrintAssembly", &[]).is_ok());
    assert!(vm_on(17, "-XX:+NoSuchFlag -XX:+IgnoreUnrecognizedVMOptions", &[]).is_ok());
}

#[test]
fn no_cut_of_an_option_makes_the_parser_panic() {
    let options =
        "-XX:+UseG1GC -XX:MaxRAM=值1g -Xlog:gc=info:file=é:t --patch-module=a=b -ea:a... -Xss1m -agentlib:a=b";
    for option in options.split(' ') {
        for (end, _) in option.char_indices() {
            let outcome = vm_on(25, &option[..end], &[]);
            assert!(outcome.is_ok() || !outcome.unwrap_err().to_string().is_empty());
        }
    }
}

#[test]
fn the_documented_flags_are_the_declared_ones() {
    let page = include_str!("../../../docs/options.md");
    let reference = dewar_options::reference();
    let (prose, _) = page.split_once(reference.lines().next().unwrap()).unwrap();
    expect_test::expect_file!["../../../docs/options.md"].assert_eq(&format!("{prose}{reference}"));
}
