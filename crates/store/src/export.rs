//! Making a layer: a read-only cache that other users and machines can start from.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::Window;
use crate::directory::{self, Draft, PORTABLE_STAMPS};
use crate::image::Image;
use crate::maintenance::{self, Kind};
use crate::pack::{self, Pack};

/// Lets everyone read what is below `path`, and only its owner change its directories.
fn open_to_all(path: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(path)?.file_type();
    if kind.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| open_to_all(&entry?.path()))?;
    }
    if kind.is_symlink() {
        Ok(())
    } else {
        fs::set_permissions(path, Permissions::from_mode(if kind.is_dir() { 0o755 } else { 0o444 }))
    }
}

/// Writes the sound entries of the packs as one pack. Of entries with one key, the newest stays.
fn merge(mut paths: Vec<PathBuf>, directory: &Path) -> io::Result<()> {
    paths.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    let packs: Vec<_> = paths.iter().filter_map(|path| Pack::open(path, &Window::default()).ok()).collect();
    let mut seen = FxHashSet::default();
    let entries = packs.iter().flat_map(|pack| pack.entries().flatten()).filter(|entry| seen.insert(entry.key));
    pack::write(directory, &entries.collect::<Vec<_>>())?;
    paths.iter().filter(|path| path.starts_with(directory)).try_for_each(fs::remove_file)
}

/// Adds the sound content of the caches to `layer`, which may be in use meanwhile. Gives the layer's size.
pub fn export(caches: &[PathBuf], layer: &Path) -> io::Result<u64> {
    fs::create_dir_all(layer)?;
    let mut programs: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for root in caches.iter().map(PathBuf::as_path).chain([layer]) {
        for file in maintenance::files(root) {
            let target = layer.join(file.path.strip_prefix(root).map_err(io::Error::other)?);
            match file.kind {
                Kind::Pack => programs.entry(target.with_file_name("")).or_default().push(file.path),
                Kind::Image if root != layer && Image::open(&file.path).is_ok_and(|image| !image.ranges.is_empty()) => {
                    let mut draft = Draft::create(target, file.size)?;
                    io::copy(&mut File::open(&file.path)?, &mut draft)?;
                    draft.publish()?;
                }
                _ => {}
            }
        }
        for stamp in directory::list(&root.join(PORTABLE_STAMPS), "") {
            let link = layer.join(PORTABLE_STAMPS).join(stamp.file_name().unwrap_or_default());
            if fs::symlink_metadata(&link).is_err() {
                fs::create_dir_all(layer.join(PORTABLE_STAMPS))?;
                std::os::unix::fs::symlink(fs::read_link(&stamp)?, link)?;
            }
        }
    }
    programs.into_iter().try_for_each(|(directory, packs)| merge(packs, &directory))?;
    let files = maintenance::files(layer);
    // The directory may hold other files too, whose permissions are not ours to change.
    let spaces = files.iter().filter_map(|file| file.path.ancestors().nth(2)).collect::<FxHashSet<_>>();
    let stamps = layer.join(PORTABLE_STAMPS);
    spaces.into_iter().chain(stamps.exists().then_some(&*stamps)).try_for_each(open_to_all)?;
    Ok(files.iter().map(|file| file.size).sum())
}
