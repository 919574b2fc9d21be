//! The JDK tells the VM of its modules, and what they read and export.

use std::sync::atomic::Ordering::Relaxed;

use dewar_classfile::mutf8;
use dewar_runtime::classes::loader::LoaderKind;
use dewar_runtime::{Cx, Handle, Loader, Module, Package, Ref, Throws, field, globals, strings, throw};
use parking_lot::Mutex;

use super::{internal_name, optional_text, texts};

const MODULE: &str = "java/lang/Module";

fn defined(cx: &mut Cx, object: Handle) -> Throws<&'static Module> {
    Module::of(cx, object).ok_or_else(|| throw!(cx, IllegalArgumentException, "The module has not been defined"))
}

/// A package of a named module. An unnamed module exports everything, so there is nothing to record for it.
fn package_of(cx: &mut Cx, module: Handle, name: Handle) -> Throws<Option<&'static Package>> {
    let (module, name) = (defined(cx, module)?, internal_name(cx, name));
    let Some(module_name) = module.name() else { return Ok(None) };
    let package = module.loader().find_package(&name).filter(|package| package.module() == module);
    package.map(Some).ok_or_else(|| {
        let (name, module) = (mutf8::to_str(&name), mutf8::to_str(module_name));
        throw!(cx, IllegalArgumentException, "Package {name} not found in from_module {module}")
    })
}

/// Gives a new module its packages, or says why they cannot be its.
fn claim(loader: &'static Loader, name: &[u8], packages: &[Vec<u8>]) -> Result<&'static Module, String> {
    static CLAIMS: Mutex<()> = Mutex::new(());
    let _guard = CLAIMS.lock();
    let (shown, java_base) = (mutf8::to_str(name), globals().java_base());
    let is_base = loader.is_boot() && java_base.name() == Some(name) && !java_base.is_bound();
    // The built-in loaders get their modules from one layer, in which names are unique.
    let has_namesake = || loader.packages().iter().any(|package| package.module().name() == Some(name));
    if loader.kind == LoaderKind::Custom && has_namesake() {
        return Err(format!("Module {shown} is already defined"));
    }
    if let Some(taken) = packages.iter().find_map(|package| loader.find_package(package)).filter(|_| !is_base) {
        let owner = taken.module().name().map(|owner| format!("another module, {},", mutf8::to_str(owner)));
        let (package, owner) = (mutf8::to_str(taken.name()), owner.as_deref().unwrap_or("the unnamed module"));
        return Err(format!("Package {package} for module {shown} is already in {owner} defined to the class loader"));
    }
    let module = if is_base { java_base } else { Module::create(loader, Some(name)) };
    for package in packages {
        loader.package(package, module);
    }
    Ok(module)
}

natives!(
    #[export(JVM_DefineModule)]
    fn define(
        cx: &mut Cx,
        object: Handle,
        is_open: bool,
        version: Option<Handle>,
        location: Option<Handle>,
        packages: Option<Handle>,
    ) -> Throws<()> {
        let name = object.get_ref(cx, field!(MODULE, "name": Ref));
        let name = name.ok_or_else(|| throw!(cx, IllegalArgumentException, "Module name cannot be null"))?;
        let (name, loader) =
            (strings::to_mutf8(cx, name), Loader::of(cx, object.get_ref(cx, field!(MODULE, "loader": Ref))));
        let packages = packages.into_iter().flat_map(|array| (0..array.length(cx)).map(move |i| (array, i)));
        let packages = Vec::from_iter(packages.filter_map(|(array, i)| Some(internal_name(cx, array.element(cx, i)?))));
        let is_reserved = |package: &&Vec<u8>| *package == b"java" || package.starts_with(b"java/");
        if let Some(package) = packages.iter().find(is_reserved).filter(|_| !loader.is_privileged()) {
            return Err(throw!(cx, IllegalArgumentException, "Prohibited package name: {}", mutf8::to_dotted(package)));
        }
        let module = claim(loader, &name, &packages).map_err(|fault| throw!(cx, IllegalStateException, "{fault}"))?;
        let [version, location] = [version, location].map(|text| text.map(|text| strings::to_mutf8(cx, text)));
        module.set_origin(version.as_deref(), location.as_deref());
        module.open.store(is_open, Relaxed);
        module.bind(cx, object);
        Ok(())
    }

    #[export(JVM_SetBootLoaderUnnamedModule)]
    fn set_boot_unnamed_module(cx: &mut Cx, object: Handle) -> Throws<()> {
        globals().boot_loader().unnamed_module().bind(cx, object);
        Ok(())
    }

    /// Null stands for all unnamed modules.
    #[native(MODULE, "addReads0")]
    #[export(JVM_AddReadsModule)]
    fn add_reads(cx: &mut Cx, from: Handle, to: Option<Handle>) -> Throws<()> {
        let from = defined(cx, from)?;
        match to {
            Some(to) => from.add_reads(defined(cx, to)?),
            None => from.reads_unnamed.store(true, Relaxed),
        }
        Ok(())
    }

    #[native(MODULE, "addExports0")]
    #[export(JVM_AddModuleExports)]
    fn export_to(cx: &mut Cx, from: Handle, package: Handle, to: Handle) -> Throws<()> {
        let to = defined(cx, to)?;
        package_of(cx, from, package).map(|package| package.into_iter().for_each(|package| package.export_to(to)))
    }

    #[native(MODULE, "addExportsToAll0")]
    #[export(JVM_AddModuleExportsToAll)]
    fn export_to_all(cx: &mut Cx, from: Handle, package: Handle) -> Throws<()> {
        package_of(cx, from, package).map(|package| package.into_iter().for_each(Package::export_to_all))
    }

    #[native(MODULE, "addExportsToAllUnnamed0")]
    #[export(JVM_AddModuleExportsToAllUnnamed)]
    fn export_to_unnamed(cx: &mut Cx, from: Handle, package: Handle) -> Throws<()> {
        package_of(cx, from, package).map(|package| package.into_iter().for_each(Package::export_to_unnamed))
    }

    /// Where the boot loader found a package's classes; null if it has loaded none.
    #[export(JVM_GetSystemPackage)]
    fn boot_package_source<'s>(cx: &mut Cx<'s>, name: Handle) -> Throws<Option<Handle<'s>>> {
        let package = globals().boot_loader().find_package(&internal_name(cx, name));
        optional_text(cx, package.and_then(Package::source))
    }

    #[export(JVM_GetSystemPackages)]
    fn boot_packages<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        let mut packages = globals().boot_loader().packages();
        packages.retain(|package| package.source().is_some() && !package.name().is_empty());
        texts(cx, packages.into_iter().map(Package::name))
    }
);
