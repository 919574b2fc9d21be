//! Where the boot loader's classes come from.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use crate::Home;
use crate::image::Image;
use crate::search_path::Entry;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The JDK's image, and the module's name.
    Image(String),
    /// A directory or jar of `--patch-module` or `-Xbootclasspath/a`.
    Path(PathBuf),
}

/// As `-verbose:class` and `BootLoader.getSystemPackageLocation` name it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image(module) => write!(f, "jrt:/{module}"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ClassBytes {
    pub bytes: Cow<'static, [u8]>,
    pub source: Source,
}

pub struct BootSource {
    image: Image,
    patches: Vec<(String, Entry)>,
    appended: RwLock<Vec<Entry>>,
}

impl BootSource {
    /// `patches` are those of `--patch-module`, and `appended` the entries of `-Xbootclasspath/a`.
    pub fn open(home: &Home, patches: &[(String, Vec<PathBuf>)], appended: &[PathBuf]) -> Result<Self, String> {
        let patches = patches.iter().flat_map(|(module, paths)| paths.iter().map(move |path| (module, path)));
        Ok(Self {
            image: Image::open(home)?,
            patches: patches.map(|(module, path)| (module.clone(), Entry::new(path.clone()))).collect(),
            appended: RwLock::new(appended.iter().cloned().map(Entry::new).collect()),
        })
    }

    /// A class of a named module comes from its patches or the image; any other from the appended path.
    pub fn find(&self, module: Option<&str>, name: &[u8]) -> Option<ClassBytes> {
        let search = |entry: &Entry| {
            Some(ClassBytes { bytes: entry.class(name)?.into(), source: Source::Path(entry.path.clone()) })
        };
        let Some(module) = module else {
            return self.appended.read().ok()?.iter().find_map(search);
        };
        let mut patches = self.patches.iter().filter(|(patched, _)| patched == module);
        patches.find_map(|(_, entry)| search(entry)).or_else(|| {
            Some(ClassBytes { bytes: self.image.class(module, name)?, source: Source::Image(module.to_owned()) })
        })
    }

    /// The module of the image that has a package, whose name has slashes.
    pub fn module_of(&self, package: &[u8]) -> Option<&'static str> {
        self.image.module_of(package)
    }

    /// Whether the JDK's classes are mapped where saved metadata expects them.
    pub fn is_in_place(&self) -> bool {
        self.image.is_in_place()
    }

    /// Adds a directory or jar to the end of the boot class path.
    pub fn append(&self, path: &Path) {
        if let Ok(mut appended) = self.appended.write() {
            appended.push(Entry::new(path.to_owned()));
        }
    }

    /// Has libjimage open the image, so that the class library finds it mapped. It would otherwise load all of NIO to
    /// map the file itself.
    pub fn share_image(&self) {
        self.image.native_reader();
    }
}
