//! Objects, exceptions, monitors and direct buffers.

use std::ffi::CStr;

use dewar_runtime::threads::monitor::{self, Hold};
use dewar_runtime::{Class, Cx, Handle, Throws, args, class, exceptions, field, strings, throw, vm};

use super::{FAILED, OK};
use crate::declare::Env;
use crate::lang::thread::name_of;
use crate::platform::crash;

pub(super) extern "C" fn exception_check(env: Env) -> bool {
    // A collection may be moving the exception, but it stays null or not.
    !env.thread().header.exception.get().is_null()
}

fn direct_buffer<'h>(cx: &Cx, object: Option<Handle<'h>>) -> Option<Handle<'h>> {
    object.filter(|&object| exceptions::is_a(cx, object, "sun/nio/ch/DirectBuffer"))
}

natives!(
    #[extern_c(AllocObject)]
    fn allocate<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Handle<'s>> {
        cx.new_object(class)
    }

    #[extern_c(GetObjectClass)]
    fn class_of(cx: &mut Cx, object: Handle) -> Throws<&'static Class> {
        Ok(object.class(cx))
    }

    #[extern_c(IsInstanceOf)]
    fn is_instance(cx: &mut Cx, object: Option<Handle>, class: &'static Class) -> Throws<bool> {
        Ok(object.is_none_or(|object| object.is_instance(cx, class)))
    }

    #[extern_c(IsVirtualThread)]
    fn is_virtual_thread(cx: &mut Cx, object: Option<Handle>) -> Throws<bool> {
        Ok(object.is_some_and(|object| exceptions::is_a(cx, object, "java/lang/BaseVirtualThread")))
    }

    #[extern_c(Throw)]
    fn throw_object(cx: &mut Cx, exception: Handle) -> Throws<i32> {
        cx.throw(exception);
        Ok(OK)
    }

    #[extern_c(ThrowNew)]
    fn throw_new(cx: &mut Cx, class: &'static Class, message: Option<&CStr>) -> Throws<i32> {
        cx.clear_exception();
        let message = message.map(|text| strings::from_mutf8(cx, text.to_bytes())).transpose();
        let exception = message.and_then(|message| exceptions::create(cx, class, message, None));
        exception.map_or(Ok(FAILED), |exception| throw_object(cx, exception))
    }

    #[extern_c(ExceptionOccurred)]
    fn pending<'s>(cx: &mut Cx<'s>) -> Throws<Option<Handle<'s>>> {
        Ok(cx.exception())
    }

    #[extern_c(ExceptionDescribe)]
    pub fn describe_exception(cx: &mut Cx) -> Throws<()> {
        if let Some(exception) = cx.take_exception() {
            let name = cx.load(&cx.thread().object).map(|thread| name_of(cx, thread)).unwrap_or_default();
            eprint!("Exception in thread \"{name}\" ");
            exceptions::print_stack_trace(cx, exception);
        }
        Ok(())
    }

    #[extern_c(ExceptionClear)]
    fn clear(cx: &mut Cx) -> Throws<()> {
        cx.clear_exception();
        Ok(())
    }

    #[extern_c(FatalError)]
    fn fatal(_: &mut Cx, message: Option<&CStr>) -> Throws<()> {
        crash::fatal(format_args!("FATAL ERROR in native method: {}", message.unwrap_or_default().to_string_lossy()))
    }

    #[extern_c(MonitorEnter)]
    fn lock(cx: &mut Cx, object: Option<Handle>) -> Throws<i32> {
        Ok(cx.non_null(object).map(|object| monitor::enter_as(cx, object, Hold::Jni)).map_or(FAILED, |()| OK))
    }

    #[extern_c(MonitorExit)]
    fn unlock(cx: &mut Cx, object: Option<Handle>) -> Throws<i32> {
        let Ok(object) = cx.non_null(object) else { return Ok(FAILED) };
        if monitor::exit_as(cx, object, Hold::Jni) {
            return Ok(OK);
        }
        throw!(cx, IllegalMonitorStateException, "current thread is not owner");
        Ok(FAILED)
    }

    #[extern_c(NewDirectByteBuffer)]
    pub fn new_direct_buffer<'s>(cx: &mut Cx<'s>, address: usize, capacity: i64) -> Throws<Handle<'s>> {
        let class = class!(cx, "java/nio/DirectByteBuffer")?;
        match vm().feature {
            ..21 => cx.construct(class, "(JI)V", args![address as i64, capacity as i32]),
            _ => cx.construct(class, "(JJ)V", args![address as i64, capacity]),
        }
    }

    #[extern_c(GetDirectBufferAddress)]
    fn buffer_address(cx: &mut Cx, buffer: Option<Handle>) -> Throws<i64> {
        Ok(direct_buffer(cx, buffer).map_or(0, |buffer| buffer.get(cx, field!("java/nio/Buffer", "address": i64))))
    }

    #[extern_c(GetDirectBufferCapacity)]
    fn buffer_capacity(cx: &mut Cx, buffer: Option<Handle>) -> Throws<i64> {
        Ok(direct_buffer(cx, buffer).map_or(-1, |it| it.get(cx, field!("java/nio/Buffer", "capacity": i32)).into()))
    }
);
