//! A JDK directory that `dewarctl home` has made: links into a real JDK, with Dewar in HotSpot's place.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Home;

/// The directories that are the overlay's own. All else in it is a link, or a copy of a launcher.
const FOLDERS: [&str; 4] = ["", "bin", "lib", "lib/server"];

#[derive(Clone, Debug)]
pub struct Overlay(pub PathBuf);

impl Overlay {
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        FOLDERS.iter().map(|folder| self.0.join(folder)).chain([self.0.join("lib/dewar")])
    }

    pub fn vm(&self) -> PathBuf {
        self.0.join("lib/server/libjvm.so")
    }

    /// A link to the real JDK.
    pub fn origin(&self) -> PathBuf {
        self.0.join("lib/dewar/jdk")
    }

    /// A link whose text is the version that the real JDK had.
    pub fn stamp(&self) -> PathBuf {
        self.0.join("lib/dewar/version")
    }

    /// A cache layer with the JDK's images.
    pub fn layer(&self) -> PathBuf {
        self.0.join("lib/dewar/layer")
    }

    /// The files and directories that an overlay takes from `jdk`, as relative paths.
    pub fn entries(jdk: &Path) -> Vec<PathBuf> {
        let list = |folder: &'static str| {
            fs::read_dir(jdk.join(folder))
                .into_iter()
                .flatten()
                .flatten()
                .map(move |it| Path::new(folder).join(it.file_name()))
        };
        let is_hotspot =
            |path: &Path| path.ends_with("server/libjvm.so") || path.extension().is_some_and(|it| it == "jsa");
        let is_wanted = |path: &PathBuf| !is_hotspot(path) && !FOLDERS.iter().any(|folder| path == Path::new(folder));
        FOLDERS.into_iter().flat_map(list).filter(is_wanted).collect()
    }
}

impl Home {
    /// The overlay that this JDK is, if Dewar was loaded from one; with a warning if its links cannot follow an upgrade of
    /// the real JDK.
    pub fn overlay(&self) -> Option<(Overlay, Option<String>)> {
        let overlay = Overlay(self.path.clone());
        crate::Library::own_path().filter(|library| library.ends_with("libjvm.so"))?;
        let made_for = fs::read_link(overlay.stamp()).ok()?;
        let find_missing = || {
            Overlay::entries(&overlay.origin())
                .into_iter()
                .find(|entry| !self.path.join(entry).is_symlink() && !self.path.join(entry).exists())
        };
        let warning = (made_for != Path::new(&self.full_version)).then(find_missing).flatten().map(|missing| {
            let (path, version, missing) = (self.path.display(), &self.full_version, missing.display());
            format!("the JDK beneath {path} is now {version}, and {missing} is new. Run `dewarctl home {path}`")
        });
        Some((overlay, warning))
    }
}
