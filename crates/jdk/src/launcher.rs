//! The `dewar` command: what the JDK's own launcher does around `JNI_CreateJavaVM`. Its messages about programs, and its
//! help, come from the JDK's `sun.launcher.LauncherHelper`.

use std::os::unix::ffi::OsStrExt;

use dewar_home::Home;
use dewar_options::{Action, CommandLine, Error, Program, Stream, VmOptions, process_environment};
use dewar_runtime::{Class, Cx, Throws, Value, args, class, field, known, strings, vm};

use crate::jni::{invocation, objects};
use crate::platform::{
    self, exit,
    properties::{platform_string, platform_strings},
};

const HELPER: &str = "sun/launcher/LauncherHelper";

const FAILURE: i32 = 1;

/// Runs the command line, and ends the process.
pub fn main() -> ! {
    crate::image::make_if_asked();
    let home = Home::find().unwrap_or_else(|message| refuse(&Error::Launcher(message)));
    let mut line = CommandLine::parse(std::env::args_os().skip(1).collect(), home.version, &process_environment)
        .unwrap_or_else(|error| refuse(&error));
    line.notes.drain(..).for_each(|note| eprintln!("{note}"));
    if let Action::FullVersion(stream) = line.action {
        match stream {
            Stream::Out => platform::print(format_args!("openjdk {}\n", home.full_version)),
            Stream::Err => eprintln!("openjdk full version \"{}\"", home.full_version),
        }
        std::process::exit(0);
    }
    let options = VmOptions::parse(&line.vm_arguments, home.version, false, &process_environment)
        .unwrap_or_else(|error| refuse(&error));

    // The first thread's stack has the size that `ulimit -s` gives it, and grows only on demand.
    let builder =
        std::thread::Builder::new().stack_size(crate::lang::thread::stack_size(options.flags.thread_stack_size << 10));
    match builder.spawn(move || exit::halt(run(&line, options, home))) {
        Ok(_) => platform::signals::dispatch(),
        Err(error) => refuse(&Error::Initialisation(format!("Cannot create the main thread: {error}"))),
    }
}

fn refuse(error: &Error) -> ! {
    invocation::report(error);
    match error {
        Error::Option(_) => eprintln!(
            "Error: Could not create the Java Virtual Machine.\nError: A fatal exception has occurred. Program will exit."
        ),
        Error::Usage(_) => eprintln!("Run `dewar --help` for the options."),
        _ => {}
    }
    std::process::exit(FAILURE)
}

/// Gives the exit code.
fn run(line: &CommandLine, options: VmOptions, home: Home) -> i32 {
    let thread = invocation::create(options, home).unwrap_or_else(|error| refuse(&error));
    let code = thread.enter(|cx| {
        let outcome = act(cx, line);
        // The thread's handler gets what `main` throws, as the thread detaches.
        if outcome.is_err() {
            let _ = objects::describe_exception(cx);
        }
        outcome.unwrap_or(FAILURE)
    });
    invocation::detach();
    invocation::destroy();
    code
}

fn help<'s>(cx: &mut Cx<'s>, name: &str, descriptor: &str, arguments: &[Value]) -> Throws<Value<'s>> {
    let helper = class!(cx, HELPER)?;
    cx.call_named(helper, name, descriptor, arguments)
}

fn act(cx: &mut Cx, line: &CommandLine) -> Throws<i32> {
    if let Some(option) = &line.show_settings {
        let (option, flags) = (strings::from_str(cx, option)?, &vm().options.flags);
        let given = |name, size: usize| if flags.is_given(name) { size as i64 } else { 0 };
        let (initial, max) =
            (given("InitialHeapSize", flags.initial_heap_size), given("MaxHeapSize", flags.max_heap_size));
        let stack = (flags.thread_stack_size << 10) as i64;
        help(cx, "showSettings", "(ZLjava/lang/String;JJJ)V", args![true, option, initial, max, stack])?;
    }
    if line.show_resolved_modules {
        help(cx, "showResolvedModules", "()V", &[])?;
    }
    if let Some(stream) = line.show_version {
        print_version(cx, stream)?;
    }
    match &line.action {
        Action::Run(program) => return run_main(cx, program),
        Action::DryRun(program) => _ = load_main(cx, program)?,
        Action::Version(stream) | Action::FullVersion(stream) => print_version(cx, *stream)?,
        Action::Help(stream) => print_usage(cx, *stream)?,
        Action::Usage => return print_usage(cx, Stream::Err).map(|()| FAILURE),
        Action::ExtraHelp(stream) => {
            help(cx, "printXUsageMessage", "(Z)V", args![*stream == Stream::Err])?;
            match stream {
                Stream::Out => platform::print(format_args!("{}", dewar_options::flags_help())),
                Stream::Err => eprint!("{}", dewar_options::flags_help()),
            }
        }
        Action::ListModules => _ = help(cx, "listModules", "()V", &[])?,
        Action::DescribeModule(name) => {
            let name = platform_string(cx, name.as_bytes())?;
            help(cx, "describeModule", "(Ljava/lang/String;)V", args![name])?;
        }
        Action::ValidateModules => {}
    }
    Ok(0)
}

fn print_version(cx: &mut Cx, stream: Stream) -> Throws<()> {
    let class = class!(cx, "java/lang/VersionProps")?;
    let name = if class.declared_method(b"println", b"(Z)V").is_some() { "println" } else { "print" };
    cx.call_named(class, name, "(Z)V", args![stream == Stream::Err]).map(drop)
}

fn print_usage(cx: &mut Cx, stream: Stream) -> Throws<()> {
    let name = strings::from_str(cx, "dewar")?;
    help(cx, "initHelpMessage", "(Ljava/lang/String;)V", args![name])?;
    help(cx, "printHelpMessage", "(Z)V", args![stream == Stream::Err]).map(drop)
}

/// If there is no such program, the helper says so and exits.
fn load_main(cx: &mut Cx, program: &Program) -> Throws<&'static Class> {
    let name = platform_string(cx, program.name.as_bytes())?;
    let descriptor = "(ZILjava/lang/String;)Ljava/lang/Class;";
    let mirror = help(cx, "checkAndLoadMain", descriptor, args![true, program.kind as i32, name])?.object();
    cx.non_null(mirror).map(|mirror| Class::of_mirror(cx, mirror))
}

/// Whether the `main` that the helper has chosen is static, and whether it takes arguments.
fn kind_of_main(cx: &mut Cx) -> Throws<(bool, bool)> {
    let statics = class!(cx, HELPER)?.mirror(cx);
    Ok(match vm().feature {
        ..21 => (true, true),
        21 => {
            let bits = statics.get(cx, field!(HELPER, "mainType": i32));
            (bits & 2 == 0, bits & 1 == 0)
        }
        _ => (
            statics.get(cx, field!(HELPER, "isStaticMain": u8)) != 0,
            statics.get(cx, field!(HELPER, "noArgMain": u8)) == 0,
        ),
    })
}

fn run_main(cx: &mut Cx, program: &Program) -> Throws<i32> {
    let class = load_main(cx, program)?;
    let (is_static, takes_arguments) = kind_of_main(cx)?;
    let main =
        known::require_method(cx, class, "main", if takes_arguments { "([Ljava/lang/String;)V" } else { "()V" })?;
    let given = platform_strings(cx, &Vec::from_iter(program.arguments.iter().map(|text| text.as_bytes())))?;
    dewar_runtime::classes::init::initialise(cx, class)?;
    let call = |cx: &mut Cx| {
        let receiver = if is_static { None } else { Some(cx.construct(class, "()V", &[])?) };
        let arguments: Vec<_> = receiver.into_iter().chain(takes_arguments.then_some(given)).map(Value::from).collect();
        if is_static { cx.call(main, &arguments) } else { cx.call_virtual(main, &arguments) }.map(drop)
    };
    Ok(call(cx).map_or(FAILURE, |()| 0))
}
