//! Mistreats the cache, and requires that a program still prints what it prints on HotSpot.
//!
//! Each seed starts from an empty cache or a copy of a warm one, injects one fault, and then runs the program once more. The
//! moments at which faults strike are seeded too, but a process does not keep the same pace twice.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use dewar_store::maintenance;
use fastrand::Rng;
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::Tools;
use crate::run::{Batch, LOW_THRESHOLDS};

const PATIENCE: Duration = Duration::from_secs(120);
const PAGE: u64 = 4096;

type Fault = fn(&mut Trial) -> io::Result<()>;

/// Seeds take these in turn.
const FAULTS: [(&str, Fault); 11] = [
    ("killed", |trial| trial.kill()),
    ("full disk", |trial| trial.fill_disk()),
    ("damaged between runs", |trial| trial.damage()),
    ("removed or replaced in use", |trial| trial.replace_in_use()),
    ("truncated in use", |trial| trial.truncate_in_use()),
    ("rewritten in use", |trial| trial.rewrite_in_use()),
    ("another processor or heap", |trial| trial.change_machine()),
    ("damaged between runs", |trial| trial.damage()),
    ("another build or JDK", |trial| trial.change_build()),
    ("another program in the same jar", |trial| trial.change_program()),
    ("a crowd", |trial| trial.crowd()),
];

/// This many seeds in a row have every kind of fault.
pub const KINDS: u64 = FAULTS.len() as u64;

/// What all seeds share.
pub struct Bench<'a> {
    tools: &'a Tools,
    other_jdks: Vec<PathBuf>,
    /// Their classes have the same names. The first one's directory also has the warm cache.
    programs: [Batch<'a>; 2],
    /// How long a run takes with no cache, and with a warm one.
    paces: [Duration; 2],
}

struct Trial<'a> {
    bench: &'a Bench<'a>,
    random: Rng,
    directory: &'a Path,
    is_warm: bool,
    /// How the next run is made.
    program: usize,
    dewar: PathBuf,
    jdk: &'a Path,
    flags: Vec<&'static str>,
    cache_size: &'static str,
}

/// A process that is killed when it is dropped.
struct Run(Child);

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Run {
    /// Its exit code, output and errors, which are short enough to wait in their pipes.
    fn finish(mut self) -> io::Result<(Option<i32>, String, String)> {
        let start = Instant::now();
        while self.0.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other("it hangs"));
            }
            thread::sleep(Duration::from_millis(2));
        }
        let text = |pipe: &mut dyn Read| io::read_to_string(pipe);
        let output = self.0.stdout.as_mut().map(|pipe| text(pipe)).transpose()?.unwrap_or_default();
        let errors = self.0.stderr.as_mut().map(|pipe| text(pipe)).transpose()?.unwrap_or_default();
        Ok((self.0.wait()?.code(), output, errors))
    }
}

/// Published files are read-only. The caller's mistreatment goes further than `cp` would.
fn open_to_write(path: &Path) -> io::Result<File> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    File::options().write(true).open(path)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let status = Command::new("cp").arg("-a").args([from, to]).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("cannot copy the cache")) }
}

impl<'a> Bench<'a> {
    pub fn new(tools: &'a Tools, other_jdks: Vec<PathBuf>) -> io::Result<Self> {
        let programs = [crate::compile(tools, 0..2)?, crate::compile(tools, 2..4)?];
        for program in &programs {
            fs::create_dir(program.directory.path().join("jar"))?;
            tools.tool(program.directory.path(), "jar", "cf jar/program.jar .")?;
        }
        let mut bench = Self { tools, other_jdks, programs, paces: Default::default() };
        let trial = bench.trial(0, bench.programs[0].directory.path(), false)?;
        let time = || {
            let start = Instant::now();
            trial.run().map(|()| start.elapsed())
        };
        bench.paces = [time()?, time().and_then(|_| time())?];
        Ok(bench)
    }

    fn trial(&'a self, seed: u64, directory: &'a Path, is_warm: bool) -> io::Result<Trial<'a>> {
        let (Tools { dewar, jdk }, random) = (self.tools, Rng::with_seed(seed));
        let mut trial = Trial {
            bench: self,
            random,
            directory,
            is_warm,
            program: 0,
            dewar: dewar.clone(),
            jdk,
            flags: Vec::new(),
            cache_size: "1g",
        };
        if is_warm {
            copy_tree(&self.programs[0].directory.path().join("cache"), directory)?;
        }
        trial.install(0).map(|()| trial)
    }

    /// The error describes the fault and what came of it.
    pub fn inject(&self, seed: u64) -> Result<(), String> {
        let (name, fault) = FAULTS[seed as usize % FAULTS.len()];
        let attempt = || {
            // Those that act on the files need some.
            let is_warm = !matches!(name, "killed" | "full disk" | "a crowd") || Rng::with_seed(!seed).bool();
            let directory = tempfile::tempdir()?;
            let mut trial = self.trial(seed, directory.path(), is_warm)?;
            fault(&mut trial)?;
            trial.run()
        };
        attempt().map_err(|error| format!("seed {seed}, {name}: {error}"))
    }
}

impl Trial<'_> {
    fn cache(&self) -> PathBuf {
        self.directory.join("cache")
    }

    /// Overwrites the jar in place.
    fn install(&mut self, program: usize) -> io::Result<()> {
        self.program = program;
        let jar = self.bench.programs[program].directory.path().join("jar/program.jar");
        fs::copy(jar, self.directory.join("program.jar")).map(drop)
    }

    fn start(&self) -> io::Result<Run> {
        let mut command = Command::new(&self.dewar);
        command
            .args(LOW_THRESHOLDS)
            .args(&self.flags)
            .args(["-cp", "program.jar", "Fuzz", "0"])
            .current_dir(self.directory);
        command.env("JAVA_HOME", self.jdk).env("DEWAR_CACHE", self.cache()).env("DEWAR_CACHE_SIZE", self.cache_size);
        command.env_remove("DEWAR_CACHE_BASE").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map(Run)
    }

    /// Lets it get anywhere up to its end.
    fn start_and_wait(&mut self) -> io::Result<Run> {
        let run = self.start()?;
        thread::sleep(self.bench.paces[usize::from(self.is_warm)].mul_f64(self.random.f64()));
        Ok(run)
    }

    /// It may stop early, if it names the file `cut`.
    fn check(&self, run: Run, cut: Option<&Path>) -> io::Result<()> {
        let expected = self.bench.programs[self.program].expected.join("\n") + "\n";
        let (code, output, errors) = run.finish()?;
        let has_stopped = code == Some(1) && cut.is_some_and(|file| errors.contains(&*file.to_string_lossy()));
        match code == Some(0) && output == expected || has_stopped && expected.starts_with(&output) {
            true => Ok(()),
            false => Err(io::Error::other(format!("code {code:?}, output {output:?} for {expected:?}\n{errors}"))),
        }
    }

    fn run(&self) -> io::Result<()> {
        self.check(self.start()?, None)
    }

    fn any_file(&mut self) -> io::Result<PathBuf> {
        let mut files = Vec::from_iter(maintenance::files(&self.cache()).into_iter().map(|file| file.path));
        files.sort();
        self.random.choice(files).ok_or_else(|| io::Error::other("the warm cache is empty"))
    }

    fn kill(&mut self) -> io::Result<()> {
        (0..3).try_for_each(|_| self.start_and_wait().map(drop))
    }

    /// A limit on the size of files makes writes fail half way, and takes no file system of its own.
    fn fill_disk(&mut self) -> io::Result<()> {
        let (run, limit) = (self.start_and_wait()?, Some(self.random.u64(..1 << 22) >> self.random.u32(..22)));
        // The process may have ended.
        let _ = prlimit(Some(Pid::from_child(&run.0)), Resource::Fsize, Rlimit { current: limit, maximum: limit });
        self.check(run, None)
    }

    fn damage(&mut self) -> io::Result<()> {
        let (path, other) = (self.any_file()?, self.any_file()?);
        let (file, length) = (open_to_write(&path)?, path.metadata()?.len());
        // Headers and indexes are at the start.
        let place = |random: &mut Rng| random.u64(..length) >> random.u32(..4).pow(2);
        let at = place(&mut self.random);
        match self.random.u8(..10) {
            0..3 => (0..1 << self.random.u8(..8))
                .try_for_each(|_| file.write_all_at(&[self.random.u8(..)], place(&mut self.random))),
            3 => file.write_all_at(&[0; PAGE as usize], at / PAGE * PAGE),
            4 => file.set_len(at),
            5 => file.set_len(length + at),
            6 => fs::write(&path, fs::read(other)?),
            7 => fs::remove_file(&path).and_then(|()| fs::create_dir(&path)),
            8 => fs::remove_file(&path).and_then(|()| Ok(mkfifoat(CWD, &path, Mode::RWXU)?)),
            _ => fs::remove_file(&path).and_then(|()| symlink(&path, &path)),
        }?;
        self.run()
    }

    fn replace_in_use(&mut self) -> io::Result<()> {
        let (path, spare) = (self.any_file()?, self.directory.join("spare"));
        let mut bytes = fs::read(&path)?;
        let middle = bytes.len() / 2;
        bytes[middle..].reverse();
        fs::write(&spare, bytes)?;
        let run = self.start_and_wait()?;
        // The VM may have removed the file, or be making others.
        let _ = match self.random.u8(..3) {
            0 => fs::remove_file(path),
            1 => fs::rename(spare, path),
            _ => fs::remove_dir_all(self.cache()),
        };
        self.check(run, None)
    }

    /// Changes a file in mid-run, given its length. It is opened before the VM starts, or just then.
    fn change_in_use(&mut self, change: impl FnOnce(&mut Rng, File, u64) -> io::Result<()>) -> io::Result<()> {
        let path = self.any_file()?;
        let (length, early) = (path.metadata()?.len(), self.random.bool().then(|| open_to_write(&path)).transpose()?);
        let run = self.start_and_wait()?;
        match early.map_or_else(|| open_to_write(&path), Ok) {
            // The VM has merged it into another.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => change(&mut self.random, file?, length)?,
        }
        self.check(run, Some(&path))
    }

    fn truncate_in_use(&mut self) -> io::Result<()> {
        self.change_in_use(|random, file, length| file.set_len(random.u64(..length)))
    }

    /// As `cp` or `dd conv=notrunc` would, with another file's content or with noise.
    fn rewrite_in_use(&mut self) -> io::Result<()> {
        let mut bytes = fs::read(self.any_file()?)?;
        self.change_in_use(|random, file, length| {
            if random.bool() {
                bytes.resize(length as usize, 0);
                random.fill(&mut bytes);
            }
            random.bool().then(|| file.set_len(0)).transpose()?;
            file.write_all_at(&bytes, 0)
        })
    }

    fn change_machine(&mut self) -> io::Result<()> {
        let machines =
            ["-XX:UseAVX=0", "-XX:UseAVX=1", "-XX:UseAVX=2", "-Xmx40g", "-Xmx16m", "-XX:ActiveProcessorCount=64"];
        self.flags.extend(self.random.choice(machines));
        self.run().map(|()| self.flags.clear())
    }

    fn change_build(&mut self) -> io::Result<()> {
        /// What precedes a build's id in the file: the kind of the note, and its name.
        const NOTE: &[u8] = b"\x03\0\0\0GNU\0";
        let Tools { dewar, jdk } = self.bench.tools;
        if let Some(other) = self.random.choice(&self.bench.other_jdks).filter(|_| self.random.bool()) {
            self.jdk = other;
        } else {
            let (mut start, draft) = (vec![0; PAGE as usize], self.directory.join("draft"));
            File::open(dewar)?.read_exact(&mut start)?;
            let at =
                start.windows(NOTE.len()).position(|it| it == NOTE).ok_or_else(|| io::Error::other("no build id"))?;
            fs::copy(dewar, &draft)?;
            File::options().write(true).open(&draft)?.write_all_at(b"other", (at + NOTE.len()) as u64)?;
            // Another thread's child may hold open what this process has written, and it would be refused as busy.
            self.dewar = self.directory.join("dewar");
            copy_tree(&draft, &self.dewar)?;
        }
        self.run().map(|()| (self.dewar, self.jdk) = (dewar.clone(), jdk))
    }

    fn change_program(&mut self) -> io::Result<()> {
        self.install(1)?;
        self.run()?;
        self.install(0)
    }

    /// With the smaller limits, each evicts what the others are using.
    fn crowd(&mut self) -> io::Result<()> {
        self.cache_size = ["1g", "6m", "100k"][self.random.usize(..3)];
        let runs = (0..32).map(|_| self.start()).collect::<io::Result<Vec<_>>>()?;
        runs.into_iter().try_for_each(|run| self.check(run, None))
    }
}
