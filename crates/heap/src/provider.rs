//! Has the system provide pages shortly before they are needed, on another processor. Clearing them takes up to a tenth of a
//! short run.

use std::ops::Range;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use crate::mapping::populate;

const STACK: usize = 64 << 10;

/// Its thread starts with the first request, and ends when it is dropped.
#[derive(Default)]
pub struct Provider(Option<Sender<Range<usize>>>);

impl Provider {
    /// Nothing is lost if the pages come late, or never.
    pub fn request(&mut self, range: Range<usize>) {
        let sender = self.0.get_or_insert_with(|| {
            let (sender, requests) = channel();
            let builder = thread::Builder::new().name("Page provider".into()).stack_size(STACK);
            _ = builder.spawn(|| requests.into_iter().for_each(populate));
            sender
        });
        _ = sender.send(range);
    }
}
