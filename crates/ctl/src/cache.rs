//! `dewarctl cache`: lists, verifies, clears and exports the cache.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use dewar_store::Roots;
use dewar_store::image::Image;
use dewar_store::maintenance::{self, Kind, Stored};

pub fn command() -> Command {
    Command::new("cache")
        .about("Lists, verifies, clears or exports the cache that DEWAR_CACHE names")
        .subcommand(Command::new("list").about("Lists the files, the most recently used first (the default)"))
        .subcommand(Command::new("verify").about("Checks every checksum, and removes damaged files"))
        .subcommand(Command::new("clear").about("Removes all of Dewar's files, and no others"))
        .subcommand(
            Command::new("export")
                .about("Merges caches into a read-only layer, for DEWAR_CACHE_BASE")
                .arg(Arg::new("LAYER").required(true).value_parser(value_parser!(PathBuf)))
                .arg(
                    Arg::new("CACHE")
                        .help("The default is this user's")
                        .num_args(1..)
                        .value_parser(value_parser!(PathBuf)),
                ),
        )
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

fn list(root: &Path, limit: u64, out: &mut impl Write) -> io::Result<()> {
    let files = maintenance::files(root);
    for file in files.iter().rev() {
        let hours = file.last_used.elapsed().unwrap_or_default().as_secs() / 3600;
        let name = file.path.strip_prefix(root).unwrap_or(&file.path);
        writeln!(out, "{:>9}  {hours:>4} h ago  {}", megabytes(file.size), name.to_string_lossy().escape_debug())?;
    }
    let total = files.iter().map(|file| file.size).sum();
    writeln!(out, "{} files, {} of {}, in {}", files.len(), megabytes(total), megabytes(limit), root.display())
}

fn check(file: &Stored) -> io::Result<()> {
    match file.kind {
        Kind::Image => Image::open(&file.path).map(drop),
        Kind::Pack => match maintenance::check_pack(&file.path)? {
            (_, 0) => Ok(()),
            (sound, damaged) => Err(io::Error::other(format!("{damaged} of {} entries are damaged", sound + damaged))),
        },
        Kind::Draft => Ok(()),
    }
}

/// Gives whether all is sound.
fn verify(root: &Path, out: &mut impl Write) -> io::Result<bool> {
    let files = maintenance::files(root);
    let mut faults = 0;
    for file in &files {
        // A running VM may have merged the file away.
        if let Some(error) = check(file).err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            let fate = if maintenance::remove(file).is_ok() { "removed" } else { "could not remove" };
            writeln!(out, "{fate} {}: {error}", file.path.to_string_lossy().escape_debug())?;
            faults += 1;
        }
    }
    writeln!(out, "{} files checked, {faults} damaged", files.len())?;
    Ok(faults == 0)
}

pub fn own(roots: &Roots) -> io::Result<PathBuf> {
    let refusal = roots.refusal.as_deref().unwrap_or_default();
    roots.own.clone().ok_or_else(|| io::Error::other(format!("there is no cache: {refusal}")))
}

pub fn export(caches: &[PathBuf], layer: &Path, out: &mut impl Write) -> io::Result<()> {
    if let Some(empty) = caches.iter().find(|cache| maintenance::files(cache).is_empty()) {
        return Err(io::Error::other(format!("there is nothing to export in {}", empty.display())));
    }
    let size = dewar_store::export(caches, layer)
        .map_err(|error| io::Error::other(format!("{}: {error}", layer.display())))?;
    writeln!(out, "the layer {} has {}", layer.display(), megabytes(size))
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let roots = Roots::find(|name| std::env::var_os(name));
    roots.complaints.iter().for_each(|complaint| eprintln!("dewarctl: {complaint}"));
    if let Some(matches) = matches.subcommand_matches("export") {
        let named = matches.get_many::<PathBuf>("CACHE").map(|caches| caches.cloned().collect());
        let caches = named.map_or_else(|| own(&roots).map(|own| vec![own]), Ok)?;
        return export(&caches, matches.get_one::<PathBuf>("LAYER").expect("required"), out)
            .map(|()| ExitCode::SUCCESS);
    }
    let root = &own(&roots)?;
    match matches.subcommand_name() {
        Some("verify") if !verify(root, out)? => return Ok(ExitCode::FAILURE),
        Some("verify") => {}
        Some("clear") => writeln!(out, "removed {} from {}", megabytes(maintenance::clear(root)?), root.display())?,
        _ => list(root, roots.limit, out)?,
    }
    Ok(ExitCode::SUCCESS)
}
