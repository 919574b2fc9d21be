//! Finding a JDK, and checking that Dewar can run on it.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::Library;

/// The feature versions that Dewar runs on.
pub const SUPPORTED: [u32; 3] = [17, 21, 25];

const ADVICE: &str = "Dewar runs on the class library of OpenJDK 17, 21 or 25. Install one (Debian and Ubuntu: \
    `apt install openjdk-17-jdk-headless`; others: https://adoptium.net), and set JAVA_HOME to its directory.";

#[derive(Clone, Debug)]
pub struct Home {
    /// `java.home`.
    pub path: PathBuf,
    /// The feature version: one of [`SUPPORTED`].
    pub version: u32,
    /// As in `25.0.3+9-LTS`.
    pub full_version: String,
}

impl Home {
    /// The JDK that this process should use, or a message for the user.
    ///
    /// Loaded as `libjvm.so`, Dewar belongs to the JDK that holds it or its launcher. Otherwise the JDK is
    /// `$JAVA_HOME`, else that of the `java` on `PATH`.
    pub fn find() -> Result<Self, String> {
        // The path is not resolved: it may be a link to Dewar from inside a JDK.
        let library = Library::own_path().filter(|path| path.ends_with("libjvm.so"));
        let host = library.and_then(|library| {
            let launcher = env::current_exe().ok()?;
            [library.ancestors().nth(3)?, launcher.ancestors().nth(2)?]
                .into_iter()
                .find(|path| is_jdk(path))
                .map(Self::at)
        });
        host.unwrap_or_else(|| {
            Self::from_variables(env::var_os("JAVA_HOME").as_deref(), env::var_os("PATH").as_deref())
        })
    }

    /// The JDK that these values of `JAVA_HOME` and `PATH` lead to.
    pub fn from_variables(java_home: Option<&OsStr>, search_path: Option<&OsStr>) -> Result<Self, String> {
        let explain = |found: String| format!("Error: {found}.\n{ADVICE}");
        if let Some(path) = java_home.filter(|path| !path.is_empty()).map(Path::new) {
            let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            return Self::inspect(&resolved)
                .map_err(|fault| explain(format!("JAVA_HOME is {}, {fault}", path.display())));
        }
        // A version manager's shim, or a link to Dewar itself, may come before a real launcher.
        let launchers = || {
            env::split_paths(search_path.unwrap_or_default()).filter_map(|path| path.join("java").canonicalize().ok())
        };
        let launcher = launchers().find(|launcher| is_jdk(home_of(launcher))).or_else(|| launchers().next());
        let launcher = launcher.ok_or_else(|| explain("JAVA_HOME is not set, and there is no java on PATH".into()))?;
        let home = home_of(&launcher);
        Self::inspect(home).map_err(|fault| explain(format!("the java on PATH is in {}, {fault}", home.display())))
    }

    pub fn at(path: &Path) -> Result<Self, String> {
        Self::inspect(path).map_err(|fault| format!("Error: the JDK is {}, {fault}.\n{ADVICE}", path.display()))
    }

    /// An error completes the sentence "The JDK is DIRECTORY, ...".
    fn inspect(path: &Path) -> Result<Self, String> {
        let release = std::fs::read_to_string(path.join("release")).map_err(|_| match path.is_dir() {
            true => "which is not a JDK: it has no `release` file",
            false => "which is not a directory",
        })?;
        let value = |key: &str| {
            release.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim().trim_matches('"')))
        };
        let name = value("JAVA_VERSION").ok_or("whose `release` file names no JAVA_VERSION")?;
        let feature = name.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
        let version = feature.filter(|feature| SUPPORTED.contains(feature)).ok_or(format!("which is Java {name}"))?;
        if let Some(architecture) = value("OS_ARCH").filter(|name| !["x86_64", "amd64"].contains(name)) {
            return Err(format!("which is for {architecture} and not for x86-64"));
        }
        let full_version = value("JAVA_RUNTIME_VERSION").unwrap_or(name).to_owned();
        let home = Self { path: path.to_owned(), version, full_version };
        match [home.modules(), home.library("java")].iter().find(|file| !file.exists()) {
            Some(missing) => Err(format!("which lacks {}", missing.display())),
            None => Ok(home),
        }
    }

    /// `sun.boot.library.path`.
    pub fn libraries(&self) -> PathBuf {
        self.path.join("lib")
    }

    /// The file of one of the JDK's native libraries, such as `java`.
    pub fn library(&self, name: &str) -> PathBuf {
        self.libraries().join(format!("lib{name}.so"))
    }

    pub fn modules(&self) -> PathBuf {
        self.libraries().join("modules")
    }
}

fn home_of(launcher: &Path) -> &Path {
    launcher.ancestors().nth(2).unwrap_or(launcher)
}

fn is_jdk(path: &Path) -> bool {
    path.join("release").exists()
}
