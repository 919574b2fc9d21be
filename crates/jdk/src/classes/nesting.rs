//! How a class relates to others in its source: member and local classes, nests, and sealed hierarchies.

use dewar_classfile::{Indices, InnerClass};
use dewar_runtime::linking::access::nest_host;
use dewar_runtime::linking::resolve;
use dewar_runtime::{Class, Cx, Handle, Throws, class, strings, throw};

use super::mirrors;

fn rows(class: &'static Class) -> impl Iterator<Item = InnerClass> {
    class.class_file().into_iter().flat_map(|file| file.inner_classes())
}

/// Whether a constant of `user` is `class`. Only one that has its name is resolved.
fn is_constant(cx: &mut Cx, user: &'static Class, index: u16, class: &'static Class) -> Throws<bool> {
    Ok(user.file().class_name(index) == class.name() && resolve::class(cx, user, index)? == class)
}

/// The row of `user`'s `InnerClasses` that describes `inner`.
fn row_for(cx: &mut Cx, user: &'static Class, inner: &'static Class) -> Throws<Option<InnerClass>> {
    for row in rows(user) {
        if is_constant(cx, user, row.inner, inner)? {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

/// A class's claim to be a member of another counts only if the other agrees.
fn require_member(cx: &mut Cx, outer: &'static Class, inner: &'static Class) -> Throws<()> {
    match row_for(cx, outer, inner)? {
        Some(row) if is_constant(cx, outer, row.outer, outer)? => Ok(()),
        _ => Err(throw!(cx, IncompatibleClassChangeError, "{outer} and {inner} disagree on InnerClasses attribute")),
    }
}

/// The listed classes that can be loaded. Only a `VirtualMachineError` is thrown.
fn loadable(cx: &mut Cx, user: &'static Class, list: Indices) -> Throws<Vec<&'static Class>> {
    let mut classes = Vec::new();
    for index in list {
        match resolve::class(cx, user, index) {
            Ok(class) => classes.extend(class.class_file().map(|_| class)),
            Err(thrown) if cx.exception_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => cx.clear_exception(),
        }
    }
    Ok(classes)
}

natives!(
    #[export(JVM_GetDeclaredClasses)]
    fn member_classes<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Handle<'s>> {
        let mut members = Vec::new();
        for row in rows(class) {
            if is_constant(cx, class, row.outer, class)? {
                members.push(resolve::class(cx, class, row.inner)?);
            }
        }
        mirrors(cx, members)
    }

    #[export(JVM_GetDeclaringClass)]
    fn declaring_class(cx: &mut Cx, class: &'static Class) -> Throws<Option<&'static Class>> {
        let Some(row) = row_for(cx, class, class)?.filter(|row| row.outer != 0) else { return Ok(None) };
        let outer = resolve::class(cx, class, row.outer)?;
        require_member(cx, outer, class).map(|()| Some(outer))
    }

    #[export(JVM_GetSimpleBinaryName)]
    fn simple_name<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        let row = row_for(cx, class, class)?.filter(|row| row.name != 0);
        row.map(|row| strings::intern_mutf8(cx, class.file().utf8(row.name))).transpose()
    }

    /// The enclosing class, and the method's name and descriptor or nulls.
    #[export(JVM_GetEnclosingMethodInfo)]
    fn enclosing_method<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        let Some(enclosing) = class.class_file().and_then(|file| file.enclosing_method()) else { return Ok(None) };
        let info = cx.new_array(class!("java/lang/Object"), 3)?;
        let outer = resolve::class(cx, class, enclosing.class)?;
        info.set_element(cx, 0, outer.mirror(cx));
        if enclosing.method != 0 {
            let (name, descriptor) = class.file().name_and_type(enclosing.method);
            for (index, text) in [(1, name), (2, descriptor)] {
                let text = strings::from_mutf8(cx, text)?;
                info.set_element(cx, index, text);
            }
        }
        Ok(Some(info))
    }

    #[export(JVM_GetNestHost)]
    fn host(cx: &mut Cx, class: &'static Class) -> Throws<&'static Class> {
        nest_host(cx, class)
    }

    #[native("jdk/internal/reflect/Reflection", "areNestMates")]
    #[export(JVM_AreNestMates)]
    fn are_nest_mates(cx: &mut Cx, first: &'static Class, second: &'static Class) -> Throws<bool> {
        Ok(nest_host(cx, first)? == nest_host(cx, second)?)
    }

    #[export(JVM_GetNestMembers)]
    fn nest_members<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Handle<'s>> {
        let host = nest_host(cx, class)?;
        let mut members = vec![host];
        // A hidden class's list is ignored, as no member could name it.
        let listed = host.class_file().filter(|_| !host.is_hidden()).map(|file| file.nest_members());
        for member in loadable(cx, host, listed.unwrap_or_default())? {
            if nest_host(cx, member)? == host {
                members.push(member);
            }
        }
        mirrors(cx, members)
    }

    #[export(JVM_GetPermittedSubclasses)]
    fn permitted_subclasses<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        let Some(listed) = class.class_file().and_then(|file| file.permitted_subclasses()) else { return Ok(None) };
        let permitted = loadable(cx, class, listed)?;
        mirrors(cx, permitted).map(Some)
    }
);
