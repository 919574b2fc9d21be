//! What the cache's entries and an image's notes hold, as if it had passed its checksum. The first byte chooses the decoder.

use dewar_compiler::vm::{ClassId, Fact};
use dewar_compiler::{MachineCode, Relocation, Symbol, Tier};
use dewar_engine::jit;
use dewar_jdk::image::notes::Notes;
use dewar_layout::code_info::{CodeInfo, OnException, Position, Reason, Scope, Site, SiteKind};

use crate::classes;

/// How to make a sample, and how to read one.
type Decoder = (fn() -> Vec<u8>, fn(&[u8]) -> bool);

const DECODERS: [Decoder; 6] = [
    (code, read_code),
    (profile, jit::is_profile),
    (jar, dewar_cache::classes::is_entry),
    (class, dewar_cache::classes::is_entry),
    (classes::transcript, classes::replays),
    (notes, |bytes| Notes::decode(bytes).is_some_and(|notes| notes.may_have_read("a.b.c") || notes.threads[0] != 0)),
];

fn encode(value: impl borsh::BorshSerialize) -> Vec<u8> {
    borsh::to_vec(&value).expect("a vector takes it")
}

/// The name of a call site's class.
fn name() -> impl borsh::BorshSerialize {
    (1u8, (0u8, 2u8, "p/Main"), 3u16, 7u16)
}

fn code() -> Vec<u8> {
    let position = Position { scope: 1, bci: 4 };
    let site = |pc, kind| Site { pc, data: 0, position, kind, on_exception: OnException::Jump(2) };
    let (references, objects, frames) = ([5, 1, 2], [1, 0, 3, 0, 1, 8, 4, 5], [1, 1, 7, 1, 0, 11, 9, 0, 0, 0]);
    let info = CodeInfo {
        frame_size: 24,
        sites: vec![site(3, SiteKind::Call), site(6, SiteKind::Trap { reason: Reason::Null, origin: position })],
        scopes: Vec::from_iter((0..2).map(|method| Scope { method, caller: Position::default() })),
        data: [&references[..], &objects, &frames].concat(),
        marks: vec![2, 2, 3, 0],
    };
    let relocations = vec![Relocation { offset: 4, symbol: Symbol::Class(ClassId(0)) }];
    let summary = (1u32, false, false, Tier::Optimised, 2u32);
    let steps = ((0u8, Fact::Initialised((ClassId(0),), Some(()))), (1u8, name()));
    encode(encode((summary, steps, MachineCode { bytes: vec![0x90; 8], instructions: 8, relocations, info }, 0u8)))
}

/// Reads what installing the code, collecting, deoptimising and sampling would.
fn read_code(bytes: &[u8]) -> bool {
    let read = |MachineCode { bytes: code, instructions, relocations, info }: &MachineCode| {
        relocations.iter().for_each(|relocation| _ = code[relocation.offset as usize..][..4]);
        for site in info.sites.iter().filter_map(|site| info.site(site.pc)) {
            let mut references = 0;
            info.references(site, |_| references += 1);
            let (objects, frames) = info.frames(site);
            assert!(references + objects.len() + frames.len() <= 32 + bytes.len());
        }
        for pc in 0..code[..*instructions].len() as u32 {
            assert!(
                info.positions(Position { scope: info.scope_at(pc), bci: 0 }).take(bytes.len()).count() < bytes.len()
            );
        }
    };
    jit::decode_code(bytes).inspect(read).count() > 0
}

fn profile() -> Vec<u8> {
    encode((vec![200u32, 1, 50, 0, 0, 3], vec![name()], vec![(4u16, Reason::Cast)]))
}

fn jar() -> Vec<u8> {
    [&encode((0u8, 1u8, [1u32 << 31, 0]))[..], b"class-path:a.jar\n\nname:p/\nsealed:true\n"].concat()
}

fn class() -> Vec<u8> {
    encode(([9u8; 32], 2u64, [1u32, 2], [0xcau8, 0xfe]))
}

fn notes() -> Vec<u8> {
    Notes { names: vec![1, 2], holes: vec![[1, 2, 3]], calls: vec![[4, 5, 6]], threads: vec![7] }.encode()
}

pub fn samples() -> Vec<Vec<u8>> {
    DECODERS.iter().zip(0..).map(|((sample, _), number)| [vec![number], sample()].concat()).collect()
}

pub fn read(bytes: &[u8]) -> bool {
    // The copy is aligned, as entries are.
    bytes.split_first().is_some_and(|(&first, rest)| DECODERS[usize::from(first) % DECODERS.len()].1(&Vec::from(rest)))
}
