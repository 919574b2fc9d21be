//! Command lines, with their words parted by NUL. The first word is the text of the environment's variables of options.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use dewar_options::{CommandLine, Flags, VmOptions, split_file};

pub fn samples() -> Vec<Vec<u8>> {
    let lines = [
        "-Da='b c' -Xss2m|-Xmx1g|-Xms64m|-Xmn8m|-ea:p...|-da|-cp|a:b.jar|--add-opens|m/p=ALL-UNNAMED|-verbose:gc|Main|x",
        "|-XX:MaxRAMPercentage=12.5|-XX:+UseG1GC|-XX:CompileCommand=compileonly,a.B::c*|-javaagent:a.jar=b|-jar|a.jar",
        "|-Xlog:gc*,class+load=debug:file=a.log:uptime,tags|--source=17|--enable-preview|-p|m|--patch-module=m=d|A.java",
    ];
    let flags = Flags::default().list().into_iter().map(|flag| format!("|{}|Main", flag.option()));
    lines.map(String::from).into_iter().chain(flags).map(|line| line.replace('|', "\0").into_bytes()).collect()
}

pub fn read(bytes: &[u8]) -> bool {
    split_file(bytes);
    let text = String::from_utf8_lossy(bytes).replace(['"', '\''], "");
    // These would read whatever file or directory the input names.
    if ["@", "OptionsFile", "Flags=", "/*"].iter().any(|part| text.contains(part)) {
        return false;
    }
    let mut words = bytes.split(|&byte| byte == 0);
    let variable = String::from_utf8_lossy(words.next().unwrap_or_default());
    let environment = |name: &str| name.contains("OPTIONS").then(|| variable.to_string());
    let (words, jdk) = (words.map(|word| OsString::from_vec(word.to_vec())).collect(), [17, 21, 25][bytes.len() % 3]);
    let line = CommandLine::parse(words, jdk, &environment);
    let options = line.and_then(|line| VmOptions::parse(&line.vm_arguments, jdk, false, &environment));
    options.inspect(|options| _ = std::hint::black_box((options.heap_config(), options.flags.command_line()))).is_ok()
}
