//! The VM's flags, as `HotSpotDiagnosticMXBean` reads and changes them.

use dewar_layout::space::ref_unit;
use dewar_options::{FlagInfo, Flags, Value};
use dewar_runtime::{Cx, Handle, Root, Throws, strings, throw, vm};
use parking_lot::Mutex;

use crate::declare::{Argument, Object};
use crate::platform::properties::platform_strings;

/// `jmmVMGlobal`.
#[repr(C)]
pub struct Global {
    name: Object,
    value: u64,
    kind: i32,
    origin: i32,
    bits: u32,
    reserved: [usize; 2],
}

/// [`Global::bits`] of a flag that programs may change, and of one that they may see.
const WRITEABLE: u32 = 1;
const EXTERNAL: u32 = 2;

/// Dewar's flags, and those of HotSpot from which libraries work out the size of objects.
pub fn all() -> Vec<FlagInfo> {
    let layout = [
        ("UseCompressedOops", Value::Bool(true)),
        ("UseCompressedClassPointers", Value::Bool(true)),
        ("UseCompactObjectHeaders", Value::Bool(true)),
        ("CompactStrings", Value::Bool(true)),
        ("ObjectAlignmentInBytes", Value::Integer(ref_unit() as _)),
    ];
    let layout = layout.map(|(name, value)| FlagInfo { name, help: "", value, given: false });
    vm().current_flags().list().into_iter().chain(layout).collect()
}

/// A string that outlasts the call, as the caller's table needs. Flags seldom change, so there are few.
fn lasting(cx: &mut Cx, text: &str) -> Throws<Object> {
    static STRINGS: Mutex<Vec<(String, Root)>> = Mutex::new(Vec::new());
    let string = strings::from_str(cx, text)?;
    let mut known = STRINGS.lock();
    let index = known.iter().position(|(other, _)| other == text).unwrap_or_else(|| {
        known.push((text.to_owned(), Root::new(cx, Some(string))));
        known.len() - 1
    });
    Ok(known[index].1.slot())
}

fn describe(cx: &mut Cx, flag: &FlagInfo) -> Throws<Global> {
    let (kind, value) = match &flag.value {
        Value::Bool(value) => (1, (*value).into()),
        Value::Text(value) => (2, lasting(cx, value)? as u64),
        Value::Integer(value) => (3, *value as u64),
        Value::Double(value) => (4, value.to_bits()),
    };
    let origin = if flag.given { 2 } else { 1 };
    let bits = if Flags::CHANGEABLE.contains(&flag.name) { EXTERNAL | WRITEABLE } else { EXTERNAL };
    Ok(Global { name: lasting(cx, flag.name)?, value, kind, origin, bits, reserved: [0; 2] })
}

pub fn change(cx: &mut Cx, name: &str, value: &str) -> Throws<()> {
    vm().change_flag(name, value).map_err(|fault| throw!(cx, IllegalArgumentException, "{fault}"))
}

natives!(
    /// `value` is a `jvalue` of the flag's type.
    #[extern_c(SetVMGlobal)]
    fn set(cx: &mut Cx, name: Handle, value: Object) -> Throws<()> {
        let name = strings::to_string(cx, name);
        let text = match all().into_iter().find(|flag| flag.name == name).map(|flag| flag.value) {
            Some(Value::Text(_)) => {
                // SAFETY: the JDK has asked for the flag's type.
                let text: Handle = unsafe { Argument::import(cx, value) }?;
                strings::to_string(cx, text)
            }
            _ => (value as usize as u8 != 0).to_string(),
        };
        change(cx, &name, &text)
    }

    #[extern_c(GetVMGlobalNames)]
    fn names<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        platform_strings(cx, &all().iter().map(|flag| flag.name).collect::<Vec<_>>())
    }

    /// Describes the named flags, or all, and returns how many it found. The table is zeroed beforehand.
    #[extern_c(GetVMGlobals)]
    fn fill(cx: &mut Cx, names: Option<Handle>, table: *mut Global, room: i32) -> Throws<i32> {
        let all = all();
        let named = |names: Handle, index| {
            let name = strings::to_string(cx, names.element(cx, index)?);
            all.iter().find(|flag| flag.name == name)
        };
        let wanted: Vec<_> = match names {
            Some(names) => (0..names.length(cx)).filter_map(|index| named(names, index)).collect(),
            None => all.iter().collect(),
        };
        for (index, flag) in wanted.iter().enumerate().take(room.max(0) as usize) {
            let global = describe(cx, flag)?;
            // SAFETY: the JDK's table has `room` entries.
            unsafe { table.add(index).write(global) };
        }
        Ok(room.min(wanted.len() as i32))
    }
);
