//! The VM's part of `java.lang.foreign`. The JDK works out where each argument goes; the VM puts it there.

mod arenas;
pub mod downcall;
mod upcall;
mod x64;

use dewar_layout::foreign::Place;
use dewar_runtime::{Cx, Handle, Throws, field, throw};

/// The places in a `VMStorage[]`. Null, which goes with the offset into an array that was passed, has none.
fn places(cx: &mut Cx, storages: Handle) -> Throws<Vec<Option<Place>>> {
    const STORAGE: &str = "jdk/internal/foreign/abi/VMStorage";
    let place = |cx: &mut Cx, storage: Handle| {
        let kind = storage.get(cx, field!(STORAGE, "type": u8));
        Ok(match (kind, storage.get(cx, field!(STORAGE, "indexOrOffset": u32))) {
            (0, number @ ..16) => Place::General(number as u8),
            (1, number @ ..8) => Place::Vector(number as u8),
            (3, offset @ ..0x8_0000) if offset.is_multiple_of(8) => Place::Stack((offset / 8) as u16),
            (4, 0) => Place::Target,
            (4, 1) => Place::ResultBuffer,
            (4, 2) => Place::Errno,
            (_, index) => {
                return Err(throw!(
                    cx,
                    UnsupportedOperationException,
                    "Dewar cannot pass a value in storage {kind}:{index}"
                ));
            }
        })
    };
    (0..storages.length(cx)).map(|index| storages.element(cx, index).map(|it| place(cx, it)).transpose()).collect()
}

/// Where each register of a result lies in its buffer, in words.
fn in_buffer(results: &[Place]) -> impl Iterator<Item = (Place, usize)> {
    results.iter().scan(0, |next, &place| {
        let size = if matches!(place, Place::Vector(_)) { 2 } else { 1 };
        Some((place, std::mem::replace(next, *next + size)))
    })
}

natives!(
    #[native("jdk/internal/foreign/abi/NativeEntryPoint", "registerNatives")]
    #[native("jdk/internal/foreign/abi/UpcallLinker", "registerNatives")]
    #[native("jdk/internal/foreign/abi/UpcallStubs", "registerNatives", jdk = 21..)]
    fn register_nothing(_: &mut Cx) -> Throws<()> {
        Ok(())
    }

    #[native("jdk/internal/foreign/abi/ProgrammableInvoker", "registerNatives")]
    #[native("jdk/internal/foreign/abi/ProgrammableUpcallHandler", "registerNatives")]
    fn refuse_incubator(cx: &mut Cx) -> Throws<()> {
        Err(throw!(cx, UnsupportedOperationException, "Dewar does not support JDK 17's incubating CLinker"))
    }
);
