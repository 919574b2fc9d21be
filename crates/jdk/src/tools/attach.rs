//! The attach socket, through which `jcmd`, `jstack`, `jmap`, `jinfo` and the Attach API reach the VM.
//!
//! The reply to a [`Request`] is a status on a line of its own, and then text.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process;
use std::time::Duration;

use dewar_counters::request::{self, Request};
use dewar_counters::{TEMPORARY, attach_request, attach_socket};
use dewar_runtime::{Cx, Thread, Throws, exceptions, throw, vm};
use parking_lot::Mutex;
use rustix::net::{Shutdown, shutdown, sockopt};

use super::{commands, memory};
use crate::management::{flags, thread_dump};

const FAILED: i32 = -1;
const BAD_VERSION: i32 = 101;

/// Requests are served in turn, so a client that falls silent is dropped.
const READ_PATIENCE: Duration = Duration::from_secs(2);
/// The reply may be going through a pager.
const WRITE_PATIENCE: Duration = Duration::from_secs(600);

static LISTENER: Mutex<Option<UnixListener>> = Mutex::new(None);

fn is_trusted(user: u32) -> bool {
    [rustix::process::geteuid().as_raw(), 0].contains(&user)
}

/// Whether the SIGQUIT that has arrived is a tool's, and not a wish for a thread dump.
pub fn is_requested() -> bool {
    let name = attach_request(process::id());
    let is_there = |directory| Path::new(directory).join(&name).symlink_metadata().is_ok_and(|it| is_trusted(it.uid()));
    !vm().options.flags.disable_attach_mechanism && [".", TEMPORARY].into_iter().any(is_there)
}

/// A socket that a killed VM with this process id has left would keep tools from asking. One that answers is this VM's, or
/// that of a VM in another container.
pub(super) fn remove_stale_socket() {
    let path = attach_socket(process::id());
    if UnixStream::connect(&path).is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused) {
        // If it stays, `listen` says so.
        let _ = fs::remove_file(path);
    }
}

/// The socket gets its name only when it is private, and never takes it from another.
fn bind() -> std::io::Result<UnixListener> {
    let path = attach_socket(process::id());
    let draft = path.with_added_extension("tmp");
    let _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    let named = fs::set_permissions(&draft, Permissions::from_mode(0o600)).and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(draft).and(named).map(|()| listener)
}

/// Starts to listen, or does so again if a cleaner of temporary files has removed the socket.
pub fn listen() {
    let mut current = LISTENER.lock();
    if vm().options.flags.disable_attach_mechanism || current.is_some() && attach_socket(process::id()).exists() {
        return;
    }
    super::remove_files_at_exit();
    remove_stale_socket();
    // This ends the old listener's thread.
    current.take().map(|old| shutdown(old, Shutdown::Both));
    let started = bind().and_then(|listener| {
        let own = listener.try_clone()?;
        *current = Some(listener);
        super::spawn("Attach Listener", move |thread| accept(thread, &own))
    });
    if let Err(error) = started {
        current.take().map(|_| fs::remove_file(attach_socket(process::id())));
        eprintln!("Dewar warning: tools cannot attach at {}: {error}", attach_socket(process::id()).display());
    }
}

pub(super) fn withdraw() {
    if LISTENER.try_lock_for(super::PERIOD).is_some_and(|listener| listener.is_some()) {
        let _ = fs::remove_file(attach_socket(process::id()));
    }
}

fn accept(thread: &'static Thread, listener: &UnixListener) {
    for connection in listener.incoming() {
        match connection {
            Ok(stream) => _ = serve(thread, &stream),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => return,
            // The process may be out of file descriptors.
            Err(_) => std::thread::sleep(super::PERIOD),
        }
    }
}

/// None if the client has gone, or is not to be served.
fn serve(thread: &'static Thread, mut stream: &UnixStream) -> Option<()> {
    sockopt::socket_peercred(stream).ok().filter(|peer| is_trusted(peer.uid.as_raw()))?;
    stream.set_read_timeout(Some(READ_PATIENCE)).and(stream.set_write_timeout(Some(WRITE_PATIENCE))).ok()?;
    let (status, text) = match request::read(stream)? {
        Request::Operation(operation, arguments) => thread.enter(|cx| answer(cx, &operation, &arguments)),
        Request::OtherVersion => (BAD_VERSION, String::new()),
    };
    // A slow reader must not hold up the next request.
    let (reply, mut own) = (format!("{status}\n{text}"), stream.try_clone().ok()?);
    const FITS_IN_SOCKET: usize = 32 << 10;
    if reply.len() <= FITS_IN_SOCKET {
        return stream.write_all(reply.as_bytes()).ok();
    }
    std::thread::Builder::new().spawn(move || own.write_all(reply.as_bytes())).ok().map(drop)
}

fn answer(cx: &mut Cx, operation: &str, arguments: &[String; 3]) -> (i32, String) {
    /// What finds out why a heap is full must work in one.
    const WITHOUT_JAVA: [&str; 7] =
        ["threaddump", "inspectheap", "dumpheap", "Thread.print", "GC.class_histogram", "GC.heap_dump", "GC.heap_info"];
    let name = if operation == "jcmd" { arguments[0].split_whitespace().next().unwrap_or_default() } else { operation };
    if !WITHOUT_JAVA.contains(&name) && !super::may_run_java(cx) {
        return (FAILED, "The heap is too full for this command\n".into());
    }
    match perform(cx, operation, arguments) {
        Ok(text) => (0, text),
        Err(_) => {
            (FAILED, cx.take_exception().map(|it| format!("{}\n", exceptions::describe(cx, it))).unwrap_or_default())
        }
    }
}

fn perform(cx: &mut Cx, operation: &str, [first, second, third]: &[String; 3]) -> Throws<String> {
    let only_live = |option: &str| option != "-all";
    match operation {
        "jcmd" => commands::execute(cx, first),
        "threaddump" => Ok(thread_dump::text(cx, first.contains('l'))),
        "properties" => commands::properties(cx, "serializePropertiesToByteArray"),
        "agentProperties" => commands::properties(cx, "serializeAgentPropertiesToByteArray"),
        "inspectheap" if second.is_empty() => Ok(memory::histogram(cx, only_live(first))),
        "inspectheap" => {
            let text = memory::histogram(cx, only_live(first));
            let file = dewar_runtime::heap_dump::create_private(second.as_ref());
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .map(|()| format!("Heap inspection file created: {second}\n"))
                .map_err(|error| throw!(cx, "java/io/IOException", "{second}: {error}"))
        }
        "dumpheap" => memory::dump(cx, first, only_live(second), !third.is_empty()),
        "printflag" => Ok(match flags::all().iter().find(|flag| flag.name == first) {
            Some(flag) => flag.option() + "\n",
            None => format!("no such flag '{first}'\n"),
        }),
        "setflag" => flags::change(cx, first, second).map(|()| String::new()),
        "load" => super::agent::load(cx, first, second == "true", third),
        _ => Err(throw!(cx, IllegalArgumentException, "Operation {operation} not recognized!")),
    }
}
