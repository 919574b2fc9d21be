//! How much memory and how many processors this process may use.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The machine's memory in bytes, or the control group's limit if `contained` and that is lower.
pub fn memory(contained: bool) -> usize {
    let system = rustix::system::sysinfo();
    let physical = system.totalram as usize * system.mem_unit as usize;
    let limit = contained.then(|| ControlGroups::of_process()?.memory()).flatten();
    limit.map_or(physical, |limit| limit.min(physical))
}

/// The processors that this thread may run on, or the control group's quota, rounded up, if `contained` and that is
/// lower.
pub fn processors(contained: bool) -> usize {
    let allowed = rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count() as usize);
    let quota = contained.then(|| ControlGroups::of_process()?.processors()).flatten();
    quota.map_or(allowed, |quota| quota.min(allowed)).max(1)
}

/// Whether a control group limits memory or processors.
pub fn is_limited() -> bool {
    memory(true) < memory(false) || processors(true) < processors(false)
}

struct ControlGroups {
    mount: PathBuf,
    /// Lines of the form `id:controllers:path`; version 2 lists no controllers.
    membership: String,
}

impl ControlGroups {
    fn of_process() -> Option<Self> {
        Some(Self { mount: "/sys/fs/cgroup".into(), membership: read_to_string("/proc/self/cgroup").ok()? })
    }

    /// The lowest limit of the process's group and its ancestors. In a container the group is often mounted as the
    /// root, which is the last ancestor tried.
    fn lowest(&self, controller: &str, read: impl Fn(&Path, bool) -> Option<usize>) -> Option<usize> {
        let groups = || self.membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (controllers, path) = groups()
            .find(|(controllers, _)| controllers.split(',').any(|name| name == controller))
            .or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
        let unified = controllers.is_empty();
        let root = if unified { self.mount.clone() } else { self.mount.join(controller) };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(|group| read(&root.join(group), unified)).min()
    }

    fn memory(&self) -> Option<usize> {
        self.lowest("memory", |group, unified| {
            number(&group.join(if unified { "memory.max" } else { "memory.limit_in_bytes" }))
        })
    }

    fn processors(&self) -> Option<usize> {
        self.lowest("cpu", |group, unified| {
            let (quota, period): (usize, usize) = if unified {
                let text = read_to_string(group.join("cpu.max")).ok()?;
                let (quota, period) = text.trim().split_once(' ')?;
                (quota.parse().ok()?, period.parse().ok()?)
            } else {
                (number(&group.join("cpu.cfs_quota_us"))?, number(&group.join("cpu.cfs_period_us"))?)
            };
            Some(quota.div_ceil(period.max(1)))
        })
    }
}

/// The kernel gives such a file in one read. The general function would make five system calls more, at start-up.
fn read_to_string(file: impl AsRef<Path>) -> io::Result<String> {
    let mut bytes = [0; 4096];
    let (mut file, mut rest) = (File::open(file)?, Vec::new());
    let length = file.read(&mut bytes)?;
    if length == bytes.len() {
        file.read_to_end(&mut rest)?;
    }
    Ok(String::from_utf8_lossy(&[&bytes[..length], &rest].concat()).into_owned())
}

/// None for the spellings of "no limit", `max` and `-1`.
fn number(file: &Path) -> Option<usize> {
    read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(membership: &str, files: &[(&str, &str)]) -> (Option<usize>, Option<usize>) {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = mount.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let groups = ControlGroups { mount: mount.path().into(), membership: membership.into() };
        (groups.memory(), groups.processors())
    }

    #[test]
    fn version_2_takes_the_lowest_limit_among_ancestors() {
        let files = [
            ("a/memory.max", "4096\n"),
            ("a/b/memory.max", "max\n"),
            ("a/cpu.max", "max 100000\n"),
            ("a/b/cpu.max", "150000 100000\n"),
        ];
        assert_eq!(limits("0::/a/b\n", &files), (Some(4096), Some(2)));
        assert_eq!(limits("0::/\n", &files), (None, None));
    }

    #[test]
    fn a_long_file_is_read_whole() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "1:name=nested:/a/b\n".repeat(300));
        std::fs::write(&file, &text).unwrap();
        assert_eq!(read_to_string(&file).unwrap(), text);
    }

    #[test]
    fn version_1_finds_a_group_that_is_mounted_as_the_root() {
        let files = [
            ("memory/memory.limit_in_bytes", "8192\n"),
            ("cpu/cpu.cfs_quota_us", "300000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ];
        assert_eq!(limits("5:cpu,cpuacct:/docker/x\n4:memory:/docker/x\n0::/\n", &files), (Some(8192), Some(3)));
    }
}
