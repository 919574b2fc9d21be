//! The security manager's say in which packages code may name. JDK 24 removed it.

use dewar_layout::Ref;

use crate::{Class, Cx, Loader, Throws, args, class, field, method, vm};

#[inline]
pub fn has_manager(cx: &Cx) -> bool {
    let system = || class!("java/lang/System").mirror(cx);
    vm().feature < 24 && system().get_ref(cx, field!("java/lang/System", "security": Ref)).is_some()
}

/// Whether the classes that `loader` finds must pass [`require_package_access`].
#[inline]
pub fn is_checked(cx: &Cx, loader: &Loader) -> bool {
    !loader.is_boot() && has_manager(cx)
}

/// Asks the security manager, if there is one, whether `user` may have `class` from `loader`.
pub fn require_package_access(cx: &mut Cx, loader: &Loader, user: &Class, class: &'static Class) -> Throws<()> {
    let thread = cx.thread();
    // The manager's own code names classes too.
    if !is_checked(cx, loader) || thread.is_checking_package.get() {
        return Ok(());
    }
    let Some(domain) = user.mirror(cx).get_ref(cx, field!("java/lang/Class", "protectionDomain": Ref)) else {
        return Ok(());
    };
    const CHECK: &str = "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V";
    let check = method!(cx, "java/lang/ClassLoader", "checkPackageAccess", CHECK)?;
    thread.is_checking_package.set(true);
    let result = cx.call(check, args![loader.object(cx), class.innermost().mirror(cx), domain]);
    thread.is_checking_package.set(false);
    result.map(drop)
}
