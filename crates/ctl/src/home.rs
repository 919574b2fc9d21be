//! `dewarctl home`: makes a JDK directory in which every tool, and every VM that a tool starts, is Dewar.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command as Process, ExitCode};

use clap::{Arg, ArgMatches, Command, value_parser};
use dewar_home::{Home, Overlay};
use dewar_store::maintenance::{self, Kind};

use crate::at;

/// An image is specific to the locale. These are the usual ones of containers and servers; the user's own is added.
const LOCALES: [&str; 3] = ["C", "C.UTF-8", "en_US.UTF-8"];

pub fn command() -> Command {
    let path = |name: &'static str| Arg::new(name).value_parser(value_parser!(PathBuf));
    Command::new("home")
        .about("Makes or refreshes a directory to use as JAVA_HOME, in which java and all tools run on Dewar")
        .arg(path("DIR").required(true))
        .arg(
            path("jdk")
                .long("jdk")
                .value_name("JDK")
                .help("The real JDK. The default is DIR's last, else the one that dewar uses"),
        )
}

/// A link that the user has named is kept as it is, so that the overlay follows where it points later.
fn choose_jdk(named: Option<&PathBuf>, overlay: &Overlay) -> io::Result<Home> {
    let last = || fs::read_link(overlay.origin()).ok().filter(|jdk| jdk.exists());
    let path = match named.cloned().or_else(last) {
        Some(path) => std::path::absolute(path)?,
        None => Home::find().map_err(io::Error::other)?.path,
    };
    let path = fs::read_link(Overlay(path.clone()).origin()).unwrap_or(path);
    Home::at(&path).map_err(|message| io::Error::other(message.trim_start_matches("Error: ")))
}

/// Removes what an earlier run has made. Files that the user has put elsewhere than in `bin` stay.
fn clear(overlay: &Overlay) -> io::Result<()> {
    for folder in overlay.folders() {
        for entry in fs::read_dir(&folder).into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_symlink() || folder == overlay.0.join("bin") && entry.file_type()?.is_file() {
                fs::remove_file(entry.path()).map_err(at(&entry.path()))?;
            }
        }
    }
    maintenance::clear(&overlay.layer()).map(drop)
}

fn link(overlay: &Overlay, jdk: &Home) -> io::Result<()> {
    overlay.folders().try_for_each(|folder| fs::create_dir_all(&folder).map_err(at(&folder)))?;
    symlink(&jdk.path, overlay.origin())?;
    symlink(&jdk.full_version, overlay.stamp())?;
    symlink(crate::dewar()?, overlay.vm())?;
    for entry in Overlay::entries(&jdk.path) {
        let (from, to) = (jdk.path.join(&entry), overlay.0.join(&entry));
        // A launcher resolves its own path, so a link to one would start HotSpot.
        if entry.starts_with("bin") && from.is_file() {
            fs::copy(&from, &to).map_err(at(&from))?;
        } else if !to.exists() {
            symlink(from, &to).map_err(at(&to))?;
        }
    }
    Ok(())
}

/// Runs the launchers on an empty cache, and keeps the images that they make.
fn add_images(overlay: &Overlay) -> io::Result<()> {
    let scratch = tempfile::tempdir()?;
    let cache = scratch.path().join("cache");
    let tools = ["java", "javac"].map(|name| overlay.0.join("bin").join(name));
    for tool in tools.iter().filter(|tool| tool.exists()) {
        for locale in [None].into_iter().chain(LOCALES.map(Some)) {
            let mut process = Process::new(tool);
            for variable in ["DEWAR_CACHE_BASE", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
                process.env_remove(variable);
            }
            process.arg("--version").env("DEWAR_CACHE", &cache).envs(locale.map(|locale| ("LC_ALL", locale)));
            let output = process.output().map_err(at(tool))?;
            if !output.status.success() {
                let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                return Err(io::Error::other(format!("{} does not run:\n{said}", tool.display())));
            }
        }
    }
    maintenance::files(&cache).iter().filter(|file| file.kind != Kind::Image).try_for_each(maintenance::remove)?;
    dewar_store::export(&[cache], &overlay.layer()).map(drop)
}

fn is_vacant(path: &Path) -> io::Result<bool> {
    match fs::read_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        entries => Ok(entries.map_err(at(path))?.next().is_none()),
    }
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let overlay = Overlay(std::path::absolute(matches.get_one::<PathBuf>("DIR").expect("required"))?);
    let directory = overlay.0.display();
    if !overlay.origin().parent().is_some_and(Path::is_dir) && !is_vacant(&overlay.0)? {
        return Err(io::Error::other(format!("{directory} is not empty, and was not made by `dewarctl home`")));
    }
    let jdk = choose_jdk(matches.get_one("jdk"), &overlay)?;
    clear(&overlay)?;
    link(&overlay, &jdk)?;
    add_images(&overlay)?;
    writeln!(
        out,
        "{directory} is JDK {} on Dewar, from {}. Set JAVA_HOME to it.",
        jdk.full_version,
        jdk.path.display()
    )?;
    Ok(ExitCode::SUCCESS)
}
