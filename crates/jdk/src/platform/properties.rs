//! The system properties that come from the VM.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use dewar_home::Home;
use dewar_options::{Mode, VmOptions};
use dewar_runtime::{Cx, Handle, Throws, args, class, method, strings, vm};

use super::libraries;
use crate::boot;
use crate::declare::{Argument, Env, Object};

pub const VM_NAME: &str = "Dewar 64-Bit Server VM";

const LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// A string from text in the locale's encoding, which libjava decodes.
pub fn platform_string<'s>(cx: &mut Cx<'s>, text: &[u8]) -> Throws<Handle<'s>> {
    let decoder = || libraries::of_jdk("java").ok()?.symbol(c"JNU_NewStringPlatform");
    let Some((decode, terminated)) = (!text.is_ascii()).then(|| decoder().zip(CString::new(text).ok())).flatten()
    else {
        return strings::from_mutf8(cx, text);
    };
    // SAFETY: this is the function's type in jni_util.h. Its local references end with the scope of `cx`.
    unsafe {
        let decode: unsafe extern "C" fn(Env, *const c_char) -> Object = std::mem::transmute(decode);
        let thread = cx.thread();
        let outer = thread.jni_first_local.replace(thread.handles.mark());
        let string = cx.blocked(|| decode(Env::of(thread), terminated.as_ptr()));
        thread.jni_first_local.set(outer);
        cx.check()?;
        Argument::import(cx, string)
    }
}

pub fn platform_strings<'s>(cx: &mut Cx<'s>, texts: &[impl AsRef<[u8]>]) -> Throws<Handle<'s>> {
    cx.new_array_from(class!("java/lang/String"), texts, |cx, text| platform_string(cx, text.as_ref()).map(Some))
}

pub fn mode() -> &'static str {
    match vm().options.mode {
        Mode::Interpreted => "interpreted mode",
        Mode::Mixed => "mixed mode",
        Mode::Compiled => "compiled mode",
    }
}

/// Names and values in turn. A later value replaces an earlier one.
pub fn of(options: &VmOptions, home: &Home) -> Vec<Vec<u8>> {
    let library_path = std::env::var_os("LD_LIBRARY_PATH").map(|path| [path.as_bytes(), b":"].concat());
    let library_path = [&library_path.unwrap_or_default(), LIBRARY_PATH.as_bytes()].concat();
    let (libraries, feature) = (home.libraries(), home.version.to_string());
    let appended = std::env::join_paths(&options.boot_class_path_append).unwrap_or_default();
    let direct =
        options.flags.is_given("MaxDirectMemorySize").then(|| options.flags.max_direct_memory_size.to_string());

    let defaults: [(&str, &[u8]); 7] = [
        ("java.home", home.path.as_os_str().as_bytes()),
        ("sun.boot.library.path", libraries.as_os_str().as_bytes()),
        ("java.library.path", &library_path),
        ("java.class.path", b""),
        ("java.vm.info", mode().as_bytes()),
        ("jdk.debug", b"release"),
        ("sun.management.compiler", b"Dewar 64-Bit Tiered Compiler"),
    ];
    let defaults = defaults.into_iter().take(if options.mode == Mode::Interpreted { 6 } else { 7 });
    let given = options.properties.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    let fixed: [(&str, &[u8]); 7] = [
        ("java.vm.name", VM_NAME.as_bytes()),
        ("java.vm.vendor", b"Dewar"),
        // Programs read this as a JDK's version.
        ("java.vm.version", home.full_version.as_bytes()),
        ("java.vm.specification.name", b"Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", b"Oracle Corporation"),
        ("java.vm.specification.version", feature.as_bytes()),
        ("dewar.version", env!("CARGO_PKG_VERSION").as_bytes()),
    ];
    let appended = (!appended.is_empty()).then_some(("jdk.boot.class.path.append", appended.as_bytes()));
    let direct = direct.as_ref().map(|size| ("sun.nio.MaxDirectMemorySize", size.as_bytes()));
    let all = defaults.chain(given).chain(fixed).chain(appended).chain(direct);
    all.flat_map(|(name, value)| [name.into(), value.into()]).collect()
}

natives!(
    #[export(JVM_GetProperties)]
    fn vm_properties<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        platform_strings(cx, &of(&vm().options, boot::home()))
    }

    #[export(JVM_GetVmArguments)]
    fn vm_arguments<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        platform_strings(cx, &vm().options.arguments)
    }

    #[export(JVM_GetTemporaryDirectory)]
    fn temporary_directory<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        strings::from_str(cx, "/tmp")
    }

    #[export(JVM_InitAgentProperties)]
    fn agent_properties<'s>(cx: &mut Cx<'s>, properties: Handle<'s>) -> Throws<Handle<'s>> {
        let options = &vm().options;
        let command = options.property("sun.java.command").unwrap_or_default();
        let put =
            method!(cx, "java/util/Properties", "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;")?;
        for (name, value) in
            [("sun.java.command", command), ("sun.jvm.flags", ""), ("sun.jvm.args", &options.arguments.join(" "))]
        {
            let (name, value) = (strings::from_str(cx, name)?, platform_string(cx, value.as_bytes())?);
            cx.call_virtual(put, args![properties, name, value])?;
        }
        Ok(properties)
    }
);
