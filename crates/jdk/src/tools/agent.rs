//! The JDK's management agent, which serves JMX, and agents that a tool loads.

use dewar_options::Agent;
use dewar_runtime::{Cx, Throws, Value, args, class, strings, throw, vm};

const MODULE: &str = "jdk.management.agent";

/// What the agent's properties start with.
const PREFIX: &str = "com.sun.management";

/// Calls a static method of the agent, whose module need not have been resolved at the start.
pub(super) fn call<'s>(cx: &mut Cx<'s>, name: &str, descriptor: &str, arguments: &[Value]) -> Throws<Value<'s>> {
    crate::classes::load_module(cx, MODULE)?;
    let agent = class!(cx, "jdk/internal/agent/Agent")?;
    cx.call_named(agent, name, descriptor, arguments)
}

pub(super) fn start_if_asked(cx: &mut Cx) -> Throws<()> {
    let options = &vm().options;
    if options.flags.management_server || options.properties.iter().any(|(name, _)| name.starts_with(PREFIX)) {
        call(cx, "startAgent", "()V", &[])?;
    }
    Ok(())
}

/// `settings` are properties without their [`PREFIX`].
pub(super) fn start_remote(cx: &mut Cx, settings: &[(&str, String)]) -> Throws<()> {
    let settings: Vec<_> = settings.iter().map(|(name, value)| format!("{PREFIX}.{name}={value}")).collect();
    let settings = strings::from_str(cx, &settings.join(","))?;
    call(cx, "startRemoteManagementAgent", "(Ljava/lang/String;)V", args![settings]).map(drop)
}

/// The reply is what the Attach API parses.
pub(super) fn load(cx: &mut Cx, library: &str, is_path: bool, options: &str) -> Throws<String> {
    let agent = Agent { library: library.into(), is_path, options: (!options.is_empty()).then(|| options.into()) };
    let code = crate::jvmti::attach(cx, &agent).map_err(|fault| throw!(cx, IllegalArgumentException, "{fault}"))?;
    Ok(format!("return code: {code}\n"))
}
