//! The natives of `Object`, `System`, `Runtime`, `Thread`, references and `Unsafe`.

mod object;
