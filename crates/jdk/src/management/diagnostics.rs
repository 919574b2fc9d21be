//! The `DiagnosticCommand` bean, which has an operation for each command of `jcmd`.

use std::ffi::c_char;

use dewar_counters::request::Form;
use dewar_runtime::{Cx, Handle, Throws, strings};

use crate::platform::properties::platform_strings;
use crate::tools::commands::{self, COMMANDS, Command};

/// As on HotSpot, a JMX client cannot start or stop the agent that serves it.
fn is_offered(command: &Command) -> bool {
    !command.name.to_bytes().starts_with(b"ManagementAgent.")
}

/// `dcmdInfo`.
#[repr(C)]
pub struct Info {
    texts: [*const c_char; 3],
    /// The class, name and action of what a security manager must grant.
    permission: [*const c_char; 3],
    parameters: i32,
    is_enabled: bool,
}

/// `dcmdArgInfo`.
#[repr(C)]
pub struct ParameterInfo {
    name: *const c_char,
    description: *const c_char,
    kind: *const c_char,
    default: *const c_char,
    is_mandatory: bool,
    is_option: bool,
    is_multiple: bool,
    position: i32,
}

fn describe(command: &Command) -> Info {
    Info {
        texts: [command.name, command.help, command.impact].map(|text| text.as_ptr()),
        permission: [c"java.lang.management.ManagementPermission".as_ptr(), c"control".as_ptr(), std::ptr::null()],
        parameters: command.parameters.len() as i32,
        is_enabled: true,
    }
}

fn named(cx: &mut Cx, name: Option<Handle>) -> Throws<&'static Command> {
    let name = cx.non_null(name)?;
    commands::find(cx, &strings::to_string(cx, name))
}

natives!(
    #[extern_c(GetDiagnosticCommands)]
    fn names<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        let offered = COMMANDS.iter().filter(|command| is_offered(command));
        platform_strings(cx, &offered.map(|command| command.name.to_bytes()).collect::<Vec<_>>())
    }

    #[extern_c(GetDiagnosticCommandInfo)]
    fn fill_infos(cx: &mut Cx, names: Handle, table: *mut Info) -> Throws<()> {
        for index in 0..names.length(cx) {
            let command = named(cx, names.element(cx, index))?;
            // SAFETY: the JDK's table has an entry for each name.
            unsafe { table.add(index).write(describe(command)) };
        }
        Ok(())
    }

    /// The JDK makes room for as many as the command's description has said.
    #[extern_c(GetDiagnosticCommandArgumentsInfo)]
    fn fill_parameters(cx: &mut Cx, name: Option<Handle>, table: *mut ParameterInfo) -> Throws<()> {
        let mut positions = 0..;
        for (index, parameter) in named(cx, name)?.parameters.iter().enumerate() {
            let is_option = matches!(parameter.form, Form::Switch | Form::Setting);
            let (kind, default) = if parameter.form == Form::Switch {
                (c"BOOLEAN", c"false".as_ptr())
            } else {
                (c"STRING", std::ptr::null())
            };
            let info = ParameterInfo {
                name: parameter.name.as_ptr(),
                description: parameter.help.as_ptr(),
                kind: kind.as_ptr(),
                default,
                is_mandatory: parameter.form == Form::Required,
                is_option,
                is_multiple: false,
                position: if is_option { None } else { positions.next() }.unwrap_or(-1),
            };
            // SAFETY: see above.
            unsafe { table.add(index).write(info) };
        }
        Ok(())
    }

    #[extern_c(ExecuteDiagnosticCommand)]
    fn execute<'s>(cx: &mut Cx<'s>, line: Handle) -> Throws<Handle<'s>> {
        let reply = commands::execute(cx, &strings::to_string(cx, line))?;
        strings::from_str(cx, &reply)
    }
);
