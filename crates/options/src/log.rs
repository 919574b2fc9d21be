//! `-Xlog:selections:output:decorators:options`, of which Dewar writes the tags `gc`, `class+load`, `cache` and `cache+code`.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogTarget {
    Stdout,
    Stderr,
    /// The name may hold `%p` (the process id) and `%t` (the time of the start).
    File(String),
}

/// What precedes a message, in the order of printing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

const DECORATORS: [(&str, &str, Decorator); 12] = [
    ("time", "t", Decorator::Time),
    ("utctime", "utc", Decorator::UtcTime),
    ("uptime", "u", Decorator::Uptime),
    ("timemillis", "tm", Decorator::TimeMillis),
    ("uptimemillis", "um", Decorator::UptimeMillis),
    ("timenanos", "tn", Decorator::TimeNanos),
    ("uptimenanos", "un", Decorator::UptimeNanos),
    ("hostname", "hn", Decorator::Hostname),
    ("pid", "p", Decorator::Pid),
    ("tid", "ti", Decorator::Tid),
    ("level", "l", Decorator::Level),
    ("tags", "tg", Decorator::Tags),
];

/// One output and what goes to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub target: LogTarget,
    pub decorators: Vec<Decorator>,
    pub gc: bool,
    pub class_load: bool,
    pub cache: bool,
    pub cache_code: bool,
}

impl Log {
    /// Applies what follows `-Xlog:` to the log of the output that it names, which may be a new one. Gives the selections that ask
    /// for messages which Dewar does not write.
    pub(crate) fn add<'a>(logs: &mut Vec<Self>, text: &'a str) -> Option<Vec<&'a str>> {
        let mut parts = text.splitn(4, ':');
        let mut part = |default| parts.next().filter(|part| !part.is_empty()).unwrap_or(default);
        let (selections, output, decorators) = (part("all"), part("stdout"), part("uptime,level,tags"));
        let target = match output {
            "stdout" | "#0" => LogTarget::Stdout,
            "stderr" | "#1" => LogTarget::Stderr,
            _ => LogTarget::File(output.strip_prefix("file=").unwrap_or(output).trim_matches('"').to_owned()),
        };
        let named = |name| DECORATORS.iter().find(|(long, short, _)| [*long, *short].contains(&name)).map(|row| row.2);
        let mut decorators: Vec<_> =
            decorators.split(',').filter(|&name| name != "none").map(named).collect::<Option<_>>()?;
        decorators.sort();

        if logs.iter().all(|log| log.target != target) {
            logs.push(Self {
                target: target.clone(),
                decorators: Vec::new(),
                gc: false,
                class_load: false,
                cache: false,
                cache_code: false,
            });
        }
        let log = logs.iter_mut().find(|log| log.target == target)?;
        log.decorators = decorators;
        let mut unwritten = Vec::new();
        for selection in selections.split(',') {
            let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
            let on = match level.to_ascii_lowercase().as_str() {
                "trace" | "debug" | "info" => true,
                "warning" | "error" | "off" => false,
                _ => return None,
            };
            match tags {
                "all" => (log.gc, log.class_load, log.cache) = (on, on, on),
                "cache" => log.cache = on,
                "cache+code" => log.cache_code = on,
                "cache*" => (log.cache, log.cache_code) = (on, on),
                "gc" | "gc*" => log.gc = on,
                "class+load" | "class+load*" | "class*" => log.class_load = on,
                _ if on => unwritten.push(tags),
                _ => {}
            }
        }
        Some(unwritten)
    }
}
