//! The state that the parts of the verifier share, and how they fail.

use std::fmt::Display;

use dewar_classfile::{ClassFile, Code, Instruction, Method, descriptor, mutf8};

use crate::frame::Frame;
use crate::replay::Question;
use crate::stack_map::StackMap;
use crate::types::{Names, Type};
use crate::{Environment, Error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Checking,
    Inference,
}

/// Verification has failed, and [`Verifier::error`] says why. It is empty so that results fit in registers.
pub(crate) struct Stop;

pub(crate) type Checked<T = ()> = Result<T, Stop>;

/// How many types the frames of one method may hold in all. Real methods stay far below; a crafted one could ask for
/// tens of gigabytes.
const MAX_STORED_TYPES: usize = 1 << 25;

/// The buffers are reused from one method to the next.
pub(crate) struct Verifier<'a, E: Environment> {
    pub class: ClassFile<'a>,
    pub env: &'a mut E,
    pub mode: Mode,
    pub names: Names<'a>,
    pub this: Type,
    method: Option<Method<'a>>,
    pub code: &'a [u8],
    pub max_stack: usize,
    pub max_locals: usize,
    /// `Top` for `void`.
    pub returns: Type,
    /// Whether an instruction starts at each bci.
    pub starts: Vec<bool>,
    pub bci: u32,
    pub frame: Frame,
    /// Whether the locals may differ from those that the handlers were last shown.
    pub locals_changed: bool,
    /// The parameters of the call that is being checked.
    pub parameters: Vec<Type>,
    /// What has been asked about other classes, if that is wanted.
    pub questions: Option<Vec<Question>>,
    error: Option<Error<E::Error>>,
}

impl<'a, E: Environment> Verifier<'a, E> {
    pub fn new(class: ClassFile<'a>, env: &'a mut E, mode: Mode) -> Self {
        let names = Names::new(class);
        Self {
            class,
            env,
            mode,
            this: names.of_constant(class.this_class()),
            names,
            method: None,
            code: &[],
            max_stack: 0,
            max_locals: 0,
            returns: Type::Top,
            starts: Vec::new(),
            bci: 0,
            frame: Frame::default(),
            locals_changed: true,
            parameters: Vec::new(),
            questions: None,
            error: None,
        }
    }

    pub fn run(&mut self) -> Result<(), Error<E::Error>> {
        let mut map = StackMap::default();
        for (method, code) in self.class.methods().filter_map(|method| Some((method, method.code()?))) {
            self.enter(method, code);
            let outcome = self.check_structure(code).and_then(|()| match self.mode {
                Mode::Checking => self.check_method(code, &mut map),
                Mode::Inference => self.infer_method(code),
            });
            if outcome.is_err() {
                break;
            }
        }
        self.outcome()
    }

    pub fn outcome(&mut self) -> Result<(), Error<E::Error>> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn enter(&mut self, method: Method<'a>, code: Code<'a>) {
        (self.method, self.code, self.bci) = (Some(method), code.bytes(), 0);
        (self.max_stack, self.max_locals) = (code.max_stack().into(), code.max_locals().into());
        self.locals_changed = true;
        let frame = &mut self.frame;
        frame.locals.clear();
        frame.stack.clear();
        frame.this_uninitialized = method.name() == b"<init>" && self.class.super_class() != 0;
        if !method.is_static() {
            frame.locals.push(if frame.this_uninitialized { Type::UninitializedThis } else { self.this });
        }
        let mut parameters = descriptor::parameters(method.descriptor());
        for parameter in parameters.by_ref().map(|parameter| self.names.of_descriptor(parameter)) {
            frame.locals.push(parameter);
            frame.locals.extend(parameter.is_wide().then_some(Type::Half));
        }
        self.returns = self.names.of_descriptor(parameters.return_type());
    }

    pub fn stop<T>(&mut self, error: Error<E::Error>) -> Checked<T> {
        self.error = Some(error);
        Err(Stop)
    }

    /// The class, and the method's name and descriptor.
    fn place(&self) -> [String; 3] {
        let (name, descriptor) = self.method.map(|method| (method.name(), method.descriptor())).unwrap_or_default();
        [self.class.name(), name, descriptor].map(|text| mutf8::to_str(text).into_owned())
    }

    /// Fails with a `VerifyError` at the current instruction, laid out as HotSpot's two verifiers lay theirs out.
    #[cold]
    pub fn fail_because<T>(&mut self, problem: &dyn Display, reason: Option<String>) -> Checked<T> {
        let ([class, name, descriptor], bci) = (self.place(), self.bci);
        let opcode = Instruction::decode(self.code, bci).map_or("<invalid>", |instruction| instruction.info().name);
        let message = match self.mode {
            Mode::Checking => {
                let reason = reason.map(|reason| format!("  Reason:\n    {reason}\n")).unwrap_or_default();
                let location = format!("{class}.{name}{descriptor} @{bci}: {opcode}");
                format!("{problem}\nException Details:\n  Location:\n    {location}\n{reason}")
            }
            Mode::Inference => {
                let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                format!(
                    "(class: {class}, method: {name} signature: {descriptor}) {problem} at {bci} ({opcode}){reason}"
                )
            }
        };
        self.stop(Error::Verify(message))
    }

    #[cold]
    pub fn fail<T>(&mut self, problem: impl Display) -> Checked<T> {
        self.fail_because(&problem, None)
    }

    #[inline]
    pub fn require(&mut self, holds: bool, problem: &str) -> Checked {
        if holds { Ok(()) } else { self.fail(problem) }
    }

    #[cold]
    pub fn mismatch<T>(&mut self, problem: impl Display, found: Type, wanted: &str) -> Checked<T> {
        let reason = format!("Type {} is not assignable to {wanted}", self.names.show(found));
        self.fail_because(&problem, Some(reason))
    }

    /// Fails with a `ClassFormatError`.
    #[cold]
    pub fn malformed<T>(&mut self, problem: impl Display) -> Checked<T> {
        let [class, name, descriptor] = self.place();
        self.stop(Error::ClassFormat(format!("{problem} in method {class}.{name}{descriptor}")))
    }

    pub fn check_size(&mut self, stored_types: usize) -> Checked {
        self.require(stored_types <= MAX_STORED_TYPES, "Method is too complex to verify")
    }
}
