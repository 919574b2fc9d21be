//! Dewar's readers of what comes from outside, each as a function of bytes that panics if it finds a fault. `guided` feeds them
//! by coverage, and a test by seed.

mod attach;
mod cache;
mod classes;
mod entries;
mod options;

pub struct Reader {
    pub name: &'static str,
    /// Inputs that it accepts.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Gives whether the input was accepted.
    pub read: fn(&[u8]) -> bool,
}

pub static READERS: [Reader; 5] = [
    Reader { name: "classes", samples: classes::samples, read: classes::read },
    Reader { name: "cache", samples: cache::samples, read: cache::read },
    Reader { name: "entries", samples: entries::samples, read: entries::read },
    Reader { name: "options", samples: options::samples, read: options::read },
    Reader { name: "attach", samples: attach::samples, read: attach::read },
];

pub fn find(name: &str) -> Option<&'static Reader> {
    READERS.iter().find(|reader| reader.name == name)
}
