//! What a class loader records when it defines a class: its `Package`, its signers and its `ProtectionDomain`.
//!
//! All of that is the same for the classes of one package from one source. It is set up for the first of them, through the
//! loader's own methods.

use std::collections::HashSet;
use std::sync::OnceLock;

use dewar_runtime::{Class, Cx, Handle, Loader, Module, Ref, Root, Throws, Value, args, class, field, method, strings};
use parking_lot::Mutex;

use super::class_path::{Content, Entry, Origin};
use super::manifest::{Manifest, VERSION_ATTRIBUTES, is_true};

const LOADER: &str = "java/lang/ClassLoader";
const PACKAGE: &str = "java/lang/Package";

/// What has been set up for the classes of one source.
#[derive(Default)]
pub(super) struct Prepared {
    /// A cell of the loader's.
    domain: OnceLock<Root>,
    packages: Mutex<HashSet<Box<str>>>,
}

/// A class that a loader is about to define.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub loader: &'static Loader,
    pub object: Handle<'a>,
    /// With slashes.
    pub name: &'a str,
}

fn dotted<'s>(cx: &mut Cx<'s>, name: &str) -> Throws<Handle<'s>> {
    strings::from_str(cx, &name.replace('/', "."))
}

/// The element of a `URLClassPath`'s list.
pub(super) fn listed_url<'s>(cx: &Cx<'s>, list: Handle, position: usize) -> Option<Handle<'s>> {
    let elements = list.get_ref(cx, field!("java/util/ArrayList", "elementData": Ref))?;
    (position < elements.length(cx)).then(|| elements.element(cx, position))?
}

fn entry_url<'s>(cx: &mut Cx<'s>, list: Handle, entry: &Entry) -> Throws<Option<Handle<'s>>> {
    match &entry.origin {
        Origin::Listed(position) => Ok(listed_url(cx, list, *position)),
        Origin::Relative(jar, relative) => {
            cx.check_stack()?;
            let (base, relative) = (entry_url(cx, list, jar)?, strings::from_str(cx, relative)?);
            cx.construct(class!("java/net/URL"), "(Ljava/net/URL;Ljava/lang/String;)V", args![base, relative]).map(Some)
        }
    }
}

impl Arrival<'_> {
    fn package(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(package, _)| package)
    }

    /// The protection domain. `set_up` gives the source's URL once the package is in order, or None to decline.
    fn prepare<'s>(
        self,
        cx: &mut Cx<'s>,
        prepared: &Prepared,
        module: &Module,
        set_up: impl FnOnce(&mut Cx<'s>) -> Throws<Option<Handle<'s>>>,
    ) -> Throws<Option<Handle<'s>>> {
        if !prepared.packages.lock().contains(self.package()) {
            let Some(url) = set_up(cx)? else { return Ok(None) };
            if prepared.domain.get().is_none() {
                let domain = self.protection_domain(cx, url)?;
                prepared.domain.get_or_init(|| self.loader.keep(cx, domain));
            }
            // This compares the signers with those of the package's other classes.
            const CHECK: &str = "(Ljava/lang/String;Ljava/security/ProtectionDomain;)Ljava/security/ProtectionDomain;";
            let check = method!(cx, LOADER, "preDefineClass", CHECK)?;
            let (name, package) = (dotted(cx, self.name)?, dotted(cx, self.package())?);
            cx.call(check, args![self.object, name, prepared.domain.get().and_then(|domain| domain.get(cx))])?;
            let note = method!(
                cx,
                LOADER,
                "getNamedPackage",
                "(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/NamedPackage;"
            )?;
            cx.call(note, args![self.object, package, module.object(cx)])?;
            prepared.packages.lock().insert(self.package().into());
        }
        Ok(prepared.domain.get().and_then(|domain| domain.get(cx)))
    }

    fn protection_domain<'s>(self, cx: &mut Cx<'s>, url: Handle) -> Throws<Option<Handle<'s>>> {
        let class = class!(cx, "java/security/CodeSource")?;
        let source = cx.construct(class, "(Ljava/net/URL;[Ljava/security/CodeSigner;)V", args![url, None])?;
        const SIGNATURE: &str = "(Ljava/security/CodeSource;)Ljava/security/ProtectionDomain;";
        let domain = method!(cx, "java/security/SecureClassLoader", "getProtectionDomain", SIGNATURE)?;
        Ok(cx.call(domain, args![self.object, source])?.object())
    }

    /// For a class of one of the JDK's modules.
    pub fn prepare_in_module<'s>(
        self,
        cx: &mut Cx<'s>,
        prepared: &Prepared,
        module: &Module,
    ) -> Throws<Option<Handle<'s>>> {
        const LOADED: &str = "jdk/internal/loader/BuiltinClassLoader$LoadedModule";
        const FIND: &str = "(Ljava/lang/String;)Ljdk/internal/loader/BuiltinClassLoader$LoadedModule;";
        self.prepare(cx, prepared, module, |cx| {
            let (find, name) = (
                method!(cx, "jdk/internal/loader/BuiltinClassLoader", "findLoadedModule", FIND)?,
                dotted(cx, self.name)?,
            );
            let Some(loaded) = cx.call(find, args![self.object, name])?.object() else { return Ok(None) };
            let url = method!(cx, LOADED, "codeSourceURL", "()Ljava/net/URL;")?;
            Ok(cx.call(url, args![loaded])?.object())
        })
    }

    /// For a class of an entry of the class path whose URLs are `list`.
    pub fn prepare_in_entry<'s>(self, cx: &mut Cx<'s>, list: Handle, entry: &Entry) -> Throws<Option<Handle<'s>>> {
        self.prepare(cx, &entry.prepared, self.loader.unnamed_module(), |cx| {
            let Some(url) = entry_url(cx, list, entry)? else { return Ok(None) };
            let manifest = if let Content::Jar(jar) = &entry.content { jar.manifest() } else { Manifest("") };
            let is_sound = self.package().is_empty() || self.define_package(cx, manifest, url)?;
            Ok(is_sound.then_some(url))
        })
    }

    /// Defines the package unless it exists. Gives false if the class would violate its sealing.
    fn define_package(self, cx: &mut Cx, manifest: Manifest, url: Handle) -> Throws<bool> {
        const DEFINE: &str = "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;\
                              Ljava/lang/String;Ljava/lang/String;Ljava/net/URL;)Ljava/lang/Package;";
        let (name, seals) = (dotted(cx, self.package())?, is_true(manifest.of_package(self.package(), "sealed")));
        let find = method!(cx, LOADER, "getDefinedPackage", "(Ljava/lang/String;)Ljava/lang/Package;")?;
        loop {
            if let Some(package) = cx.call(find, args![self.object, name])?.object() {
                let is_sealed = method!(cx, PACKAGE, "isSealed", "()Z")?;
                if cx.call(is_sealed, args![package])?.int() == 0 {
                    return Ok(!seals);
                }
                let is_sealed_by = method!(cx, PACKAGE, "isSealed", "(Ljava/net/URL;)Z")?;
                return Ok(cx.call(is_sealed_by, args![package, url])?.int() != 0);
            }
            let mut values = args![self.object, name].to_vec();
            for text in VERSION_ATTRIBUTES.map(|key| manifest.of_package(self.package(), key)) {
                values.push(Value::Ref(text.map(|text| strings::from_str(cx, text)).transpose()?));
            }
            values.push(Value::Ref(seals.then_some(url)));
            let define = method!(cx, LOADER, "definePackage", DEFINE)?;
            match cx.call(define, &values) {
                // Another thread has defined it.
                Err(_) if cx.exception_is("java/lang/IllegalArgumentException") => cx.clear_exception(),
                outcome => return outcome.map(|_| true),
            }
        }
    }
}

/// The methods that the code above, and a search, stand in for. A loader that overrides one must do its own loading.
pub(super) fn finds_classes_as_usual(loader_class: &'static Class) -> bool {
    !overrides(loader_class, &[b"findClass", b"definePackage", b"getClassLoadingLock"])
}

/// Whether a subclass of one of the JDK's loaders declares a method with one of these names.
pub(super) fn overrides(loader_class: &'static Class, names: &[&[u8]]) -> bool {
    let own = loader_class.chain().take_while(|class| !class.loader().is_boot());
    own.flat_map(Class::methods).any(|method| names.contains(&method.name()))
}
