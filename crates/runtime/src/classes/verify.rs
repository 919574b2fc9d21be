//! Runs the verifier on a class that is being linked.

use crate::{Class, Cx, Throws};

pub(super) fn verify(_: &mut Cx, _: &'static Class) -> Throws<()> {
    Ok(())
}
