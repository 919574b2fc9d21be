//! Accesses, the write barrier, allocation and monitors.

use std::mem::offset_of;

use dewar_layout::linkage::Helper;
use dewar_layout::object::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, MARK_OFFSET, array_base, mark};
use dewar_layout::space::{CARD_DIRTY, CARD_SHIFT, CARDS};
use dewar_layout::thread::{LockEntry, Tlab};

use super::Emitter;
use super::asm::{Alu, Assembler, BASE, Cc, Imm, Label, Mem, RAX, RSP, Reg, SCRATCH, THREAD};
use super::calls::{Argument, scratch};
use super::registers::GENERAL;
use crate::ir::{Access, Kind, Op, Place, Symbol, Value};
use crate::vm::ClassId;

macro_rules! in_thread {
    ($($field:tt)*) => {
        $crate::x64::asm::THREAD.at(std::mem::offset_of!(dewar_layout::thread::ThreadHeader, $($field)*) as i32)
    };
}
pub(super) use in_thread;

/// The most that an addressing mode shifts an index by.
pub const MOST_SCALE: u32 = 3;

/// Where references are scaled beyond that, in a heap that needs it. It is then never allocated.
pub const DECODED: Reg = Reg(13);

pub fn in_meta(meta: Reg, offset: i32) -> Mem {
    BASE.at(offset).indexed(meta, 0)
}

const ENTRY: i32 = size_of::<LockEntry>() as i32;
const RECURSIVE: i32 = offset_of!(LockEntry, recursive) as i32;
const _: () = assert!(offset_of!(LockEntry, object) == 0 && mark::LOCKED == 1);

impl Emitter<'_> {
    /// The operand holds until the next one is made.
    pub(super) fn in_object(&mut self, mut object: Reg, offset: i32) -> Mem {
        for _ in MOST_SCALE..self.machine.ref_shift {
            self.asm.lea(true, DECODED, object.at(0).indexed(object, 0));
            object = DECODED;
        }
        BASE.at(offset).indexed(object, MOST_SCALE)
    }

    /// The offset of an element whose index is a constant.
    fn constant_offset(&self, access: Access, index: Value) -> Option<i32> {
        (i64::from(access.offset) + (self.graph.bits(index)? << access.kind.shift())).try_into().ok()
    }

    /// The operand may use the scratch register.
    pub(super) fn address(&mut self, access: Access, args: &[Value]) -> Mem {
        let offset = access.offset;
        match access.place {
            Place::Thread => THREAD.at(offset),
            Place::Field => {
                let object = self.register(args[0]);
                self.in_object(object, offset)
            }
            Place::Address => self.register(args[0]).at(offset),
            Place::Meta => match self.graph[args[0]].op {
                Op::Symbol(symbol) => BASE.at(offset).plus(symbol),
                _ => in_meta(self.register(args[0]), offset),
            },
            Place::Element | Place::Inside | Place::Bytes | Place::Anywhere => {
                let (object, is_element) = (self.register(args[0]), access.place == Place::Element);
                if let Some(offset) = self.constant_offset(access, args[1]).filter(|_| is_element) {
                    return self.in_object(object, offset);
                }
                let index = self.register(args[1]);
                let start = self.in_object(object, 0);
                self.asm.lea(true, SCRATCH, start);
                if access.place == Place::Anywhere {
                    self.asm.test(false, object);
                    self.asm.move_if(Cc::EQUAL, true, SCRATCH, object);
                }
                SCRATCH.at(offset).indexed(index, if is_element { access.kind.shift() } else { 0 })
            }
        }
    }

    pub(super) fn load(&mut self, value: Value, access: Access, args: &[Value]) -> Reg {
        let from = self.address(access, args);
        let to = self.result(value);
        self.faulting = Some(value);
        self.before_access();
        match access.kind {
            Kind::I8 => self.asm.op(0x0fbe, false, to, from),
            Kind::U8 => self.asm.op(0x0fb6, false, to, from),
            Kind::I16 => self.asm.op(0x0fbf, false, to, from),
            Kind::U16 => self.asm.op(0x0fb7, false, to, from),
            Kind::Meta => self.asm.widen(to, from),
            kind => self.asm.mov(kind.shift() == 3, to, from),
        }
        to
    }

    pub(super) fn store(&mut self, node: Value, access: Access, args: &[Value]) {
        let value = args[access.place.arity()];
        let (from, to) = (self.argument(value), self.address(access, args));
        self.faulting = Some(node);
        self.before_access();
        match (access.kind.shift(), from) {
            (0, Argument::Reg(from)) => self.asm.byte_op(0x88, from, to),
            (1, Argument::Reg(from)) => self.asm.op(0x66_000089, false, from, to),
            (shift @ (0 | 1), Argument::Imm(Imm::Int(bits))) => {
                self.asm.group(if shift == 0 { 0xc6 } else { 0x66_0000c7 }, 0, false, to);
                self.asm.bytes(&bits.to_le_bytes()[..1 << shift]);
            }
            (shift, from) => self.put(shift == 3, to, from),
        }
        if self.graph.bits(value).is_none() {
            self.barrier(access, args, to);
        }
    }

    pub(super) fn put(&mut self, wide: bool, to: Mem, from: Argument) {
        match from {
            Argument::Reg(from) => self.asm.store(wide, to, from),
            Argument::Imm(imm) => self.asm.store_imm(wide, to, imm),
        }
    }

    /// Marks the card after a store to `address`.
    fn barrier(&mut self, access: Access, args: &[Value], address: Mem) {
        match access.place {
            _ if access.kind != Kind::Ref => return,
            Place::Thread | Place::Meta | Place::Address => return,
            Place::Field if args[0] == self.newest => return,
            Place::Field => {
                let object = self.register(args[0]);
                self.newest = args[0];
                self.asm.mov(false, SCRATCH, object);
                self.asm.shift_right(false, SCRATCH, CARD_SHIFT);
            }
            Place::Element | Place::Inside | Place::Bytes | Place::Anywhere => {
                self.asm.lea(true, SCRATCH, address);
                self.asm.alu(Alu::Sub, true, SCRATCH, BASE);
                self.asm.shift_right(true, SCRATCH, CARD_SHIFT + self.machine.ref_shift);
            }
        }
        let on_card = |asm: &mut Assembler, opcode, extension| {
            asm.group(opcode, extension, false, in_meta(SCRATCH, CARDS.start.0));
            asm.bytes(&[CARD_DIRTY]);
        };
        // One cache line has the cards of many objects, and threads that all wrote to it would take turns.
        if self.shares_objects {
            on_card(&mut self.asm, 0x80, Alu::Cmp as u8);
            self.asm.unless(Cc::EQUAL, |asm| on_card(asm, 0xc6, 0));
        } else {
            on_card(&mut self.asm, 0xc6, 0);
        }
    }

    pub(super) fn compare_exchange(&mut self, access: Access, args: &[Value]) -> Reg {
        self.claim(RAX.bit());
        self.copy_to(RAX, args[access.place.arity()]);
        let (value, address) = (self.register(args[access.place.arity() + 1]), self.address(access, args));
        self.asm.lock();
        self.asm.op(0x0fb1, access.kind.shift() == 3, value, address);
        self.barrier(access, args, address);
        RAX
    }

    /// `xchg` or `xadd`.
    pub(super) fn exchange(&mut self, result: Value, access: Access, args: &[Value], opcode: u32) -> Reg {
        let reg = self.fresh(result);
        self.copy_to(reg, args[access.place.arity()]);
        let address = self.address(access, args);
        self.asm.lock();
        self.asm.op(opcode, access.kind.shift() == 3, reg, address);
        self.barrier(access, args, address);
        reg
    }

    /// A locked instruction is cheaper than `mfence`. The address is one that nothing else is about to use.
    pub(super) fn fence(&mut self) {
        self.asm.lock();
        self.asm.alu_imm(Alu::Add, false, RSP.at(-64), Imm::Int(0));
    }

    /// Takes the memory from `object` up to the scratch register, and gives it its class. Returns the label to bind
    /// once the header is complete.
    fn bump(&mut self, node: Value, object: Reg, helper: Helper, args: &[Argument]) -> Label {
        let done = self.asm.label();
        let slow = self.cold(|this| {
            this.stopping_helper(node, helper, args);
            this.asm.mov(false, object, scratch(0));
            this.asm.jump(done);
        });
        self.asm.alu(Alu::Cmp, true, SCRATCH, in_thread!(tlab.end));
        self.asm.jump_if(Cc::ABOVE, slow);
        self.asm.store(true, in_thread!(tlab.top), SCRATCH);
        // The next buffer is likely to follow this one, and is zeroed much faster from the processor's cache.
        let ahead = self.in_object(object, Tlab::SIZE as i32);
        self.asm.group(0x0f18, 2, false, ahead);
        let class = self.in_object(object, CLASS_OFFSET as i32);
        self.put(false, class, args[0]);
        done
    }

    pub(super) fn allocate(&mut self, node: Value, class: ClassId, size: u32) -> Reg {
        let object = self.fresh(node);
        self.asm.mov(true, object, in_thread!(tlab.top));
        self.asm.lea(true, SCRATCH, object.at((size >> self.machine.ref_shift) as i32));
        let done = self.bump(node, object, Helper::New, &[Argument::Imm(Imm::Symbol(Symbol::Class(class)))]);
        self.asm.bind(done);
        self.newest = node;
        object
    }

    pub(super) fn allocate_array(&mut self, node: Value, kind: Kind, class: Value, length: Value) -> Reg {
        let (class, length, array) = (self.argument(class), self.argument(length), self.fresh(node));
        self.asm.mov(true, array, in_thread!(tlab.top));
        let rounding = i64::from(array_base(kind.shift())) + (1 << self.machine.ref_shift) - 1;
        match length {
            Argument::Reg(length) => {
                self.asm.mov_bits(SCRATCH, rounding);
                self.asm.lea(true, SCRATCH, SCRATCH.at(0).indexed(length, kind.shift()));
                self.asm.shift_right(true, SCRATCH, self.machine.ref_shift);
            }
            Argument::Imm(Imm::Int(length)) => {
                self.asm.mov_bits(
                    SCRATCH,
                    (rounding + (i64::from(length as u32) << kind.shift())) >> self.machine.ref_shift,
                );
            }
            Argument::Imm(Imm::Symbol(_)) => unreachable!("a length is an int"),
        }
        self.asm.alu(Alu::Add, true, SCRATCH, array);
        let done = self.bump(node, array, Helper::NewArray, &[class, length]);
        let field = self.in_object(array, ARRAY_LENGTH_OFFSET as i32);
        self.put(false, field, length);
        self.asm.bind(done);
        array
    }

    pub(super) fn monitor_enter(&mut self, node: Value, object: Value) {
        let (object, pushed, done) = (self.register(object), self.asm.label(), self.asm.label());
        let slow = self.cold(|this| {
            this.stopping_helper(node, Helper::MonitorEnter, &[Argument::Reg(object)]);
            this.asm.jump(done);
        });
        let held = self.cold(|this| {
            this.asm.alu(Alu::Cmp, false, object, SCRATCH.at(-ENTRY));
            this.asm.jump_if(!Cc::EQUAL, slow);
            this.asm.store(false, SCRATCH.at(0), object);
            this.asm.store_imm(false, SCRATCH.at(RECURSIVE), Imm::Int(1));
            this.asm.jump(pushed);
        });
        self.asm.mov(true, SCRATCH, in_thread!(lock_top));
        self.asm.alu(Alu::Cmp, true, SCRATCH, in_thread!(lock_end));
        self.asm.jump_if(Cc::EQUAL, slow);
        // Testing first spares a recursive or contended entry the atomic instruction. `prefetchw` fetches the line only once.
        let word = self.in_object(object, MARK_OFFSET as i32);
        self.asm.group(0x0f0d, 1, false, word);
        self.asm.group(0xf6, 0, false, word);
        self.asm.bytes(&[mark::LOCKED as u8]);
        self.asm.jump_if(!Cc::EQUAL, held);
        self.asm.lock();
        self.asm.group(0x0fba, 5, false, word);
        self.asm.bytes(&[0]);
        self.asm.jump_if(Cc::BELOW, slow);
        self.asm.store(true, SCRATCH.at(0), object);
        self.asm.bind(pushed);
        self.asm.alu_imm(Alu::Add, true, SCRATCH, Imm::Int(ENTRY));
        self.asm.store(true, in_thread!(lock_top), SCRATCH);
        self.asm.bind(done);
    }

    pub(super) fn monitor_exit(&mut self) {
        self.claim(RAX.bit());
        let (unlocked, pop, done) = (self.temporary(GENERAL), self.asm.label(), self.asm.label());
        let slow = self.cold(|this| {
            this.helper(Helper::MonitorExit, &[]);
            this.asm.jump(done);
        });
        self.asm.mov(true, SCRATCH, in_thread!(lock_top));
        self.asm.alu_imm(Alu::Cmp, false, SCRATCH.at(RECURSIVE - ENTRY), Imm::Int(0));
        self.asm.jump_if(!Cc::EQUAL, pop);
        self.asm.mov(false, SCRATCH, SCRATCH.at(-ENTRY));
        let word = self.in_object(SCRATCH, MARK_OFFSET as i32);
        self.asm.mov(false, RAX, word);
        self.asm.alu_imm(Alu::And, false, RAX, Imm::Int(!mark::CONTENDED as i32));
        self.asm.lea(false, unlocked, RAX.at(-(mark::LOCKED as i32)));
        self.asm.lock();
        self.asm.op(0x0fb1, false, unlocked, word);
        self.asm.jump_if(!Cc::EQUAL, slow);
        self.asm.bind(pop);
        self.asm.alu_imm(Alu::Sub, true, in_thread!(lock_top), Imm::Int(ENTRY));
        self.asm.bind(done);
    }
}
