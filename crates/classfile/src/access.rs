//! Access and property flags of classes, fields and methods (JVMS 4.1, 4.5, 4.6).

pub const PUBLIC: u16 = 0x0001;
pub const PRIVATE: u16 = 0x0002;
pub const PROTECTED: u16 = 0x0004;
pub const STATIC: u16 = 0x0008;
pub const FINAL: u16 = 0x0010;
pub const SUPER: u16 = 0x0020;
pub const SYNCHRONIZED: u16 = 0x0020;
pub const VOLATILE: u16 = 0x0040;
pub const BRIDGE: u16 = 0x0040;
pub const TRANSIENT: u16 = 0x0080;
pub const VARARGS: u16 = 0x0080;
pub const NATIVE: u16 = 0x0100;
pub const INTERFACE: u16 = 0x0200;
pub const ABSTRACT: u16 = 0x0400;
pub const STRICT: u16 = 0x0800;
pub const SYNTHETIC: u16 = 0x1000;
pub const ANNOTATION: u16 = 0x2000;
pub const ENUM: u16 = 0x4000;
pub const MODULE: u16 = 0x8000;

// The bits that have a meaning; the others are ignored.
pub(crate) const OF_CLASS: u16 = PUBLIC | FINAL | SUPER | INTERFACE | ABSTRACT | SYNTHETIC | ANNOTATION | ENUM;
pub(crate) const OF_INNER_CLASS: u16 = OF_CLASS | PRIVATE | PROTECTED | STATIC;
pub(crate) const OF_FIELD: u16 =
    PUBLIC | PRIVATE | PROTECTED | STATIC | FINAL | VOLATILE | TRANSIENT | SYNTHETIC | ENUM;
pub(crate) const OF_METHOD: u16 = 0x01FF | ABSTRACT | STRICT | SYNTHETIC;

/// A class's flags as the VM sees them. Compilers before Java 6 could leave `ABSTRACT` off an interface.
pub(crate) fn of_class(written: u16, meaningful: u16, major: u16) -> u16 {
    let module = if major >= 53 { MODULE } else { 0 };
    let implied = if major < 50 && written & INTERFACE != 0 { ABSTRACT } else { 0 };
    written & (meaningful | module) | implied
}
