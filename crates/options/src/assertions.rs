//! Which classes have their assertions on.

/// `-ea` and its kin. The lists are in the order of the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    pub user: bool,
    pub system: bool,
    /// Names have dots.
    pub classes: Vec<(String, bool)>,
    /// The unnamed package's name is empty.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether a class of this name, with dots, has assertions on. `system` is for the boot loader's classes.
    pub fn enabled(&self, class: &str, system: bool) -> bool {
        let last = |list: &[(String, bool)], name: &str| list.iter().rfind(|(other, _)| other == name).map(|row| row.1);
        let mut packages = class.rmatch_indices('.').map(|(end, _)| &class[..end]);
        last(&self.classes, class)
            .or_else(|| packages.find_map(|package| last(&self.packages, package)))
            .or_else(|| last(&self.packages, "").filter(|_| !class.contains('.')))
            .unwrap_or(if system { self.system } else { self.user })
    }

    pub(crate) fn add(&mut self, target: Option<&str>, on: bool) {
        match target.map(|target| target.replace('/', ".")) {
            None => self.user = on,
            Some(target) => match target.strip_suffix("...") {
                Some(package) => self.packages.push((package.to_owned(), on)),
                None => self.classes.push((target, on)),
            },
        }
    }
}
