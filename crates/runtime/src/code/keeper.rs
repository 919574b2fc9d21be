//! How compiled code learns whether it has frames in the heap, without a search for them.

use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::{Cx, Handle, Ref, Root, Strength, Throws, class};

/// A weak reference to an object that every frozen frame of one piece of code refers to.
#[derive(Default)]
pub struct Keeper(OnceLock<Root>);

impl Keeper {
    /// The object, if there is one now.
    #[inline]
    pub(crate) fn existing(&self) -> Option<Ref> {
        self.0.get().map(|root| root.slot().get()).filter(|object| !object.is_null())
    }

    pub(crate) fn get<'s>(&self, cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        self.0.get().and_then(|root| root.get(cx)).map_or_else(|| self.renew(cx), Ok)
    }

    #[cold]
    fn renew<'s>(&self, cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        static RENEWING: Mutex<()> = Mutex::new(());
        let new = cx.allocate(class!("java/lang/Object"))?;
        let _guard = RENEWING.lock();
        let root = self.0.get_or_init(|| Root::empty(Strength::Weak));
        let object = root.get(cx).unwrap_or(new);
        root.set(cx, Some(object));
        Ok(object)
    }

    /// Whether the code may have frozen frames. That ends at the first collection that finds none.
    pub(super) fn is_alive(&self) -> bool {
        self.existing().is_some()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Root::release);
    }
}
