//! Making objects and arrays.

use dewar_classfile::BasicType;
use dewar_layout::class::{ShapeKind, traits};
use dewar_layout::object::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, array_size};

use crate::classes::init;
use crate::{Class, Cx, Handle, Meta, Primitive, Slot, Throws, args, collect, exceptions, method, throw, vm};

/// The longest array, as on HotSpot.
const MAX_LENGTH: usize = i32::MAX as usize - 2;

impl<'s> Cx<'s> {
    /// A zeroed object of `bytes` bytes. The caller writes whatever else gives its size before the next safepoint.
    #[inline]
    pub(crate) fn allocate_bytes(&mut self, class: &'static Class, bytes: usize) -> Throws<Handle<'s>> {
        let (vm, thread) = (vm(), self.thread());
        let taken = thread.header.tlab.taken.get();
        let fast =
            if vm.options.flags.collect_every == 0 { vm.heap.allocate(&thread.header.tlab, bytes) } else { None };
        let object = fast.map_or_else(|| collect::allocate_slowly(self, bytes), Ok)?;
        // SAFETY: the memory is ours, and becomes an object with the next statement.
        let object = unsafe { self.handle(object) }.expect("not null");
        object.set(self, Slot::at(CLASS_OFFSET), Meta::of(class).offset().0);
        crate::sampling::allocated(self, class, thread.header.tlab.taken.get().saturating_sub(taken));
        Ok(object)
    }

    /// An instance of a class, whatever its state, with every field zero.
    pub fn allocate(&mut self, class: &'static Class) -> Throws<Handle<'s>> {
        self.allocate_bytes(class, class.header.shape.size as usize)
    }

    /// `new`: initialises the class, and makes an instance whose constructor is still to run.
    pub fn new_object(&mut self, class: &'static Class) -> Throws<Handle<'s>> {
        if !class.is_instantiable() {
            return Err(throw!(self, InstantiationException, "{class}"));
        }
        if class.header.shape.kind == ShapeKind::Mirror {
            return Err(throw!(self, IllegalAccessException, "{class}"));
        }
        init::initialise(self, class)?;
        self.allocate(class)
    }

    /// An array of the array class `class`.
    pub fn allocate_array(&mut self, class: &'static Class, length: usize) -> Throws<Handle<'s>> {
        assert!(class.is_array());
        if length > MAX_LENGTH {
            return Err(exceptions::out_of_memory(self, "Requested array size exceeds VM limit"));
        }
        let array = self.allocate_bytes(class, array_size(class.header.shape.element_shift.into(), length as u32))?;
        array.set(self, Slot::at(ARRAY_LENGTH_OFFSET), length as u32);
        Ok(array)
    }

    /// An array of `element`, which may be primitive.
    pub fn new_array(&mut self, element: &'static Class, length: usize) -> Throws<Handle<'s>> {
        let class = element.array_class(self)?;
        self.allocate_array(class, length)
    }

    /// An array of the primitive type `kind`, with these elements.
    pub fn new_array_of<T: Primitive>(&mut self, kind: BasicType, elements: &[T]) -> Throws<Handle<'s>> {
        let array = self.new_array(Class::primitive(kind), elements.len())?;
        array.elements_mut(self).copy_from_slice(elements);
        Ok(array)
    }

    /// An array of `element` that holds what `make` makes of each item, each in a scope of its own.
    pub fn new_array_from<T>(
        &mut self,
        element: &'static Class,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut make: impl for<'i> FnMut(&mut Cx<'i>, T) -> Throws<Option<Handle<'i>>>,
    ) -> Throws<Handle<'s>> {
        let items = items.into_iter();
        let array = self.new_array(element, items.len())?;
        for (index, item) in items.enumerate() {
            let cx = &mut self.scope();
            let value = make(cx, item)?;
            array.set_element(cx, index, value);
        }
        Ok(array)
    }

    /// A length that Java code gave, or a `NegativeArraySizeException`.
    pub fn array_length(&mut self, length: i32) -> Throws<usize> {
        usize::try_from(length).map_err(|_| throw!(self, NegativeArraySizeException, "{length}"))
    }

    /// `multianewarray`: `class` has at least as many dimensions as there are lengths.
    pub fn new_multi_array(&mut self, class: &'static Class, lengths: &[i32]) -> Throws<Handle<'s>> {
        for &length in lengths {
            self.array_length(length)?;
        }
        let array = self.allocate_array(class, lengths[0] as usize)?;
        for index in (0..lengths[0] as usize).take_while(|_| lengths.len() > 1) {
            let cx = &mut self.scope();
            let inner = cx.new_multi_array(class.element().expect("an array"), &lengths[1..])?;
            array.set_element(cx, index, inner);
        }
        Ok(array)
    }

    /// `Object.clone`.
    pub fn clone_object(&mut self, object: Handle) -> Throws<Handle<'s>> {
        let class = object.class(self);
        let copy = match class.header.shape.kind {
            ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => self.allocate_array(class, object.length(self))?,
            ShapeKind::Instance if class.has(traits::CLONEABLE) => self.allocate(class)?,
            _ => return Err(throw!(self, CloneNotSupportedException, "{class}")),
        };
        object.copy_body(self, copy);
        if class.has(traits::FINALIZER) {
            self.register_finalizer(copy)?;
        }
        Ok(copy)
    }

    /// Has the JDK call `finalize` once the object is unreachable.
    pub fn register_finalizer(&mut self, object: Handle) -> Throws<()> {
        let register = method!(self, "java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V")?;
        self.call(register, args![object]).map(drop)
    }
}
