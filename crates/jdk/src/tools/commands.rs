//! The diagnostic commands of `jcmd` and of the `DiagnosticCommand` bean. One entry gives a command its parser, its help and
//! its operation in the bean.

use std::ffi::CStr;
use std::fmt::Write;

use dewar_counters::printable;
use dewar_counters::request::{Form, Given, Parameter, parse, text, words};
use dewar_engine::jit;
use dewar_heap::Kind;
use dewar_runtime::code::{space, sweep};
use dewar_runtime::{Cx, Throws, Value, args, class, collect, strings, throw, vm};

use super::{agent, explain, memory, profiler};
use crate::boot;
use crate::management::{flags, thread_dump};
use crate::platform::properties::VM_NAME;

pub struct Command {
    pub name: &'static CStr,
    pub help: &'static CStr,
    pub impact: &'static CStr,
    pub parameters: &'static [Parameter],
    run: fn(&mut Cx, &Given) -> Throws<String>,
}

fn number(cx: &mut Cx, given: &Given, name: &str) -> Throws<Option<u64>> {
    let number = given.get(name).map(str::parse).transpose();
    number.map_err(|_| throw!(cx, IllegalArgumentException, "The option {name} takes a number"))
}

macro_rules! commands {
    ($($name:literal $impact:literal $help:literal [$($form:ident $parameter:literal $about:literal),*] $run:expr;)*) => {
        pub static COMMANDS: &[Command] = &[$(Command {
            name: $name,
            help: $help,
            impact: $impact,
            parameters: &[$(Parameter { name: $parameter, form: Form::$form, help: $about }),*],
            run: $run,
        }),*];
    };
}

fn silent<T>(_: T) -> String {
    String::new()
}

commands! {
    c"Cache.explain" c"Low" c"Say how much of this run has started hot, and why the rest has not." []
        |_, _| Ok(explain::text(true));
    c"Compiler.codecache" c"Low" c"Print the size of the code cache." [] |_, _| {
        let (size, used) = (space::code_limit() >> 10, space::code_used() >> 10);
        Ok(format!("CodeCache: size={size}Kb used={used}Kb free={}Kb\n", size.saturating_sub(used)))
    };
    c"Compiler.codelist" c"Medium" c"List compiled code: number (0 if from the cache), tier, method and addresses." [] |cx, _| {
        let line = |code: &dewar_runtime::code::Installed| {
            let (method, end) = (code.method().to_string(), code.start + code.size);
            format!("{} {} {} [{:#018x} - {end:#018x}]\n", code.id, code.tier, printable(&method), code.start)
        };
        Ok(sweep::all(cx).into_iter().map(line).collect())
    };
    c"Compiler.perfmap" c"Low" c"From now on, name all compiled code for Linux perf, in /tmp/perf-PID.map." []
        |cx, _| jit::start_perf_map(&sweep::all(cx)).map(silent).map_err(|error| throw!(cx, "java/io/IOException", "{error}"));
    c"Compiler.queue" c"Low" c"Print how many methods wait to be compiled." []
        |_, _| Ok(format!("{} compilations are waiting\n", jit::queue_length()));
    c"GC.class_histogram" c"High" c"Count the objects of each class." [
        Switch c"-all" c"Include dead objects, and do not collect first.",
        Setting c"-parallel" c"Accepted; one thread counts."
    ] |cx, given| Ok(memory::histogram(cx, !given.is_on("-all")));
    c"GC.finalizer_info" c"Medium" c"Count the objects that wait for their finalizer." [] |cx, _| memory::finalizer_queue(cx);
    c"GC.heap_dump" c"High" c"Write the heap in the HPROF format." [
        Required c"filename" c"A file that does not exist yet.",
        Switch c"-all" c"Include dead objects, and do not collect first.",
        Switch c"-overwrite" c"Remove the file first.",
        Setting c"-gz" c"Refused: dumps are not compressed.",
        Setting c"-parallel" c"Accepted; one thread writes."
    ] |cx, given| {
        let (path, compressed) = (dewar_options::with_pid(given.text("filename")), given.get("-gz").is_some());
        // If it stays, the dump fails and says so.
        (given.is_on("-overwrite") && !compressed).then(|| std::fs::remove_file(&path));
        memory::dump(cx, &path, !given.is_on("-all"), compressed)
    };
    c"GC.heap_info" c"Low" c"Print the sizes of the heap's spaces." [] |_, _| Ok(memory::heap_info());
    c"GC.run" c"High" c"Collect the whole heap." [] |cx, _| {
        collect::collect(cx, Kind::Full, "Diagnostic Command");
        Ok(String::new())
    };
    c"GC.run_finalization" c"Medium" c"Run the finalizers that are due." [] |cx, _| memory::run_finalizers(cx).map(silent);
    c"JVMTI.agent_load" c"Low" c"Load a Java agent or a native one." [
        Required c"library path" c"The jar or the library.",
        Optional c"agent option" c"The agent's options."
    ] |cx, given| match (given.text("library path"), given.get("agent option")) {
        (jar, None) if jar.ends_with(".jar") => agent::load(cx, "instrument", false, jar),
        (jar, Some(options)) if jar.ends_with(".jar") => agent::load(cx, "instrument", false, &format!("{jar}={options}")),
        (library, options) => agent::load(cx, library, true, options.unwrap_or_default()),
    };
    c"ManagementAgent.start" c"Low" c"Serve JMX on the network. Each option is a property of the JDK's agent." [
        Setting c"config.file" c"", Setting c"jmxremote.host" c"", Setting c"jmxremote.port" c"",
        Setting c"jmxremote.rmi.port" c"", Setting c"jmxremote.ssl" c"", Setting c"jmxremote.registry.ssl" c"",
        Setting c"jmxremote.authenticate" c"", Setting c"jmxremote.password.file" c"", Setting c"jmxremote.access.file" c"",
        Setting c"jmxremote.login.config" c"", Setting c"jmxremote.ssl.enabled.cipher.suites" c"",
        Setting c"jmxremote.ssl.enabled.protocols" c"", Setting c"jmxremote.ssl.need.client.auth" c"",
        Setting c"jmxremote.ssl.config.file" c"", Setting c"jmxremote.autodiscovery" c"", Setting c"jdp.port" c"",
        Setting c"jdp.address" c"", Setting c"jdp.source_addr" c"", Setting c"jdp.ttl" c"", Setting c"jdp.pause" c"",
        Setting c"jdp.name" c""
    ] |cx, given| agent::start_remote(cx, &given.0).map(silent);
    c"ManagementAgent.start_local" c"Low" c"Serve JMX to this machine's tools." []
        |cx, _| agent::call(cx, "startLocalManagementAgent", "()V", &[]).map(silent);
    c"ManagementAgent.status" c"Low" c"Print where JMX is served." [] |cx, _| {
        let status = agent::call(cx, "getManagementAgentStatus", "()Ljava/lang/String;", &[])?.object();
        Ok(status.map(|status| strings::to_string(cx, status)).unwrap_or_default() + "\n")
    };
    c"ManagementAgent.stop" c"Low" c"Stop serving JMX on the network." []
        |cx, _| agent::call(cx, "stopRemoteManagementAgent", "()V", &[]).map(silent);
    c"Profiler.start" c"Low" c"Start to sample stacks, in place of any profile that is under way." [
        Setting c"event" c"cpu, the default; alloc; or tiers, which only feeds the counters.",
        Setting c"seconds" c"When to give up, if nobody stops it. The default is 600."
    ] |cx, given| {
        let seconds = number(cx, given, "seconds")?.unwrap_or(600);
        profiler::start(cx, given.get("event").unwrap_or("cpu"), std::time::Duration::from_secs(seconds)).map(silent)
    };
    c"Profiler.stop" c"Low" c"Stop sampling, and print the stacks in collapsed form." [] |cx, _| profiler::stop(cx);
    c"System.trim_native_heap" c"Low" c"Give the C heap's free memory back to the system." []
        // SAFETY: the call has no preconditions.
        |cx, _| Ok(silent(cx.blocked(|| unsafe { libc::malloc_trim(0) })));
    c"Thread.dump_to_file" c"Medium" c"Write the stacks of all threads, virtual ones too. It needs JDK 21." [
        Required c"filepath" c"A file that does not exist yet.",
        Switch c"-overwrite" c"Replace the file.",
        Setting c"-format" c"plain or json."
    ] dump_threads_to_file;
    c"Thread.print" c"Medium" c"Print the stacks of the platform threads, and find deadlocks." [
        Switch c"-l" c"Also list the locks of java.util.concurrent that each thread holds.",
        Switch c"-e" c"Accepted; it adds nothing."
    ] |cx, given| Ok(thread_dump::text(cx, given.is_on("-l")));
    c"VM.classloader_stats" c"Low" c"Print each class loader's classes and metadata." [] |cx, _| Ok(memory::loader_statistics(cx));
    c"VM.command_line" c"Low" c"Print the command line." [] |_, _| Ok(command_line());
    c"VM.dynlibs" c"Low" c"Print the process's mappings." []
        |cx, _| std::fs::read("/proc/self/maps").map(|maps| String::from_utf8_lossy(&maps).into()).map_err(|error| throw!(cx, "java/io/IOException", "{error}"));
    c"VM.flags" c"Low" c"Print the flags that were set." [Switch c"-all" c"Print every flag."] |_, given| {
        let flags = vm().current_flags();
        Ok(if given.is_on("-all") { flags.table() } else { flags.command_line() })
    };
    c"VM.info" c"Low" c"Print the version, the command line and the heap's sizes." []
        |_, _| Ok([version(), command_line(), memory::heap_info()].join("\n"));
    c"VM.set_flag" c"Low" c"Change HeapDumpOnOutOfMemoryError or HeapDumpPath." [
        Required c"flag name" c"The flag.",
        Optional c"string value" c"Its new value."
    ] |cx, given| flags::change(cx, given.text("flag name"), given.text("string value")).map(silent);
    c"VM.system_properties" c"Low" c"Print the system properties." [] |cx, _| properties(cx, "serializePropertiesToByteArray");
    c"VM.uptime" c"Low" c"Print how long the VM has run." [Switch c"-date" c"Put the date and time in front."] |_, given| {
        let date = if given.is_on("-date") { dewar_runtime::log::local_time(c"%Y-%m-%dT%H:%M:%S%z: ") } else { String::new() };
        Ok(format!("{date}{:.3} s\n", vm().started.elapsed().as_secs_f64()))
    };
    c"VM.version" c"Low" c"Print the versions of the VM and the JDK." [] |_, _| Ok(version());
    c"help" c"Low" c"List the commands, or describe one." [Optional c"command name" c"The command to describe."] help;
}

fn version() -> String {
    let jdk = &boot::home().full_version;
    let short = jdk.split(['+', '-']).next().unwrap_or_default();
    format!("{VM_NAME} version {jdk} (Dewar {})\nJDK {short}\n", env!("CARGO_PKG_VERSION"))
}

fn command_line() -> String {
    let options = &vm().options;
    let [command, class_path, launcher] = ["sun.java.command", "java.class.path", "sun.java.launcher"]
        .map(|name| options.property(name).unwrap_or("<unknown>"));
    let arguments = if options.arguments.is_empty() {
        String::new()
    } else {
        format!("jvm_args: {} \n", options.arguments.join(" "))
    };
    format!(
        "VM Arguments:\n{arguments}java_command: {command}\njava_class_path (initial): {class_path}\nLauncher Type: {launcher}\n"
    )
}

/// The text that a static method gives as a `byte[]`.
fn call_for_text(
    cx: &mut Cx,
    class: &'static dewar_runtime::Class,
    name: &str,
    descriptor: &str,
    arguments: &[Value],
) -> Throws<String> {
    let bytes = cx.call_named(class, name, descriptor, arguments)?.object();
    Ok(String::from_utf8_lossy(cx.non_null(bytes)?.elements(cx)).into_owned())
}

/// `name` is the method that writes them. It escapes all that is not ASCII.
pub(super) fn properties(cx: &mut Cx, name: &str) -> Throws<String> {
    let support = class!(cx, "jdk/internal/vm/VMSupport")?;
    call_for_text(cx, support, name, "()[B", &[])
}

fn dump_threads_to_file(cx: &mut Cx, given: &Given) -> Throws<String> {
    let name = match given.get("-format") {
        _ if vm().feature < 21 => return Err(throw!(cx, IllegalArgumentException, "This command needs JDK 21")),
        Some("json") => "dumpThreadsToJson",
        _ => "dumpThreads",
    };
    let (dumper, path) = (class!(cx, "jdk/internal/vm/ThreadDumper")?, strings::from_str(cx, given.text("filepath"))?);
    call_for_text(cx, dumper, name, "(Ljava/lang/String;Z)[B", args![path, given.is_on("-overwrite")])
}

fn help(cx: &mut Cx, given: &Given) -> Throws<String> {
    let Some(name) = given.get("command name") else {
        let names: String = COMMANDS.iter().map(|command| format!("{}\n", text(command.name))).collect();
        return Ok(format!(
            "The following commands are available:\n{names}\nFor more about one, use 'help <command>'.\n"
        ));
    };
    let command = find(cx, name)?;
    let mut help = format!("{name}\n{}\n\nImpact: {}\n\n", text(command.help), text(command.impact));
    for parameter in command.parameters {
        let (name, about) = (text(parameter.name), text(parameter.help));
        let _ = match parameter.form {
            Form::Switch => writeln!(help, "\t{name}  {about}"),
            Form::Setting => writeln!(help, "\t{name}=VALUE  {about}"),
            Form::Required => writeln!(help, "\t<{name}>  {about}"),
            Form::Optional => writeln!(help, "\t[<{name}>]  {about}"),
        };
    }
    Ok(help)
}

fn lookup(name: &str) -> Result<&'static Command, String> {
    COMMANDS.iter().find(|command| text(command.name) == name).ok_or_else(|| match name.starts_with("JFR.") {
        true => "Dewar has no flight recorder; `dewarctl profile` samples a VM".into(),
        false => "Unknown diagnostic command".into(),
    })
}

pub fn find(cx: &mut Cx, name: &str) -> Throws<&'static Command> {
    lookup(name).map_err(|fault| throw!(cx, IllegalArgumentException, "{fault}"))
}

/// The command that a line names, and its parameters.
pub fn understand(line: &str) -> Result<(&'static Command, Given), String> {
    let words = words(line).ok_or("A quote is not closed")?;
    let (name, words) = words.split_first().map_or(("help", &[][..]), |(name, words)| (name, words));
    let command = lookup(name)?;
    Ok((command, parse(command.parameters, words)?))
}

pub fn execute(cx: &mut Cx, line: &str) -> Throws<String> {
    let (command, given) = understand(line).map_err(|fault| throw!(cx, IllegalArgumentException, "{fault}"))?;
    (command.run)(cx, &given)
}
