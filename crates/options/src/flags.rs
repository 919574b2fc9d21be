//! The `-XX` flags that Dewar acts on. One line here gives a flag its field, its parser, its help and its row in
//! `-XX:+PrintFlagsFinal` and `docs/options.md`.

use crate::value::{FlagType, MethodFilter, Misuse, Setting, Value};

/// A flag and its present value.
#[derive(Clone, Debug)]
pub struct FlagInfo {
    pub name: &'static str,
    pub help: &'static str,
    pub value: Value,
    /// Whether an option set it.
    pub given: bool,
}

macro_rules! flags {
    ($($name:ident $field:ident: $type:ty = $default:expr, $(in $range:expr,)? $help:literal;)*) => {
        #[derive(Clone, Debug)]
        pub struct Flags {
            $(#[doc = $help] pub $field: $type,)*
            given: Vec<&'static str>,
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($field: $default,)* given: Vec::new() }
            }
        }

        impl Flags {
            /// None if there is no such flag.
            pub(crate) fn set(&mut self, name: &str, setting: Setting) -> Option<Result<(), Misuse>> {
                match name {
                    $(stringify!($name) => Some(<$type>::from_setting(setting).and_then(|value| {
                        $(if !($range).contains(&value) {
                            return Err(Misuse::BadValue);
                        })?
                        self.$field = value;
                        self.given.push(stringify!($name));
                        Ok(())
                    })),)*
                    _ => None,
                }
            }

            /// In the table's order.
            pub fn list(&self) -> Vec<FlagInfo> {
                let info = |name, help, value| FlagInfo { name, help, value, given: self.is_given(name) };
                vec![$(info(stringify!($name), $help, self.$field.value()),)*]
            }
        }
    };
}

impl Flags {
    /// The flags that tools may change in a running VM.
    pub const CHANGEABLE: [&str; 2] = ["HeapDumpOnOutOfMemoryError", "HeapDumpPath"];

    pub fn change(&mut self, name: &str, value: &str) -> Result<(), String> {
        if !Self::CHANGEABLE.contains(&name) {
            return Err(format!("only {} can be changed", Self::CHANGEABLE.join(" and ")));
        }
        let switch = [("true", true), ("1", true), ("false", false), ("0", false)].into_iter().find(|it| it.0 == value);
        let mut settings = [Setting::Assign(value)].into_iter().chain(switch.map(|it| Setting::Switch(it.1)));
        let is_set = settings.any(|setting| self.set(name, setting) == Some(Ok(())));
        is_set.then_some(()).ok_or(format!("{name} cannot be {value:?}"))
    }

    /// Whether an option set the flag of this name.
    pub fn is_given(&self, name: &str) -> bool {
        self.given.contains(&name)
    }
}

flags! {
    // Memory
    MaxHeapSize max_heap_size: usize = 0, "The heap's largest size (-Xmx). The default follows from MaxRAMPercentage.";
    InitialHeapSize initial_heap_size: usize = 0, "The heap may grow to this size without a full collection (-Xms).";
    NewSize new_size: usize = 0, "The young generation's smallest size (-Xmn sets it and MaxNewSize).";
    MaxNewSize max_new_size: usize = 0, "The young generation's largest size.";
    NewRatio new_ratio: usize = 2, "The young generation takes at most 1 / (NewRatio + 1) of the heap.";
    SurvivorRatio survivor_ratio: usize = 4, in 1.., "Eden's size as a multiple of one survivor space's.";
    MaxTenuringThreshold max_tenuring_threshold: usize = 5, in 0..=16, "How many young collections an object survives before it is promoted.";
    PretenureSizeThreshold pretenure_size_threshold: usize = 0, "Objects of this many bytes and more start in the old generation.";
    MaxGCPauseMillis max_gc_pause_millis: usize = 0, "If positive, the young generation shrinks when its collections take longer.";
    ParallelGCThreads parallel_gc_threads: usize = 0, "The most threads that collect together. The default is one for each processor.";
    AlwaysPreTouch always_pre_touch: bool = false, "Take the initial heap's pages from the system at the start, and give none back.";
    MaxRAM max_ram: usize = 0, "The memory that the percentages refer to. The default is the machine's or the container's.";
    MaxRAMPercentage max_ram_percentage: f64 = 25.0, in 0.0..=100.0, "The default maximum heap, as a share of memory.";
    MinRAMPercentage min_ram_percentage: f64 = 50.0, in 0.0..=100.0, "The same, where that share would be below 125 MB.";
    InitialRAMPercentage initial_ram_percentage: f64 = 0.0, in 0.0..=100.0, "The default InitialHeapSize, as a share of memory.";
    MaxDirectMemorySize max_direct_memory_size: usize = 0, "The limit on direct buffers. The default is the heap's largest size.";
    MaxMetaspaceSize max_metaspace_size: usize = 0, "If positive, the limit on classes' metadata.";
    SoftRefLRUPolicyMSPerMB soft_ref_lru_policy_ms_per_mb: usize = 1000, "How many milliseconds an unused soft reference lasts, for each free megabyte.";
    DisableExplicitGC disable_explicit_gc: bool = false, "System.gc() does nothing.";
    ExitOnOutOfMemoryError exit_on_out_of_memory_error: bool = false, "Exit with code 3 at the first OutOfMemoryError.";
    CrashOnOutOfMemoryError crash_on_out_of_memory_error: bool = false, "Abort with a crash report at the first OutOfMemoryError.";
    HeapDumpOnOutOfMemoryError heap_dump_on_out_of_memory_error: bool = false, "Write the heap to an HPROF file at the first OutOfMemoryError.";
    HeapDumpPath heap_dump_path: String = String::new(), "That file, or a directory for it; %p stands for the process id. The default is `java_pid%p.hprof`.";
    OnOutOfMemoryError on_out_of_memory_error: String = String::new(), "Shell commands to run at the first OutOfMemoryError, separated by `;`; %p stands for the process id.";
    IdleCollectionMillis idle_collection_millis: usize = 10_000, "Collect, and give memory back, after this long with next to no allocation; 0 for never.";
    UseContainerSupport use_container_support: bool = true, "Obey the control group's limits on memory and processors.";
    ActiveProcessorCount active_processor_count: isize = -1, "If positive, the number of processors to use and report.";

    // The runtime
    ThreadStackSize thread_stack_size: usize = 1024, in 0..=1 << 20, "A thread's stack, in KB (-Xss).";
    BytecodeVerificationRemote bytecode_verification_remote: bool = true, "Verify the classes of every loader but the boot loader.";
    BytecodeVerificationLocal bytecode_verification_local: bool = false, "Verify the boot loader's classes.";
    MaxJavaStackTraceDepth max_java_stack_trace_depth: usize = 1024, "The most frames in an exception's stack trace; 0 for all.";
    ShowCodeDetailsInExceptionMessages show_code_details_in_exception_messages: bool = true, "A NullPointerException says what was null.";
    ReduceSignalUsage reduce_signal_usage: bool = false, "Leave SIGHUP, SIGINT, SIGQUIT and SIGTERM alone (-Xrs).";
    MaxFDLimit max_fd_limit: bool = true, "Raise the limit on open files to its maximum.";
    ErrorFile error_file: String = String::new(), "A file that gets a copy of the crash report; %p stands for the process id.";

    // Tools
    UsePerfData use_perf_data: bool = true, "Publish counters for jps, jstat and `dewarctl top`.";
    PerfDisableSharedMem perf_disable_shared_mem: bool = false, "The same as -XX:-UsePerfData.";
    DisableAttachMechanism disable_attach_mechanism: bool = false, "Let no tool attach.";
    StartAttachListener start_attach_listener: bool = false, "Listen for tools from the start, and not only when one asks.";
    ManagementServer management_server: bool = false, "Start the JDK's JMX agent, as any property com.sun.management.* does.";
    ProfileFile profile_file: String = String::new(), "Sample the whole run, and write its collapsed stacks to this new file; %p stands for the process id.";
    ProfileEvent profile_event: String = "cpu".into(), "What ProfileFile samples: cpu or alloc.";

    // The compiler
    BackgroundCompilation background_compilation: bool = true, "Compile on other threads while the program runs (off with -Xbatch).";
    TieredCompilation tiered_compilation: bool = true, "When off, -Xcomp goes straight to optimised code.";
    TieredStopAtLevel tiered_stop_at_level: usize = 4, "The highest tier: 1 for quick code, 2 with counters, 3 with profiles, 4 for optimised code.";
    Tier3InvocationThreshold tier3_invocation_threshold: usize = 200, "Interpreted calls before a method gets quick code.";
    Tier3BackEdgeThreshold tier3_back_edge_threshold: usize = 2000, "Interpreted loop iterations before a method gets quick code.";
    Tier4InvocationThreshold tier4_invocation_threshold: usize = 4000, "Profiled calls before a method is optimised.";
    Tier4BackEdgeThreshold tier4_back_edge_threshold: usize = 20000, "Profiled loop iterations before a method is optimised.";
    UseCounterDecay use_counter_decay: bool = true, "Let old calls count for less, so that a method that is only ever called now and then stays interpreted.";
    CounterHalfLifeTime counter_half_life_time: usize = 30, "The seconds after which calls count half.";
    CICompilerCount ci_compiler_count: usize = 0, "The most compiler threads, of which a third make quick code; at least one of each kind. 0 chooses by the number of processors.";
    ExcludeMethods exclude_methods: MethodFilter = MethodFilter::default(), "Methods that are neither compiled nor inlined, written as for TraceMethods. CompileCommand=exclude adds one.";
    DontInlineMethods dont_inline_methods: MethodFilter = MethodFilter::default(), "Methods that are not inlined. CompileCommand=dontinline adds one.";
    InlineMethods inline_methods: MethodFilter = MethodFilter::default(), "Methods that are inlined whatever their size. CompileCommand=inline adds one.";
    UseOnStackReplacement use_on_stack_replacement: bool = true, "Move a running loop into compiled code.";
    OmitStackTraceInFastThrow omit_stack_trace_in_fast_throw: bool = true, "An implicit exception that optimised code keeps throwing has no message or trace.";
    ReservedCodeCacheSize reserved_code_cache_size: usize = 240 << 20, in 256 << 10.., "The most compiled code; at most 256 MB. When it is reached, the oldest code makes room.";
    UseAVX use_avx: usize = 3, "The vector instructions that compiled code may use, if the processor has them: 0 for SSE4.2 alone, 1 for AVX, 2 for AVX2, 3 for AVX-512.";
    PrintCompilation print_compilation: bool = false, "Print a line for each compilation.";
    PrintInlining print_inlining: bool = false, "Print each decision to inline a call, or not to.";
    CITime ci_time: bool = false, "Print the compiler's totals at exit: time, code, bail-outs and deoptimisations.";

    // Debugging Dewar
    TraceMethods trace_methods: MethodFilter = MethodFilter::default(), "The methods that TraceBytecodes, PrintIR and PrintCode show, as in `java.lang.String::index*,Main`. The default is all.";
    TraceBytecodes trace_bytecodes: bool = false, "Print the operand stack and the locals after each interpreted instruction.";
    PrintIR print_ir: bool = false, "Print the compiler's IR after each pass.";
    PrintCode print_code: bool = false, "Disassemble compiled code.";
    SkipPasses skip_passes: String = String::new(), "The compiler's passes to leave out, separated by commas.";
    CompileOnlyMethods compile_only_methods: MethodFilter = MethodFilter::default(), "The methods that may be compiled, written as for TraceMethods. The default is all. CompileCommand=compileonly adds one.";
    CompileLimit compile_limit: usize = 0, "Make no more than this many compilations, to bisect a fault; 0 for no limit.";
    FailCompilation fail_compilation: usize = 0, "Make the compiler fail in the compilation with this number, to test that the program goes on.";
    DeoptimizeEvery deoptimize_every: usize = 0, "Deoptimise the caller at every Nth call of the runtime by compiled code; 0 for never.";
    VerifyIR verify_ir: bool = false, "Check the compiler's IR after each pass, and its register allocation and stack maps.";
    ExpandCallSites expand_call_sites: bool = true, "Link lambdas, string concatenation, record methods and pattern switches without the JDK's generators.";
    EnableDynamicAgentLoading enable_dynamic_agent_loading: bool = true, "Let tools load agents into the running VM.";
    LoadClassesDirectly load_classes_directly: bool = true, "Find and define the classes of the built-in loaders and of URLClassLoader without running their code.";
    FinishCompiling finish_compiling: bool = false, "At exit, optimise every method that has a profile and save all, however long it takes. `dewarctl warm` sets it.";
    CompileLinkedClasses compile_linked_classes: bool = false, "With FinishCompiling, also give profiling code to every method of the linked classes that a URLClassLoader has loaded. `dewarctl warm` sets it for jars.";
    ProfileAgainMillis profile_again_millis: usize = 10_000, "How long a run must last before its hottest stored code is profiled and compiled again.";
    VerifyStoredCode verify_stored_code: bool = false, "Compile each stored method again from its facts and the live classes, and stop unless the code is the same. Such runs share code only with each other.";
    VerifyHeap verify_heap: bool = false, "Check the whole heap before and after each collection.";
    CollectEvery collect_every: usize = 0, "If positive, collect after every so many allocations.";
    PerfMap perf_map: bool = false, "Name generated code for Linux perf, in /tmp/perf-PID.map.";

    // The options themselves
    PrintFlagsFinal print_flags_final: bool = false, "Print these flags and their values.";
    PrintCommandLineFlags print_command_line_flags: bool = false, "Print the flags that options set, and the heap's size.";
    PrintWarnings print_warnings: bool = true, "Say on standard error which options are not honoured.";
    IgnoreUnrecognizedVMOptions ignore_unrecognized_vm_options: bool = false, "Skip unknown options instead of refusing them.";
    UnlockDiagnosticVMOptions unlock_diagnostic_vm_options: bool = false, "Accept HotSpot's diagnostic flags.";
    UnlockExperimentalVMOptions unlock_experimental_vm_options: bool = false, "Accept HotSpot's experimental flags.";
}
