//! A frame of compiled code.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use dewar_layout::RefSlot;
use dewar_layout::code_info::{Location, Site};
use dewar_layout::x64::SavedRegisters;

use super::Installed;
use crate::frames::{Activation, Frame, word};
use crate::vm;

const WORD: usize = size_of::<usize>();

/// Walks meet the same return addresses again and again, so each one's last answer is tried before a search.
#[inline]
fn site_at(code: &'static Installed, address: usize) -> &'static Site {
    static GUESSES: [AtomicU16; 4096] = [const { AtomicU16::new(0) }; _];
    let (sites, pc, guess) = (&code.info.sites, (address - code.start) as u32, &GUESSES[address % GUESSES.len()]);
    sites.get(usize::from(guess.load(Relaxed))).filter(|site| site.pc == pc).unwrap_or_else(|| {
        let index = sites.binary_search_by_key(&pc, |site| site.pc).expect("compiled code stops only at its sites");
        guess.store(index as u16, Relaxed);
        &sites[index]
    })
}

#[derive(Clone, Copy)]
pub struct CompiledFrame {
    pub code: &'static Installed,
    pub site: &'static Site,
    /// Where the return address into the frame's code lies. The frame is just above.
    pub slot: usize,
}

impl CompiledFrame {
    /// The frame that the return address in `slot` belongs to, if it is compiled. The slot is on a stack that is not changing.
    #[inline]
    pub fn at(slot: usize) -> Option<Self> {
        let address = if word(slot) == vm().hooks.stubs.invalidated { word(slot + WORD) } else { word(slot) };
        let code = Installed::containing(address)?;
        let site = site_at(code, address);
        Some(Self { code, site, slot })
    }

    /// Where the frame's own return address lies.
    #[inline]
    pub fn caller_slot(self) -> usize {
        self.slot + WORD + self.code.info.frame_size as usize
    }

    /// The address of a register or slot. Only a site that calls the runtime names registers, and the stub saves them.
    #[inline]
    fn address(self, location: Location) -> Option<usize> {
        let saved = self.slot - size_of::<SavedRegisters>();
        Some(match location {
            Location::Register(number @ ..16) => {
                saved + offset_of!(SavedRegisters, general) + WORD * usize::from(number)
            }
            Location::Register(number) => saved + offset_of!(SavedRegisters, xmm) + WORD * usize::from(number - 16),
            Location::Slot(slot) => self.slot + WORD + WORD * slot as usize,
            Location::Bits(_) | Location::Object(_) | Location::Virtual(_) => return None,
        })
    }

    /// The bits at one of the site's locations; 0 for a virtual object.
    pub fn read(self, location: Location) -> u64 {
        match location {
            Location::Bits(bits) => bits,
            Location::Object(object) => self.code.objects[usize::from(object)].slot().get().0.into(),
            _ => self.address(location).map_or(0, |address| word(address) as u64),
        }
    }

    #[inline]
    pub fn visit_roots(self, visit: &mut (impl FnMut(&RefSlot) + ?Sized)) {
        self.code.info.references(self.site, |location| {
            // SAFETY: the site lists the places whose low halves hold references.
            self.address(location).inspect(|&address| visit(unsafe { &*(address as *const RefSlot) }));
        });
    }

    /// Innermost first.
    pub fn activations(self) -> impl Iterator<Item = Activation> {
        Frame::Compiled(self).activations()
    }

    /// Makes the frame deoptimise when its callee returns. Its thread is stopped, or the caller.
    pub fn divert(self) {
        let (stub, address) = (vm().hooks.stubs.invalidated, word(self.slot));
        if address != stub {
            // SAFETY: both words are this frame's: its first is reserved for this.
            unsafe { *(self.slot as *mut [usize; 2]) = [stub, address] };
        }
    }

    pub fn divert_if_invalid(self) {
        if self.code.is_invalid.load(Relaxed) {
            self.divert();
        }
    }

    pub fn is_diverted(self) -> bool {
        word(self.slot) == vm().hooks.stubs.invalidated
    }
}
